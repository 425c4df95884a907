import type { Call, CallSink, TurnEnd } from '../assemble/call.ts';
import { routeLabel } from '../common/route-labels.ts';
import type { Log } from '../model/log.ts';
import type { LaneSettings } from '../model/settings.ts';
import type { CallOutcome, Sink } from '../model/signal.ts';
import type { State, Table } from '../model/state.ts';
import { type KnownRoute, showRoute } from '../routes/routes.ts';
import { isPlain, judgeCall, type Verdict } from './judge-call.ts';
import { judgeTurn } from './judge-turn.ts';
import type { Judging } from './judging.ts';
import type { Lane, SessionRecord } from './record.ts';
import { Reporter, sessionKeyFor } from './reporter.ts';
import { SplitTurns } from './split-turns.ts';
import { createSession, findLane, isStandInOf, NONE } from './usual.ts';

/** A session with no call for this long is forgotten. */
const SESSION_IDLE_MS = 24 * 3_600_000;
/** Records of calls with no session. They are many and brief, so they get their own room and push out no session. */
const MAX_SESSIONLESS = 10_000;

export interface LanesParts {
  readonly settings: LaneSettings;
  /** For sessions, which may move between replicas. */
  readonly state: State;
  /** For calls with no session, which do not. */
  readonly localState: State;
  readonly sink: Sink;
  readonly log: Log;
  readonly now: () => number;
  readonly onCall?: ((call: Call) => void) | undefined;
}

/** The only judge. It finds each call's record, has the rules edit it, and reports what they find. */
export class Lanes implements CallSink {
  readonly isShared: boolean;
  readonly #parts: LanesParts;
  readonly #reporter: Reporter;
  readonly #sessions: Table<SessionRecord>;
  readonly #sessionless: Table<SessionRecord>;
  #splitTurns: SplitTurns | undefined;

  constructor(parts: LanesParts) {
    const { state, localState, settings } = parts;
    const spec = { idleMs: SESSION_IDLE_MS, create: createSession };
    this.isShared = state.shared;
    this.#parts = parts;
    this.#reporter = new Reporter(parts.sink, parts.log);
    this.#sessions = state.table({ ...spec, name: 'lane', limit: settings.maxSessions });
    this.#sessionless = localState.table({ ...spec, name: 'sessionless-lane', limit: MAX_SESSIONLESS });
  }

  get tracked(): number {
    return this.#sessions.size;
  }

  call(call: Call, earlier: readonly Call[]): boolean {
    const { settings, now } = this.#parts;
    if (!call.again) this.#parts.onCall?.(call);
    const nowMs = now();
    let needsTurnEnd: boolean | undefined;
    this.#tableOf(call).update(
      recordKeyOf(call),
      (session) => judgeCall(session, call, earlier, settings, nowMs),
      (verdict) => {
        needsTurnEnd = verdict.needsTurnEnd;
        this.#conclude(verdict, call, earlier);
      },
    );
    if (needsTurnEnd !== undefined) return needsTurnEnd;
    // The verdict is on its way to Redis, and the span is about to leave. The record as last seen has to do.
    const lane = this.#lastSeen(call);
    if (primaryBehind(lane, call.routes?.answered)) this.#reporter.active(call);
    return !lane || !isPlain(lane, call);
  }

  turnEnded(turn: TurnEnd): void {
    for (const [index, call] of turn.calls.entries()) {
      if (turn.calls.findIndex((other) => sharesRecord(other, call)) < index) continue;
      this.#endTurn({ ...turn, calls: turn.calls.filter((other) => sharesRecord(other, call)) }, call);
    }
  }

  /** The outcome of a call that has not ended. It changes no record, so it knows only the stand-ins of earlier calls. */
  suppose(call: Call): CallOutcome {
    return this.#reporter.outcomeOf(call, { standsInFor: primaryBehind(this.#lastSeen(call), call.routes?.asked) });
  }

  /** Judges the calls on an empty record. Only a failover is taken from that, since it needs no history. */
  preview(calls: readonly Call[]): void {
    const { settings, now } = this.#parts;
    const session = createSession();
    const verdict = calls.map((call, index) => judgeCall(session, call, calls.slice(0, index), settings, now())).at(-1);
    const failover = verdict?.changes.find(({ kind }) => kind === 'failover');
    const answer = calls.at(-1);
    if (!answer || !failover) return;
    this.#reporter.active(answer);
    if (failover.type === 'found' && !primaryBehind(this.#lastSeen(answer), failover.to))
      this.#reporter.mark(failover, answer);
  }

  share(call: Call): void {
    this.#splitTurns ??= new SplitTurns(this.#parts.state);
    this.#splitTurns.add(call, (calls, toldSpanId) => {
      if (toldSpanId !== undefined) this.#reporter.toldElsewhere(call.traceId, toldSpanId);
      for (const [index, one] of calls.entries()) this.call(one, calls.slice(0, index));
    });
  }

  /** `turn` holds the calls of one record, and `call` is one of them. */
  #endTurn(turn: TurnEnd, call: Call): void {
    const { settings, now, sink } = this.#parts;
    const nowMs = now();
    const failed = turn.calls.findLast(({ outcome }) => outcome !== 'answered');
    const tellEnd = (wasAnswered: boolean): void => {
      if (failed && (turn.cause === 'quiet' || !failed.parentless))
        sink.turnEnded({ call: this.#reporter.outcomeOf(failed), wasAnswered });
    };
    // The replica that has the root knows the session, and how the turn ended.
    if (this.isShared && !turn.hasRoot && call.isPartial && call.session === undefined) {
      tellEnd(true);
      return;
    }
    this.#tableOf(call).update(
      recordKeyOf(call),
      (session) => {
        const judging: Judging = { session, settings, nowMs, changes: NONE };
        return { wasAnswered: judgeTurn(judging, turn), changes: judging.changes };
      },
      ({ wasAnswered, changes }) => {
        tellEnd(wasAnswered);
        for (const change of changes) this.#reporter.change(change, turn.calls.at(-1) ?? call);
      },
    );
  }

  #conclude({ ruling, changes }: Verdict, call: Call, earlier: readonly Call[]): void {
    this.#parts.log.debug?.(`${describe(call)}: ${ruling.why}`);
    if (!call.again) this.#parts.sink.outcome(this.#reporter.outcomeOf(call, ruling, earlier));
    if (ruling.standsInFor) this.#reporter.active(call);
    for (const change of changes) this.#reporter.change(change, call);
  }

  #lastSeen(call: Call): Lane | undefined {
    const session = this.#tableOf(call).peek(recordKeyOf(call));
    return session && findLane(session, call);
  }

  #tableOf({ session }: Call): Table<SessionRecord> {
    return session === undefined ? this.#sessionless : this.#sessions;
  }
}

/** The primary that `route` stands in for. */
function primaryBehind(lane: Lane | undefined, route: KnownRoute | undefined): KnownRoute | undefined {
  return route && lane?.usual.find((usual) => isStandInOf(usual, route))?.primary;
}

/** A session's id is used as it is, since joining it to anything would mean hashing a new string for every call. */
function recordKeyOf(call: Call): string {
  return call.session ?? sessionKeyFor(call);
}

/** For two calls of one turn. */
function sharesRecord(a: Call, b: Call): boolean {
  return a.session === b.session && (a.session !== undefined || !a.parentless === !b.parentless);
}

function describe({ spanId, dialect, routes, session = 'none', agent = 'none' }: Call): string {
  const route = routes ? routeLabel(showRoute(routes.answered)) : 'no route';
  return `span ${spanId} (${dialect}), ${route}, session ${session}, agent ${agent}`;
}
