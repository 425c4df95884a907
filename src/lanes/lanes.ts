import type { Call, CallSink, TurnEnd } from '../assemble/call.ts';
import { routeLabel } from '../common/route-labels.ts';
import type { Log } from '../model/log.ts';
import type { LaneSettings } from '../model/settings.ts';
import type { CallOutcome, Sink } from '../model/signal.ts';
import type { State, Table } from '../model/state.ts';
import { showRoute } from '../routes/routes.ts';
import { inTurnOf } from './chains.ts';
import { FamiliarRoutes } from './familiar-routes.ts';
import { upgradeSession } from './format-1.ts';
import { judgeCall, type Verdict } from './judge-call.ts';
import { judgeTurn } from './judge-turn.ts';
import type { Change } from './judging.ts';
import { createSession, findLane, type SessionRecord } from './record.ts';
import { Reporter, sessionKeyFor } from './reporter.ts';
import { isSteadyFlat, isSteadyTurn, judgeSteady } from './steady.ts';
import { createStored, edit, pack, type StoredSession, unpack } from './stored.ts';
import { isPrimaryOf, isStandInOf } from './usual.ts';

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
  readonly #parts: LanesParts;
  readonly #reporter: Reporter;
  readonly #familiar: FamiliarRoutes;
  readonly #sessions: Table<StoredSession>;
  readonly #sessionless: Table<StoredSession>;

  constructor(parts: LanesParts) {
    const { sink, settings } = parts;
    this.#parts = parts;
    this.#reporter = new Reporter(sink, parts.log, settings);
    this.#familiar = new FamiliarRoutes(this.#reporter.keys);
    const spec = { idleMs: SESSION_IDLE_MS, create: createStored };
    this.#sessions = parts.state.table({
      ...spec,
      name: 'lane',
      limit: settings.maxSessions,
      format1: {
        table: 'lane',
        upgrade(record) {
          const stored = createStored();
          pack(stored, upgradeSession(record));
          return stored;
        },
      },
    });
    this.#sessionless = parts.localState.table({
      ...spec,
      name: 'sessionless-lane',
      limit: MAX_SESSIONLESS,
    });
  }

  get tracked(): number {
    return this.#sessions.size;
  }

  call(call: Call, earlier: readonly Call[]): boolean {
    const { settings, now } = this.#parts;
    if (!call.again) this.#parts.onCall?.(call);
    const table = this.#tableOf(call);
    const nowMs = now();
    let needsTurnEnd: boolean | undefined;
    table.update(
      recordKeyOf(call),
      (stored) =>
        judgeSteady(stored, call, nowMs) ??
        edit(stored, (session) => judgeCall(session, call, earlier, settings, nowMs)),
      (verdict) => {
        needsTurnEnd = verdict.needsTurnEnd;
        this.#conclude(verdict, call);
      },
    );
    if (needsTurnEnd !== undefined) return needsTurnEnd;
    // The verdict is on its way to Redis, and the span is about to leave. The record as last seen has to do.
    const seen = table.peek(recordKeyOf(call)) ?? createStored();
    const route = call.routes?.answered;
    if (route && findLane(unpack(seen), call)?.usual.some((usual) => isStandInOf(usual, route)))
      this.#reporter.active(call);
    return !isSteadyFlat(seen, call);
  }

  turnEnded({ calls, cause }: TurnEnd): void {
    const { settings, now, sink } = this.#parts;
    const nowMs = now();
    for (const [index, call] of calls.entries()) {
      if (calls.findIndex((other) => sharesRecord(other, call)) < index) continue;
      const own = calls.filter((other) => sharesRecord(other, call));
      const failed = own.findLast(({ outcome }) => outcome !== 'answered');
      const judge = (session: SessionRecord): Change[] => judgeTurn(session, { calls: own, cause }, settings, nowMs);
      this.#tableOf(call).update(
        recordKeyOf(call),
        (stored) => ({
          wasAnswered:
            !!failed && !stored.whole?.chains?.some((one) => one.state !== 'answered' && inTurnOf(one, failed)),
          changes: isSteadyTurn(stored, own) ? [] : edit(stored, judge),
          usual: (stored.whole && findLane(stored.whole, call)?.usual) ?? [],
        }),
        ({ changes, usual, wasAnswered }) => {
          if (failed && (cause === 'quiet' || !failed.parentless))
            sink.turnEnded({ call: this.#reporter.outcomeOf(failed), wasAnswered });
          if (usual.length > 1) for (const { primary } of usual) this.#familiar.addUsual(primary, call, nowMs);
          this.#report(changes, own.at(-1) ?? call);
        },
      );
    }
  }

  /** The outcome of a call that has not ended. It changes no record, so it knows only the stand-ins of earlier calls. */
  suppose(call: Call): CallOutcome {
    const stored = this.#tableOf(call).peek(recordKeyOf(call));
    const route = call.routes?.asked;
    const usual = stored && route && findLane(unpack(stored), call)?.usual.find((one) => isStandInOf(one, route));
    return this.#reporter.outcomeOf(call, { standsInFor: usual?.primary });
  }

  /** Judges the calls on an empty record. Only a failover is taken from that, since it needs no history. */
  preview(calls: readonly Call[], overdue: boolean): void {
    const { settings, now } = this.#parts;
    const session = createSession();
    const verdicts = calls.map((call, index) => judgeCall(session, call, calls.slice(0, index), settings, now()));
    const answer = calls.at(-1);
    const verdict = verdicts.at(-1);
    if (!answer || !verdict?.standsInFor) return;
    if (!overdue) this.#reporter.active(answer);
    const failover = verdict.changes.find(({ type, kind }) => type === 'found' && kind === 'failover');
    if (!failover || !this.#isNews(failover, answer)) return;
    if (!overdue) {
      this.#reporter.mark(failover, answer);
      return;
    }
    this.#familiar.addStandIn(failover.to, answer, now());
    this.#reporter.preview(failover, answer);
  }

  /** Whether the lane is sure to agree, once it has the calls. */
  #isNews({ to }: Change, call: Call): boolean {
    const stored = call.session === undefined ? undefined : this.#sessions.peek(call.session);
    const isUnknown = call.session === undefined || this.#parts.state.shared;
    if (isUnknown && this.#familiar.has(to, call, this.#parts.now())) return false;
    return (
      !stored ||
      !unpack(stored).lanes.some((lane) => lane.usual.some((usual) => isStandInOf(usual, to) || isPrimaryOf(usual, to)))
    );
  }

  #conclude(verdict: Verdict, call: Call): void {
    this.#parts.log.debug?.(`${describe(call)}: ${verdict.why}`);
    if (!call.again) this.#reporter.outcome(call, verdict);
    if (verdict.standsInFor) this.#reporter.active(call);
    if (verdict.changes.length > 0) this.#report(verdict.changes, call);
  }

  #report(changes: readonly Change[], call: Call): void {
    for (const change of changes) {
      if (change.kind === 'recovery') this.#familiar.removeStandIn(change.from, call);
      else if (change.kind !== 'exhausted') this.#familiar.addStandIn(change.to, call, this.#parts.now());
      this.#reporter.change(change, call);
    }
  }

  #tableOf({ session }: Call): Table<StoredSession> {
    return session === undefined ? this.#sessionless : this.#sessions;
  }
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
