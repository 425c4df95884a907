import { modelLabel } from '../common/model-label.ts';
import { LEVELS } from '../incidents/levels.ts';
import type { Deployment } from '../incidents/subject.ts';
import type { FailureReason, FallbackFinding, Finding, Route } from '../model/finding.ts';
import type { IncidentState } from '../model/incident.ts';
import type { Metric } from '../model/metric.ts';
import type { AlertResult } from '../model/settings.ts';
import type { CallOutcome } from '../model/signal.ts';
import { type Labels, type Point, SeriesSet } from './series.ts';

/** Routes past this many are counted all the same, but find their series the slow way. */
const MAX_REMEMBERED_ROUTES = 2000;
const MAX_RECENT_FINDINGS = 64;
const UNKNOWN_ROUTE: Route = { provider: 'unknown', model: 'unknown' };

const REASONS = `rate_limit overloaded server_error auth billing timeout network not_found content_filter context_length
  unknown`.split(/\s+/) as FailureReason[];
const OUTCOMES = [
  { outcome: 'answered' },
  { outcome: 'aborted' },
  ...REASONS.map((reason) => ({ outcome: 'failed', reason })),
];
const RESULTS: readonly AlertResult[] = ['sent', 'throttled', 'grouped', 'failed', 'dropped'];

/** The series that the calls of one service to one route add to. */
interface RouteSeries {
  /** As first seen, so that the route's failures and answers have one name however each spells it. */
  readonly route: Route;
  readonly lastCall: LastCall;
  readonly calls: Partial<Record<'answered' | 'aborted' | FailureReason, Point>>;
  /** For the primary that this route last stood in for, whose key is `key`. */
  standingIn?: { readonly key: string; readonly calls: Point; readonly input: Point; readonly output: Point };
}

interface LastCall {
  /** The end of the latest call, or NaN if none has come since the metrics were last read. */
  endMs: number;
}

/** Plain counts, read when metrics are collected. For a healthy call, a span hook only adds one to a number. */
export class Tally {
  readonly #calls = new SeriesSet();
  readonly #fallbackCalls = new SeriesSet();
  readonly #fallbackTokens = new SeriesSet();
  readonly #findings = new SeriesSet();
  readonly #questions = new SeriesSet();
  readonly #incidents = new SeriesSet();
  readonly #lastCallTimes = new SeriesSet();
  readonly #lastCalls = new Map<Point, LastCall>();
  readonly #alerts = { sent: 0, throttled: 0, grouped: 0, failed: 0, dropped: 0, retried: 0 };
  /** By service, environment and route key. Nested, so that finding one builds no string. */
  readonly #routes = new Map<string, Map<string | undefined, Map<string | undefined, RouteSeries>>>();
  #rememberedRoutes = 0;
  /** The newest first. An outage makes the same few findings over and over, and labels are slow to build. */
  readonly #recentFindings: { readonly finding: FallbackFinding; readonly point: Point }[] = [];
  #readAtMs = Date.now();

