import type { FailureReason, Route } from '../model/finding.ts';
import type { CallOutcome, KeyedRoute } from '../model/signal.ts';
import { storedRoute } from './subject.ts';

/** The routes past this many are counted together, without their names. */
export const MAX_STAND_INS = 8;

export type Reasons = Partial<Record<FailureReason, number>>;

/** Sums over answered calls. Not every span gives tokens or a cost, so those have their own counts of calls. */
export interface Work {
  calls: number;
  ms: number;
  callsWithTokens: number;
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
  callsWithCost: number;
  costUsd: number;
}

/** A route that answered in the place of another. */
export interface StandInWork {
  readonly key: string;
  /** Absent for calls that name no model, and for the routes past the limit. */
  readonly route?: Route;
  readonly work: Work;
}

/** What some trouble has come to. Its size does not grow with the number of calls or sessions. */
export interface Impact {
  sessions: number;
  /** Failed calls, of the route and of its stand-ins. */
  failures: Reasons;
  /** The reasons that findings gave. A library that hides the failed call leaves only these. */
  blamed: Reasons;
  standIns: StandInWork[];
}

export function emptyImpact(): Impact {
  return { sessions: 0, failures: {}, blamed: {}, standIns: [] };
}

export function standInOf({ on, startMs, endMs, usage, costUsd }: CallOutcome): StandInWork {
  const work = {
    calls: 1,
    ms: Math.max(0, Math.round(endMs - startMs)),
    callsWithTokens: usage ? 1 : 0,
    input: usage?.input ?? 0,
    output: usage?.output ?? 0,
    cacheRead: usage?.cacheRead ?? 0,
    cacheWrite: usage?.cacheWrite ?? 0,
    // Gateways write a cost of zero for a model whose price they do not know.
    callsWithCost: costUsd ? 1 : 0,
    costUsd: costUsd ?? 0,
  };
  return { key: on?.key ?? '', route: on?.route, work };
}

/** A route that was asked in the place of another, and has not answered yet. */
export function triedRoute({ key, route }: KeyedRoute): StandInWork {
  return { key, route, work: noWork() };
}

export function addStandIn(standIns: StandInWork[], { key, route, work }: StandInWork, sign: 1 | -1 = 1): void {
  let known = standIns.find((each) => each.key === key);
  if (!known) {
    const named = route && standIns.length < MAX_STAND_INS;
    known = named ? { key, route: storedRoute(route), work: noWork() } : standIns.find((each) => !each.route);
    known ??= { key: '', work: noWork() };
    if (!standIns.includes(known)) standIns.push(known);
  }
  addWork(known.work, work, sign);
}

export function addReason(reasons: Reasons, reason: FailureReason, count = 1): void {
  reasons[reason] = (reasons[reason] ?? 0) + count;
}

export function addImpact(impact: Impact, other: Impact, sign: 1 | -1): void {
  impact.sessions += sign * other.sessions;
  for (const which of ['failures', 'blamed'] as const) {
    for (const [reason, count] of entriesOf(other[which])) addReason(impact[which], reason, sign * count);
  }
  for (const standIn of other.standIns) addStandIn(impact.standIns, standIn, sign);
}

/** The failed calls by reason, the most frequent first. */
export function reasonsOf({ failures, blamed }: Impact): Reasons {
  const reasons = { ...failures };
  for (const [reason, count] of entriesOf(blamed)) reasons[reason] = Math.max(reasons[reason] ?? 0, count);
  return Object.fromEntries(entriesOf(reasons).sort(([, a], [, b]) => b - a));
}

export function totalWork(standIns: readonly StandInWork[]): Work {
  const total = noWork();
  for (const { work } of standIns) addWork(total, work, 1);
  return total;
}

export function entriesOf(reasons: Reasons): [FailureReason, number][] {
  return Object.entries(reasons) as [FailureReason, number][];
}

function addWork(work: Work, other: Work, sign: 1 | -1): void {
  for (const sum of Object.keys(work) as (keyof Work)[]) work[sum] += sign * other[sum];
}

function noWork(): Work {
  const tokens = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  return { calls: 0, ms: 0, callsWithTokens: 0, ...tokens, callsWithCost: 0, costUsd: 0 };
}
