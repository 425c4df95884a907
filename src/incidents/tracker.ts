import { ByRoute, type Deployment } from '../common/by-route.ts';
import { digest } from '../common/digest.ts';
import { modelLabel } from '../common/model-label.ts';
import { ownCopy } from '../common/span-text.ts';
import type { Route } from '../model/finding.ts';
import type { Request } from '../model/request.ts';
import type { CallOutcome, FallbackSignal, KeyedRoute } from '../model/signal.ts';
import type { Table } from '../model/state.ts';
import type { Counted, IncidentRecord, ServiceRecord, Subject } from '../model/stored.ts';
import { Board, type BoardParts } from './board.ts';
import { loadPrices } from './prices.ts';
import { rewind } from './rewind.ts';
import {
  type Activity,
  addActivity,
  addFinding,
  addSetback,
  countMoves,
  FEW_SESSIONS,
  hasStopped,
  type Moment,
  moveTo,
  type Setback,
} from './rules.ts';
import { storedRoute, subjectOf } from './subject.ts';
import { DAY, KEPT_MS, SMALL_MS, TICK_MS } from './timings.ts';

const MAX_METERS = 2000;
const MAX_SERVICES = 2000;
/** A session in the trouble of more routes than this may be counted twice. */
const MAX_COUNTED = 8;

export interface TrackerParts extends BoardParts {
  readonly maxSessions: number;
  /** Sessions move from the subject's route to `to` as a matter of course. */
  routine?(subject: Subject, to: Route): void;
}

/** What this process has seen of one route, and not yet added to the records. */
interface Meter {
  readonly subject: Subject;
  readonly serviceId: string;
  activity: Activity | undefined;
  served: number;
  /** The first few sessions that were answered. Any more would not change whether the service is small. */
  sessions: { readonly id: string; readonly at: number }[];
}

/** Takes requests and findings to their routes' records. A plain answer only adds to a count in memory. */
export class Tracker {
  readonly board: Board;
  readonly #parts: TrackerParts;
  readonly #services: Table<ServiceRecord>;
  readonly #counted: Table<Counted>;
  readonly #meters = new ByRoute<Meter>(MAX_METERS);
  readonly #active = new Set<Meter>();

  constructor(parts: TrackerParts) {
    const { state, maxSessions } = parts;
    this.#parts = parts;
    this.board = new Board(parts);
    const create = (): ServiceRecord => ({ updatedAt: 0, served: 0, sessions: [] });
    this.#services = state.table({ name: 'service', limit: MAX_SERVICES, idleMs: KEPT_MS, create });
    this.#counted = state.table<Counted>({ name: 'counted', limit: maxSessions, idleMs: DAY, create: () => ({}) });
  }

