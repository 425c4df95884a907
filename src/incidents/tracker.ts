import type { Log } from '../model/log.ts';
import type { AlertSettings } from '../model/settings.ts';
import type { CallOutcome, FallbackSignal, KeyedRoute } from '../model/signal.ts';
import type { State } from '../model/state.ts';
import { wasRelievedBy } from './assess.ts';
import { digest } from './digest.ts';
import { MAX_ROUTES, type RouteMeter, RouteMeters } from './meters.ts';
import { type IncidentEvents, OpenIncidents } from './open-incidents.ts';
import { loadPrices } from './prices.ts';
import { Routine } from './routine.ts';
import { type Notice, switchesSpec } from './routine-rules.ts';
import type { RouteEvent } from './rules.ts';
import type { Snapshot } from './snapshot.ts';
import { traceRef } from './subject.ts';
import { type Admission, admit, LEFT_OUT, markCounted, type Throttles } from './throttle.ts';
import type { Clock } from './time.ts';

const MAX_LANE_KEYS = 256;

/** What became of one signal. */
export type Fate =
  /** The session gets a message of its own. `snapshot` is absent for a fallback that began before there were incidents. */
  | { readonly type: 'single'; readonly lastedMs?: number; readonly snapshot?: Snapshot }
  | { readonly type: 'counted' | 'throttled' | 'unsaid' | 'dropped'; readonly why: string };

interface TrackerEvents extends IncidentEvents {
  fate?(signal: FallbackSignal, fate: Fate): void;
  notice?(notice: Notice): void;
}

interface TrackerParts {
  readonly settings: AlertSettings;
  readonly state: State;
  readonly throttles: Throttles;
  /** Names who hears of these incidents. Apps that share a store but alert elsewhere keep their incidents apart. */
  readonly audience: { readonly key: string; readonly keyInFormat1: string };
  readonly clock: Clock;
  readonly log: Log;
  readonly events: TrackerEvents;
}

/** Takes each call and finding through the routine check and its session's throttle to its route's incident. */
export class Tracker {
  readonly incidents: OpenIncidents;
  readonly #parts: TrackerParts;
  readonly #meters: RouteMeters;
  readonly #routine: Routine;
  readonly #laneKeys = new Map<string, string>();

  constructor(parts: TrackerParts) {
    const { state, audience, clock, log, events } = parts;
    this.#parts = parts;
    const meters = new RouteMeters(() => {
      log.warnOnce(
        'routes',
        `Over ${MAX_ROUTES} routes are in use, so the recent calls of healthy ones are forgotten.`,
      );
      return ({ subject }) => this.incidents.has(subject.id);
    });
    this.#meters = meters;
    this.incidents = new OpenIncidents({ ...parts, key: audience.key, meters });
    const table = state.table(switchesSpec(audience.keyInFormat1));
    const tell = (notice: Notice): void => events.notice?.(notice);
    this.#routine = new Routine({ table, key: audience.key, meters, clock, log, tell });
  }

  outcome(call: CallOutcome): void {
    const { outcome, on, standsInFor, endMs } = call;
    if (outcome === 'aborted') return;
    const atMs = this.#noLaterThanNow(endMs);
    if (outcome === 'failed') {
      const route = standsInFor ?? on;
      if (route) this.#failed(call, route, atMs);
      return;
    }
    if (on) this.#meterFor(call, on.key).answered(atMs, endMs - call.startMs);
    if (standsInFor) this.#meterFor(call, standsInFor.key).stoodIn(call, atMs);
  }

