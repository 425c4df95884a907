import { randomUUID } from 'node:crypto';
import type { Call } from '../assemble/call.ts';
import type { State, Table } from '../model/state.ts';
import type { KnownRoute } from '../routes/routes.ts';

const MAX_TURNS = 10_000;
const MAX_CALLS = 16;
/** How far apart in time the parts of one turn may be. */
const TURN_MS = 2 * 60_000;

/** What one replica tells the others of a call. It is a stored format. */
interface SharedCall
  extends Pick<
    Call,
    'spanId' | 'startMs' | 'endMs' | 'outcome' | 'reason' | 'session' | 'agent' | 'work' | 'isPartial'
  > {
  readonly replica: string;
  readonly route: KnownRoute;
}

interface SharedTrace {
  calls: SharedCall[];
  /** The latest answer that came after a failure, and the replica that saw so first. That one tells of the failover. */
  retry: Pick<SharedCall, 'spanId' | 'replica'> | undefined;
}

/**
 * Behind a plain load balancer, a failure and its retry may reach different replicas, and only one of them the root that
 * names the session. Each replica adds its calls to a record of the trace. The one that completes a pair judges both.
 */
export class SplitTurns {
  readonly #replica = randomUUID();
  readonly #traces: Table<SharedTrace>;

  constructor(state: State) {
    this.#traces = state.table({
      name: 'split-turn',
      limit: MAX_TURNS,
      idleMs: TURN_MS,
      create: () => ({ calls: [], retry: undefined }),
    });
  }

  /** Calls `onWhole` with the turn's calls in order, if this one shows something together with another replica's. */
  add(call: Call, onWhole: (calls: Call[], toldSpanId: string | undefined) => void): void {
    const { spanId, startMs, endMs, outcome, reason, session, agent, work, isPartial, routes } = call;
    if (!routes) return;
    const own = {
      spanId,
      startMs,
      endMs,
      outcome,
      reason,
      session,
      agent,
      work,
      isPartial,
      replica: this.#replica,
      route: routes.answered,
    };
    this.#traces.update(
      `${call.traceId} ${call.service}`,
      (record) => {
        const others = record.calls.filter(
          (other) => other.spanId !== spanId && Math.abs(other.endMs - endMs) < TURN_MS,
        );
        record.calls = [...others, own].sort((a, b) => a.endMs - b.endMs).slice(-MAX_CALLS);
        const calls = record.calls.filter((other) => other === own || mayShareLane(other, own));
        const retry = calls.findLast((one, index) => one.outcome === 'answered' && followsFailure(calls, index));
        if (retry && retry.spanId !== record.retry?.spanId)
          record.retry = { spanId: retry.spanId, replica: own.replica };
        return { calls, told: record.retry?.replica === own.replica ? undefined : record.retry };
      },
      ({ calls, told }) => {
        const isSplit = calls.some((other) => other.replica !== own.replica && (other.isPartial || isPartial));
        if (isSplit && (outcome !== 'answered' || followsFailure(calls, calls.indexOf(own))))
          onWhole(asOneTurn(calls, call), told?.spanId);
      },
    );
  }
}

function followsFailure(calls: readonly SharedCall[], index: number): boolean {
  return (calls[index - 1]?.outcome ?? 'answered') !== 'answered';
}

/** A call whose ancestors are elsewhere may be of any session and agent. */
function mayShareLane(a: SharedCall, b: SharedCall): boolean {
  const fits = (key: 'session' | 'agent'): boolean =>
    a[key] === b[key] || [a, b].some((call) => call.isPartial && call[key] === undefined);
  return a.work === b.work && fits('session') && fits('agent');
}

function asOneTurn(calls: readonly SharedCall[], own: Call): Call[] {
  const from = calls.findIndex(({ outcome }) => outcome !== 'answered');
  const named = (key: 'session' | 'agent'): string | undefined =>
    own[key] ?? calls.slice(from).find((call) => call[key])?.[key];
  const whose = { session: named('session'), agent: named('agent'), isPartial: true, again: true };
  return calls.slice(from).map(({ replica, route, ...call }) => {
    if (call.spanId === own.spanId) return { ...own, ...whose };
    const routes = { asked: route, answered: route, key: route.model };
    return {
      ...own,
      ...call,
      ...whose,
      routes,
      after: undefined,
      usage: undefined,
      costUsd: undefined,
      duplicates: [],
    };
  });
}
