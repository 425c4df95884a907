import { routeLabel } from '../common/route-labels.ts';
import { sessionKeyOf } from '../common/session-key.ts';
import type { Log } from '../model/log.ts';
import type { LaneSettings } from '../model/settings.ts';
import type { KeyedRoute } from '../model/signal.ts';
import type { State, Table } from '../model/state.ts';
import type { RouteCache } from '../routes/route-cache.ts';
import { type KnownRoute, routeKey, showRoute } from '../routes/routes.ts';
import { type Call, callOf } from './call.ts';
import { isExpected } from './declared.ts';
import { addLane, createLane, findLane, type Lane, type Move, type Verdict } from './lane.ts';
import { endTurn, isAway, judgeCall } from './lane-rules.ts';
import type { Owner, Reporter, Sink } from './report.ts';
import { LANE_IDLE_MS } from './times.ts';
import type { Attempt } from './trace.ts';
import { failoverInTrace } from './trace-failover.ts';
import type { Turns } from './turns.ts';

/** Lanes whose session is a trace. They are many and brief, so they get their own room and push out no session. */
const MAX_TRACE_LANES = 10_000;

export interface LanesParts {
  readonly settings: LaneSettings;
  /** For sessions, which may move between replicas. */
  readonly state: State;
  /** For traces, which do not. */
  readonly localState: State;
  readonly routes: RouteCache;
  readonly turns: Turns;
  readonly reporter: Reporter;
  readonly sink: Sink;
  readonly log: Log;
}

/** Finds each call's lane, has the rules judge it there, and reports what they find. */
export class Lanes {
  readonly #parts: LanesParts;
  readonly #sessions: Table<Lane>;
  readonly #traces: Table<Lane>;