  request(request: Request): void {
    const { fate, route, call, failures, weight } = request;
    const meter = this.#meterOf(call, route);
    if (weight > 0) {
      for (const failure of failures) this.#noteFailure(failure);
      if (fate !== 'unanswered') this.#noteAnswer(meter, request);
      if (fate === 'answered' && failures.length === 0) return;
    }
    // The all-clear has the cost, and by then the price list has long been there.
    if (call.standsInFor && fate !== 'unanswered') void loadPrices();
    const at = this.#noLaterThanNow(call.endMs);
    const move = this.#moveOf(request);
    const { id } = meter.subject;
    const counts = weight > 0 && fate !== 'answered';
    this.#inOrder(
      meter,
      ownCopy(call.sessionKey),
      (counted) => (counts ? count(counted, id, at) : undefined),
      (countedAt, moment) =>
        this.board.change(meter.subject, (record) => addSetback(record, { request, at, countedAt, move }, moment)),
    );
  }

  /** `done` gets the incident that the finding belongs to, if any. */
  finding(signal: FallbackSignal, done?: (incident: IncidentRecord | undefined, subject: Subject) => void): void {
    const { finding, primary, sessionKey } = signal;
    const at = this.#noLaterThanNow(Date.parse(finding.time));
    const meter = this.#meterOf(finding, primary);
    const { subject } = meter;
    this.#inOrder(
      meter,
      sessionKey,
      () => {},
      (_, moment) =>
        this.board.change(
          subject,
          (record) => addFinding(record, signal, at, moment),
          (belongs, { incident, routine }) => {
            done?.(belongs ? incident : undefined, subject);
            if (belongs && incident?.ending && routine[0] === signal.fromKey)
              this.#parts.routine?.(subject, finding.from);
          },
        ),
    );
  }

  subjectOf(deployment: Deployment, route: KeyedRoute): Subject {
    return this.#meterOf(deployment, route).subject;
  }

  /** Flushes, and does what has come due. Returns whether more waits on the clock. */
  tick(): boolean {
    this.flush();
    for (const record of this.board.routes()) {
      const { subject, moves } = record;
      const service = subject && moves && this.#services.peek(this.#serviceIdOf(subject));
      const moment = service && momentOf(service, this.#parts.now());
      if (subject && moment && hasStopped(record, moment))
        this.board.change(subject, (fresh) => hasStopped(fresh, moment) && countMoves(fresh, moment));
    }
    return this.board.tick();
  }

  #serviceIdOf({ service, environment }: Subject): string {
    return digest(this.#parts.audience, service, environment);
  }

  /** Adds what this process has counted to the records. */
  flush(): void {
    for (const meter of this.#active) {
      const { subject, activity } = meter;
      this.#active.delete(meter);
      meter.activity = undefined;
      this.#serve(meter, (moment) =>
        this.board.change(
          subject,
          (record) => activity && addActivity(record, activity, moment),
          (to) => to && this.#parts.routine?.(subject, to),
        ),
      );
    }
  }

  /** Updates of one table apply in order, so requests and findings all pass the same three, and none overtakes another. */
  #inOrder<R>(
    meter: Meter,
    sessionKey: string,
    mark: (counted: Counted) => R,
    then: (result: R, moment: Moment) => void,
  ): void {
    this.flush();
    this.#counted.update(sessionKey, mark, (result) => this.#serve(meter, (moment) => then(result, moment)));
  }

  /** Adds the meter's answers to its service's record, and passes on what the rules must know of the service. */
  #serve(meter: Meter, then: (moment: Moment) => void): void {
    const { served, serviceId } = meter;
    const now = this.#parts.now();
    const sessions = meter.sessions.map(({ id, at }) => ({ id: digest(id), at: Math.floor(Math.min(at, now)) }));
    Object.assign(meter, { served: 0, sessions: [] });
    const add = (service: ServiceRecord): Moment => {
      rewind(service, now);
      service.served += served;
      const all = [...sessions, ...service.sessions].sort((a, b) => b.at - a.at);
      service.sessions = all
        .filter(({ id }, index) => all.findIndex((one) => one.id === id) === index)
        .slice(0, FEW_SESSIONS + 1);
      return momentOf(service, now);
    };
    this.#services.update(serviceId, add, then);
  }

  #noteAnswer(meter: Meter, { fate, route, call, replaces }: Request): void {
    const { on = route, startMs, endMs } = call;
    const answerer = on === route ? meter : this.#meterOf(call, on);
    const activity = this.#activityOf(answerer);
    const at = this.#noLaterThanNow(endMs);
    if (fate === 'answered') addToSlot(activity.answered, at, 1);
    if (fate === 'answered' && replaces) addToSlot(activity.answered, Math.min(Math.floor(replaces.endMs), at), -1);
    if (answerer !== meter) activity.standsInFor = meter.subject.route;
    if (fate !== 'late') {
      activity.answers++;
      activity.ms += endMs - startMs;
      activity.askedAt = Math.max(activity.askedAt, Math.min(Math.floor(startMs), at));
      activity.answeredAt = Math.max(activity.answeredAt, at);
    }
    answerer.served++;
    const { sessions } = answerer;
    if (sessions.length > FEW_SESSIONS) return;
    const id = call.session ?? call.traceId;
    if (!sessions.some((one) => one.id === id)) sessions.push({ id, at });
  }

  #noteFailure(call: CallOutcome): void {
    const { on, standsInFor, reason = 'timeout', endMs } = call;
    if (!on) return;
    const activity = this.#activityOf(this.#meterOf(call, on));
    activity.lastFailure = { at: this.#noLaterThanNow(endMs), reason };
    if (standsInFor) activity.standsInFor = storedRoute(standsInFor.route);
  }

  #activityOf(meter: Meter): Activity {
    if (meter.activity) return meter.activity;
    if (this.#active.size >= MAX_METERS) this.flush();
    this.#active.add(meter);
    const nothing = { answers: 0, ms: 0, askedAt: 0, answeredAt: 0, lastFailure: undefined, standsInFor: undefined };
    meter.activity = { answered: new Map(), ...nothing };
    return meter.activity;
  }

  #moveOf({ fate, route, call }: Request): Setback['move'] {
    const target = fate === 'moved' && call.on ? this.board.route(this.#meterOf(call, call.on).subject.id) : undefined;
    return target && moveTo(target, route.key, this.#parts.now());
  }

  #meterOf(deployment: Deployment, route: KeyedRoute): Meter {
    return this.#meters.get(deployment, route.key) ?? this.#addMeter(deployment, route);
  }

  #addMeter(deployment: Deployment, route: KeyedRoute): Meter {
    const { audience } = this.#parts;
    const own = subjectOf(audience, deployment, route);
    const earlier =
      this.board.route(own.id)?.subject ?? this.board.open().find(({ subject }) => mayBe(subject, own))?.subject;
    const serviceId = this.#serviceIdOf(own);
    return this.#meters.add(deployment, route.key, {
      subject: earlier ?? own,
      serviceId,
      activity: undefined,
      served: 0,
      sessions: [],
    });
  }

  /** One call from a host whose clock is ahead must not make all later calls look old. */
  #noLaterThanNow(ms: number): number {
    return Math.floor(Math.min(ms, this.#parts.now()));
  }
}

function addToSlot(slots: Map<number, number>, at: number, count: number): void {
  const slot = at - (at % TICK_MS);
  slots.set(slot, (slots.get(slot) ?? 0) + count);
}

function momentOf({ served, sessions }: Readonly<ServiceRecord>, now: number): Moment {
  const [servedAt, fourth] = [sessions[0]?.at ?? 0, sessions[FEW_SESSIONS]];
  return { now, served, servedAt, isSmall: !fourth || servedAt - fourth.at > SMALL_MS };
}

/** Notes that the route counts the session now, and returns when it last did. */
function count(counted: Counted, id: string, at: number): number | undefined {
  const before = counted[id];
  counted[id] = Math.max(at, before ?? 0);
  const [oldest, ...others] = Object.keys(counted);
  if (oldest !== undefined && others.length >= MAX_COUNTED) delete counted[oldest];
  return before;
}

/** A failure often names less of its route than an answer does, and its incident must still see the answers that end it. */
function mayBe(vague: Subject, { service, environment, route }: Subject): boolean {
  const { provider, address } = vague.route;
  const isVaguer = (provider === 'unknown' && route.provider !== provider) || (!address && !!route.address);
  const fits = (provider === 'unknown' || provider === route.provider) && (!address || address === route.address);
  return (
    isVaguer &&
    fits &&
    vague.service === service &&
    vague.environment === environment &&
    modelLabel(vague.route) === modelLabel(route)
  );
}