  signal(signal: FallbackSignal): void {
    const { settings, throttles, clock } = this.#parts;
    const { type, finding } = signal;
    const { route: primary, key: primaryKey } = signal.primary;
    const { kind } = finding;
    const meter = this.#meters.of(finding, primaryKey);
    for (const call of kind === 'switch' ? signal.answers : []) meter.stoodIn(call, this.#noLaterThanNow(call.endMs));
    if (kind === 'switch' && this.#isReturn(signal)) {
      meter.dropStandIns();
      this.#parts.events.fate?.(signal, { type: 'unsaid', why: 'it returns to a route that was in trouble' });
      return;
    }
    if (kind === 'switch' && this.#routine.holds(signal)) {
      this.#routineSwitch(signal, meter);
      return;
    }
    const at = clock.now();
    const record = this.incidents.recordOf(meter.subject.id);
    const reopens = record?.subject !== undefined && !record.trouble?.incident;
    const request = { type, kind, lane: this.#laneKey(signal.lane), at, wanted: settings.alertOn.has(kind), reopens };
    throttles.update(
      signal.sessionKey,
      (throttle) => ({
        admission: admit(throttle, request, settings.throttleMs),
        countedAt: kind === 'recovery' ? undefined : markCounted(throttle, meter.subject.id, at),
      }),
      ({ admission, countedAt }) => {
        if (kind === 'switch' && (admission.alerts || (type === 'found' && !request.wanted)))
          this.#routine.note(signal, false);
        const tell = (result: Fate['type'], snapshot?: Snapshot): void =>
          this.#parts.events.fate?.(signal, this.#fateOf(signal, admission, result, snapshot));
        // The sessions of an app that balances its load come back all day, from switches that were never told.
        if (kind === 'recovery' && !admission.alerts && !this.incidents.has(meter.subject.id)) tell('unsaid');
        else this.incidents.advance(meter, primary, this.#eventOf(signal, admission.alerts, countedAt), at, tell);
      },
    );
  }

  /** Does what is due. */
  tick(): void {
    this.#routine.tick();
    this.incidents.storeAnswers(false);
    this.incidents.review();
  }

  /** Adds all that this process has counted to the records. When `closing`, incidents say what they have not yet. */
  sync(closing: boolean): void {
    this.#routine.sync();
    this.incidents.storeAnswers(true);
    const kind = this.#parts.state.durable ? 'pause' : 'end';
    this.incidents.review(closing ? kind : undefined);
  }

  /** Sessions' lanes have a few names between them, so their throttles can share the strings. */
  #laneKey(lane: string): string {
    if (this.#laneKeys.size > MAX_LANE_KEYS) this.#laneKeys.clear();
    const key = this.#laneKeys.get(lane) ?? digest(lane);
    this.#laneKeys.set(lane, key);
    return key;
  }

  /** The meter that is about to get an answer. */
  #meterFor(call: CallOutcome, routeKey: string): RouteMeter {
    const meter = this.#meters.of(call, routeKey);
    if (!meter.hasAnswers) this.incidents.countSoon(meter.subject.id);
    return meter;
  }

  #failed(call: CallOutcome, { key, route }: KeyedRoute, atMs: number): void {
    const meter = this.#meters.of(call, key);
    const at = this.#parts.clock.now();
    const role = call.standsInFor ? 'stand-in' : call.isSideCall ? 'side' : 'own';
    const { reason = 'unknown', on } = call;
    const trace = traceRef(call, call.sampled);
    const add = (countedAt?: number): void =>
      this.incidents.advance(meter, route, { type: 'failure', atMs, trace, reason, role, on, countedAt }, at);
    if (role === 'side') add();
    else this.#parts.throttles.update(call.sessionKey, (throttle) => markCounted(throttle, meter.subject.id, at), add);
  }

  /** A session that began on the fallback takes that for its primary, so its move to the real one looks like a switch. */
  #isReturn({ finding, primary: { key: primaryKey }, toKey }: FallbackSignal): boolean {
    const target = this.#meters.find(finding, toKey);
    const record = target && this.incidents.recordOf(target.subject.id);
    return record !== undefined && wasRelievedBy(record, primaryKey, this.#parts.clock.now());
  }

  /** It leaves the session's allowance free for a real failover. */
  #routineSwitch(signal: FallbackSignal, meter: RouteMeter): void {
    const { clock, events } = this.#parts;
    if (signal.type === 'found') this.#routine.note(signal, true);
    meter.dropStandIns();
    if (this.incidents.has(meter.subject.id))
      this.incidents.advance(meter, signal.primary.route, { type: 'routine' }, clock.now());
    events.fate?.(signal, { type: signal.type === 'found' ? 'throttled' : 'unsaid', why: 'this switch is routine' });
  }

  #eventOf(signal: FallbackSignal, alerts: boolean, countedAt: number | undefined): RouteEvent {
    const { type, finding, sampled } = signal;
    const { kind, reason } = finding;
    const session = digest(signal.sessionKey);
    const trace = traceRef(finding, sampled);
    if (kind === 'recovery') return { type: 'recovery', session, alerts };
    if (type === 'adopted') return { type: 'adoption', session, spanId: trace.spanId, countedAt };
    // By the all-clear, which has the cost, the price list has long been there. With no answer there is nothing to price.
    if (kind !== 'exhausted') void loadPrices();
    const to: KeyedRoute = { key: signal.toKey, route: finding.to };
    const atMs = this.#noLaterThanNow(Date.parse(finding.time));
    return { type: 'miss', kind, isNew: type === 'found', reason, to, session, alerts, atMs, trace, countedAt };
  }

  #fateOf({ finding }: FallbackSignal, admission: Admission, result: Fate['type'], snapshot?: Snapshot): Fate {
    if (!admission.alerts) return { type: admission.throttled ? 'throttled' : 'unsaid', why: admission.why };
    if (!this.#parts.settings.alertOn.has(finding.kind)) return { type: 'unsaid', why: LEFT_OUT };
    if (result === 'single') return { type: 'single', lastedMs: admission.lastedMs, snapshot };
    if (admission.inherited) return { type: 'single', lastedMs: admission.lastedMs };
    return { type: result, why: result === 'dropped' ? 'too many incidents are open' : 'its incident speaks for it' };
  }

  /** One call from a host whose clock is far ahead must not make all later calls look old. */
  #noLaterThanNow(ms: number): number {
    return Math.floor(Math.min(ms, this.#parts.clock.now()));
  }
}