  constructor(parts: LanesParts) {
    this.#parts = parts;
    const spec = { idleMs: LANE_IDLE_MS, create: createLane };
    const forget = (first: Lane, session: string | undefined, traceId: string): void => {
      for (let lane: Lane | undefined = first; lane; lane = lane.next) {
        if (lane.moved || lane.exhausted)
          parts.sink.forgotten(
            sessionKeyOf({ service: lane.service ?? '', environment: lane.environment, session, traceId }),
          );
      }
    };
    this.#sessions = parts.state.table({
      ...spec,
      name: 'lane',
      limit: parts.settings.maxSessions,
      evicted: (session, first) => forget(first, session, ''),
    });
    this.#traces = parts.localState.table({
      ...spec,
      name: 'trace-lane',
      limit: MAX_TRACE_LANES,
      evicted: (traceId, first) => forget(first, undefined, traceId),
    });
  }

  get tracked(): number {
    return this.#sessions.size;
  }

  /** `again` is for a call that was judged before its session was known. */
  judge(attempt: Attempt, again: boolean): void {
    const { settings, sink, turns, reporter } = this.#parts;
    const call = callOf(attempt, this.#parts.routes);
    if (again) {
      turns.forget(laneKeyOf(ownerOf(attempt, undefined, false)), attempt);
    } else {
      sink.call(call);
    }

    let state = 'asked' as 'asked' | 'away' | 'done';
    this.#tableOf(call).update(
      recordKeyOf(call),
      (first) => {
        const lane = findLane(first, call) ?? addLane(first, call);
        return { ...judgeCall(lane, call, settings), primary: lane.primary };
      },
      (verdict) => {
        const keyed = (route: KnownRoute | undefined): KeyedRoute | undefined =>
          route && { key: routeKey(route), route: showRoute(route) };
        const { usage, costUsd } = attempt.call;
        const standsInFor = keyed(verdict.away ? verdict.primary : undefined);
        const { sessionKey } = laneOwner(attempt, call);
        if (!again)
          sink.outcome({
            ...call,
            on: keyed(call.routes?.answered),
            standsInFor,
            isSideCall: verdict.why.endsWith('as a side call'),
            usage,
            costUsd,
            sessionKey,
          });
        if (state === 'asked' && verdict.pending) this.#watchTurn(attempt, call);
        if (state === 'away' && !verdict.pending) turns.forget(laneKeyOf(laneOwner(attempt, call)), attempt);
        state = 'done';
        this.#conclude(verdict, attempt, call);
      },
    );
    if (state !== 'asked') return;
    // The verdict is with the shared state. The turn may end before it is back, and the span is about to leave.
    state = 'away';
    this.#watchTurn(attempt, call);
    const lane = findLane(this.#tableOf(call).peek(recordKeyOf(call)), call);
    if (lane && isAway(lane, call)) reporter.active(attempt);
  }

  /** Reports the failover that a trace shows by itself, for a call that its lane cannot judge yet, or any longer. */
  reportFromTrace(attempt: Attempt): void {
    const found = attempt.reported ? undefined : failoverInTrace(attempt, this.#parts.routes);
    if (!found) return;
    const session = attempt.place.session ?? found.failed.place.session ?? attempt.trace.session;
    this.#parts.reporter.move(found.move, ownerOf(found.failed, session, false), attempt);
  }

  #tableOf({ session }: Call): Table<Lane> {
    return session === undefined ? this.#traces : this.#sessions;
  }

  #watchTurn(attempt: Attempt, call: Call): void {
    const close = (first: Lane): Move[] => {
      const lane = findLane(first, call);
      return lane ? endTurn(lane, call.endMs) : [];
    };
    this.#parts.turns.watch(laneKeyOf(laneOwner(attempt, call)), attempt, () =>
      this.#tableOf(call).update(recordKeyOf(call), close, (moves) => this.#report(moves, attempt, call)),
    );
  }

  #conclude(verdict: Verdict, attempt: Attempt, call: Call): void {
    const { reporter, log } = this.#parts;
    log.debug?.(`${describe(call)}: ${verdict.why}`);
    if (verdict.away) reporter.active(attempt);
    if (verdict.late) this.#reportLate(attempt, call);
    if (verdict.moves.length > 0) this.#report(verdict.moves, attempt, call);
  }

  /** A call that came after its lane's later ones moves nothing, but what it shows by itself is still told. */
  #reportLate(attempt: Attempt, call: Call): void {
    this.reportFromTrace(attempt);
    const { asked: from, answered: to } = call.routes ?? {};
    if (attempt.reported || !from || !to || from === to || isExpected(this.#parts.settings, to)) return;
    this.#report(
      [{ type: 'found', kind: 'reroute', from, to, primary: from, reason: undefined, about: call }],
      attempt,
      call,
    );
  }

  #report(moves: readonly Move[], latest: Attempt, call: Call): void {
    for (const move of moves) {
      const isAbout = (attempt: Attempt): boolean => attempt.spanId === move.about.spanId;
      const attempt = isAbout(latest) ? latest : latest.trace.judged.find(isAbout);
      this.#parts.reporter.move(move, laneOwner(latest, call), attempt);
    }
  }
}

/** The id as it is, since joining it to anything would mean hashing a new string for every call. */
function recordKeyOf({ session, shared, traceId }: Call): string {
  return session ?? (shared ? '' : traceId);
}

function describe({ spanId, dialect, routes, session = 'none', agent = 'none' }: Call): string {
  const route = routes ? routeLabel(showRoute(routes.answered)) : 'no route';
  return `span ${spanId} (${dialect}), ${route}, session ${session}, agent ${agent}`;
}

function laneOwner(attempt: Attempt, { session, shared }: Call): Owner {
  return ownerOf(attempt, session, shared !== undefined);
}

function laneKeyOf({ lane, sessionKey }: Owner): string {
  return `${lane.length}:${lane}${sessionKey}`;
}

function ownerOf(
  { service, environment, traceId, call, place }: Attempt,
  session: string | undefined,
  shared: boolean,
): Owner {
  const work = call.work ?? 'text';
  const lane = place.agent === undefined ? work : `${work}/${place.agent}`;
  return { session, sessionKey: sessionKeyOf({ service, environment, session, traceId: shared ? '' : traceId }), lane };
}