  outcome(call: CallOutcome): void {
    const { service, environment, on, outcome } = call;
    const series = this.#routes.get(service)?.get(environment)?.get(on?.key) ?? this.#addRoute(call);
    series.lastCall.endMs = call.endMs;
    const point = outcome === 'answered' ? series.calls.answered : undefined;
    (point ?? this.#callPoint(series, call)).value++;
    if (call.standsInFor && outcome === 'answered') this.#countFallback(series, call, call.standsInFor);
  }

  finding(finding: Finding): void {
    const { service, environment } = finding;
    if (finding.kind === 'clarify') {
      const { disposition, outcome } = finding;
      this.#questions.point({ disposition, outcome }, { service, environment }).value++;
    } else {
      this.#findingPoint(finding).value++;
    }
  }

  alert(result: AlertResult | 'retried', count = 1): void {
    this.#alerts[result] += count;
  }

  metrics(trackedSessions: number, openIncidents: readonly IncidentState[]): Metric[] {
    this.#countIncidents(openIncidents);
    this.#timeLastCalls();
    const single = (value: number): Metric['points'] => [{ labels: {}, value }];
    const alerts = RESULTS.map((result) => ({ labels: { result }, value: this.#alerts[result] }));
    const levels = LEVELS.map((level) => ({ level }));
    return [
      counter('calls', 'Model calls, by route and outcome', this.#calls.points(OUTCOMES)),
      counter('fallback_calls', 'Calls that a route answered in the place of a primary', this.#fallbackCalls.points()),
      counter('fallback_tokens', 'Input and output tokens of the fallback calls', this.#fallbackTokens.points()),
      counter('findings', 'Fallback findings, by kind and route', this.#findings.points()),
      counter('questions', 'Clarifying questions, by disposition and outcome', this.#questions.points()),
      counter('alerts', 'Alerts, by what became of them', alerts),
      counter('retries', 'Attempts to send alerts that failed and will be made again', single(this.#alerts.retried)),
      gauge('incidents', 'Open incidents, by level and route', this.#incidents.points(levels, this.#calls)),
      gauge('last_call_timestamp_seconds', 'Unix time of the last model call seen', this.#lastCallTimes.points()),
      gauge('sessions', 'Sessions in memory', single(trackedSessions)),
    ];
  }

  #findingPoint(finding: FallbackFinding): Point {
    const recent = this.#recentFindings;
    for (const known of recent) if (haveOneSeries(known.finding, finding)) return known.point;
    const { kind, reason, from, to } = finding;
    const point = this.#findings.point({ kind, reason }, moveNames(finding, from, to));
    // A copy, as the app's `onFinding` gets the same object.
    if (recent.unshift({ finding: structuredClone(finding), point }) > MAX_RECENT_FINDINGS) recent.pop();
    return point;
  }

  #addRoute({ service, environment, on }: CallOutcome): RouteSeries {
    const time = this.#lastCallTimes.point({}, { service, environment });
    const lastCall = ensure(this.#lastCalls, time, () => ({ endMs: Number.NaN }));
    const series = {
      route: on?.route ?? UNKNOWN_ROUTE,
      lastCall,
      calls: { answered: undefined },
      standingIn: undefined,
    };
    if (this.#rememberedRoutes < MAX_REMEMBERED_ROUTES) {
      this.#rememberedRoutes++;
      const environments = ensure(this.#routes, service, () => new Map());
      ensure(environments, environment, () => new Map()).set(on?.key, series);
    }
    return series;
  }

  #callPoint({ route, calls }: RouteSeries, call: CallOutcome): Point {
    const { outcome } = call;
    const slot = outcome === 'failed' ? (call.reason ?? 'unknown') : outcome;
    const reason = outcome === 'failed' ? slot : undefined;
    calls[slot] ??= this.#calls.point({ outcome, reason }, routeNames(call, route));
    return calls[slot];
  }

  #countFallback(series: RouteSeries, call: CallOutcome, { key, route }: NonNullable<CallOutcome['on']>): void {
    if (series.standingIn?.key !== key) {
      const names = moveNames(call, route, series.route);
      const tokens = (type: string): Point => this.#fallbackTokens.point({ type }, names);
      const calls = this.#fallbackCalls.point({}, names);
      series.standingIn = { key, calls, input: tokens('input'), output: tokens('output') };
    }
    series.standingIn.calls.value++;
    series.standingIn.input.value += call.usage?.input ?? 0;
    series.standingIn.output.value += call.usage?.output ?? 0;
  }

  #countIncidents(open: readonly IncidentState[]): void {
    this.#incidents.reset();
    for (const { incident } of open) {
      this.#incidents.point({ level: incident.level }, routeNames(incident, incident.primary)).value++;
    }
  }

  /** A span's own time spares each call a look at the clock. If that is wrong, the call still came since the last read. */
  #timeLastCalls(): void {
    const nowMs = Date.now();
    for (const [time, lastCall] of this.#lastCalls) {
      if (Number.isNaN(lastCall.endMs)) continue;
      time.value = Math.floor(Math.min(Math.max(lastCall.endMs, this.#readAtMs), nowMs) / 1000);
      lastCall.endMs = Number.NaN;
    }
    this.#readAtMs = nowMs;
  }
}

function haveOneSeries(a: FallbackFinding, b: FallbackFinding): boolean {
  const isSamePlace = a.service === b.service && a.environment === b.environment;
  return isSamePlace && a.kind === b.kind && a.reason === b.reason && isSame(a.from, b.from) && isSame(a.to, b.to);
}

function isSame(a: Route, b: Route): boolean {
  return a.model === b.model && a.provider === b.provider;
}

function routeNames({ service, environment }: Deployment, route: Route): Labels {
  return { service, environment, provider: route.provider, model: modelLabel(route) };
}

function moveNames({ service, environment }: Deployment, from: Route, to: Route): Labels {
  return {
    service,
    environment,
    from_provider: from.provider,
    from_model: modelLabel(from),
    to_provider: to.provider,
    to_model: modelLabel(to),
  };
}

function counter(name: string, description: string, points: Metric['points']): Metric {
  return { name: `fallback_alert.${name}`, description, type: 'counter', points };
}

function gauge(name: string, description: string, points: Metric['points']): Metric {
  return { name: `fallback_alert.${name}`, description, type: 'gauge', points };
}

function ensure<K, V>(map: Map<K, V>, key: K, make: () => V): V {
  const value = map.get(key) ?? make();
  map.set(key, value);
  return value;
}
