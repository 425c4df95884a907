import { ByRoute, type Deployment } from '../common/by-route.ts';
import { modelLabel } from '../common/model-label.ts';
import { FATES } from '../incidents/counts.ts';
import { addWork, noWork, workOf } from '../incidents/impact.ts';
import { LEVELS, levelOf, marksOf } from '../incidents/incident.ts';
import { arePricesLoaded, spentOn } from '../incidents/prices.ts';
import type { FailureReason, Finding, Route } from '../model/finding.ts';
import type { Metric } from '../model/metric.ts';
import type { Fate, Request } from '../model/request.ts';
import type { AlertResult } from '../model/settings.ts';
import type { CallOutcome, FallbackSignal, KeyedRoute } from '../model/signal.ts';
import type { IncidentRecord, Work } from '../model/stored.ts';
import { type Labels, type Point, SeriesSet } from './series.ts';

/** Routes past this many are counted all the same, but find their series the slow way. */
const MAX_REMEMBERED = 2000;
const UNKNOWN: KeyedRoute = { key: '', route: { provider: 'unknown', model: 'unknown' } };

const REASONS = `rate_limit overloaded server_error auth billing timeout network not_found content_filter context_length
  unknown`.split(/\s+/) as FailureReason[];
const OUTCOMES = [
  { outcome: 'answered' },
  { outcome: 'aborted' },
  ...REASONS.map((reason) => ({ outcome: 'failed', reason })),
];
const RESULTS: readonly AlertResult[] = ['sent', 'throttled', 'grouped', 'failed', 'dropped'];

/** The series of one route of one service. */
interface RouteSeries {
  /** As first seen, so that the route's failures and answers have one name however each spells it. */
  readonly route: Route;
  /** The end of the service's latest call, or NaN if none has come since the metrics were last read. */
  readonly lastCall: { endMs: number };
  readonly calls: Partial<Record<'answered' | 'aborted' | FailureReason, Point>>;
  readonly requests: Partial<Record<Fate, Point>>;
}

/** The series of one route's answers in the place of another. */
interface StandInSeries {
  readonly route: Route;
  readonly points: Record<'calls' | 'input' | 'output' | 'cost', Point>;
}

/** Plain counts, read when metrics are collected. For a healthy call, a span hook only adds one to two numbers. */
export class Tally {
  readonly #calls = new SeriesSet();
  readonly #requests = new SeriesSet();
  readonly #fallbackCalls = new SeriesSet();
  readonly #fallbackTokens = new SeriesSet();
  readonly #fallbackCost = new SeriesSet();
  readonly #findings = new SeriesSet();
  readonly #questions = new SeriesSet();
  /** An incident keeps its service and environment past the bound, since pages are routed by them. */
  readonly #incidents = new SeriesSet(['service', 'environment']);
  readonly #lastCallTimes = new SeriesSet();
  readonly #lastCalls = new Map<Point, RouteSeries['lastCall']>();
  readonly #alerts = { sent: 0, throttled: 0, grouped: 0, failed: 0, dropped: 0, retried: 0 };
  readonly #routes = new ByRoute<RouteSeries>(MAX_REMEMBERED);
  readonly #standIns = new ByRoute<StandInSeries>(MAX_REMEMBERED);
  readonly #findingPoints = new ByRoute<Point>(MAX_REMEMBERED);
  /** Pricing a call takes longer than all else that is done with it, so calls are priced together when metrics are read. */
  readonly #unpriced = new Map<StandInSeries, Work>();
  /** Requests that were counted too soon. A counter cannot fall, so these are taken off its next rises. */
  readonly #owed = new Map<Point, number>();
  #readAtMs = Date.now();

  outcome(call: CallOutcome): void {
    const { outcome } = call;
    const { route, calls, lastCall } = this.#seriesOf(call, call.on ?? UNKNOWN);
    const slot = outcome === 'failed' ? (call.reason ?? 'unknown') : outcome;
    lastCall.endMs = call.endMs;
    calls[slot] ??= this.#calls.point(
      { outcome, reason: outcome === 'failed' ? slot : undefined },
      routeNames(call, route),
    );
    calls[slot].value++;
  }

  request({ fate, route: primary, call, replaces, weight }: Request): void {
    if (replaces && replaces.fate !== fate) this.#countRequest(call, primary, replaces.fate, -weight);
    if (replaces?.fate !== fate) this.#countRequest(call, primary, fate, weight);
    if (call.on && (fate === 'stoodIn' || fate === 'moved')) this.#countStandIn(call, primary, call.on);
  }

  question(finding: Finding): void {
    if (finding.kind !== 'clarify') return;
    const { service, environment, disposition, outcome } = finding;
    this.#questions.point({ disposition, outcome }, { service, environment }).value++;
  }

  finding({ finding, fromKey, toKey }: FallbackSignal): void {
    const { kind, reason, from, to } = finding;
    // An outage makes the same few findings over and over, and labels are slow to build.
    const key = `${kind} ${reason} ${fromKey}\n${toKey}`;
    const point = this.#findingPoints.get(finding, key);
    (
      point ??
      this.#findingPoints.add(finding, key, this.#findings.point({ kind, reason }, moveNames(finding, from, to)))
    ).value++;
  }

  alert(result: AlertResult | 'retried', count = 1): void {
    this.#alerts[result] += count;
  }

  metrics(trackedSessions: number, open: readonly IncidentRecord[]): Metric[] {
    this.#incidents.reset();
    for (const incident of open) {
      const { subject } = incident;
      this.#incidents.point({ level: levelOf(marksOf(incident)) }, routeNames(subject, subject.route)).value++;
    }
    this.#price();
    this.#timeLastCalls();
    const single = (value: number): Metric['points'] => [{ labels: {}, value }];
    const alerts = RESULTS.map((result) => ({ labels: { result }, value: this.#alerts[result] }));
    const [levels, fates] = [LEVELS.map((level) => ({ level })), FATES.map((fate) => ({ fate }))];
    return [
      counter('calls', 'Model calls, by route and outcome', this.#calls.points(OUTCOMES)),
      counter('requests', 'Requests, by the route that was asked and their fate', this.#requests.points(fates)),
      counter('fallback_calls', 'Calls that a route answered in the place of a primary', this.#fallbackCalls.points()),
      counter('fallback_tokens', 'Input and output tokens of the fallback calls', this.#fallbackTokens.points()),
      counter(
        'fallback_cost_usd',
        'The estimated cost of the fallback calls, in US dollars',
        this.#fallbackCost.points(),
      ),
      counter('findings', 'Fallback findings, by kind and route', this.#findings.points()),
      counter('questions', 'Clarifying questions, by disposition and outcome', this.#questions.points()),
      counter('alerts', 'Alerts, by what became of them', alerts),
      counter('retries', 'Attempts to send alerts that failed and will be made again', single(this.#alerts.retried)),
      gauge('incidents', 'Open incidents, by level and route', this.#incidents.points(levels, this.#calls)),
      gauge('last_call_timestamp_seconds', 'Unix time of the last model call seen', this.#lastCallTimes.points()),
      gauge('sessions', 'Sessions in memory', single(trackedSessions)),
    ];
  }

  #seriesOf(call: CallOutcome, { key, route }: KeyedRoute): RouteSeries {
    const known = this.#routes.get(call, key);
    if (known) return known;
    const time = this.#lastCallTimes.point({}, { service: call.service, environment: call.environment });
    const lastCall = this.#lastCalls.get(time) ?? { endMs: Number.NaN };
    this.#lastCalls.set(time, lastCall);
    return this.#routes.add(call, key, {
      route,
      lastCall,
      calls: { answered: undefined },
      requests: { answered: undefined },
    });
  }

  #countRequest(call: CallOutcome, primary: KeyedRoute, fate: Fate, weight: number): void {
    const { route, requests } = this.#seriesOf(call, primary);
    requests[fate] ??= this.#requests.point({ fate }, routeNames(call, route));
    const point = requests[fate];
    const owed = this.#owed.size > 0 ? (this.#owed.get(point) ?? 0) : 0;
    if (owed > weight) this.#owed.set(point, owed - weight);
    else if (owed > 0) this.#owed.delete(point);
    else point.value++;
  }

  #countStandIn(call: CallOutcome, primary: KeyedRoute, on: KeyedRoute): void {
    const key = `${primary.key}\n${on.key}`;
    let series = this.#standIns.get(call, key);
    if (!series) {
      const names = moveNames(call, this.#seriesOf(call, primary).route, this.#seriesOf(call, on).route);
      const tokens = (type: string): Point => this.#fallbackTokens.point({ type }, names);
      const [calls, cost] = [this.#fallbackCalls.point({}, names), this.#fallbackCost.point({}, names)];
      series = this.#standIns.add(call, key, {
        route: on.route,
        points: { calls, cost, input: tokens('input'), output: tokens('output') },
      });
    }
    const work = workOf(call);
    series.points.calls.value++;
    series.points.input.value += work.input;
    series.points.output.value += work.output;
    if (this.#unpriced.size >= MAX_REMEMBERED) this.#price(true);
    const unpriced = this.#unpriced.get(series) ?? noWork();
    addWork(unpriced, work, 1);
    this.#unpriced.set(series, unpriced);
  }

  #price(atOnce = false): void {
    if (!atOnce && !arePricesLoaded()) return;
    for (const [{ route, points }, work] of this.#unpriced) points.cost.value += spentOn(route, work, Date.now()) ?? 0;
    this.#unpriced.clear();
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
