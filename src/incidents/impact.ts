import type { Route } from '../model/finding.ts';
import type { Request } from '../model/request.ts';
import type { CallOutcome } from '../model/signal.ts';
import type { Impact, Work } from '../model/stored.ts';
import { storedRoute, traceRef } from './subject.ts';

/** Past this many, the further routes that stand in, or that fail as stand-ins, are counted together. */
const MAX_STAND_INS = 8;
const OTHERS = '';
const OTHER_ROUTES: Route = { provider: 'other', model: 'other' };

export function noImpact(): Impact {
  return { sessions: 0, unanswered: 0, late: 0, failures: [], standIns: [] };
}

/** One request's part in its route's trouble. `at` is its end. Whether its session is new is not known here. */
export function impactOf({ fate, route, call, failures }: Request, at: number): Impact {
  const impact = noImpact();
  if (fate === 'unanswered' || fate === 'late') impact[fate] = 1;
  for (const { on = route, reason = 'timeout' } of failures) {
    const failure = { route: storedRoute(on.route), reason, calls: 1 };
    impact.failures.push(on.key === route.key ? failure : { standIn: on.key, ...failure });
  }
  if (fate === 'answered') return impact;
  if (call.on && (fate === 'stoodIn' || fate === 'moved'))
    impact.standIns.push({ key: call.on.key, route: storedRoute(call.on.route), work: workOf(call) });
  impact.firstAt = Math.floor(Math.min(at, failures[0]?.startMs ?? at));
  impact.lastAt = at;
  impact.trace = traceRef(call, call.sampled);
  return impact;
}

export function addImpact(impact: Impact, other: Impact, sign: 1 | -1): void {
  for (const sum of ['sessions', 'unanswered', 'late'] as const)
    impact[sum] = Math.max(0, impact[sum] + sign * other[sum]);
  for (const failure of other.failures) {
    const keys = new Set(impact.failures.flatMap(({ standIn }) => standIn ?? []));
    const hasRoom = failure.standIn === undefined || keys.has(failure.standIn) || keys.size < MAX_STAND_INS;
    const entry = { ...failure, calls: 0, ...(!hasRoom && { standIn: OTHERS, route: OTHER_ROUTES }) };
    const known = impact.failures.find(({ standIn, reason }) => standIn === entry.standIn && reason === entry.reason);
    if (!known) impact.failures.push(entry);
    (known ?? entry).calls += sign * failure.calls;
  }
  impact.failures = impact.failures.filter(({ calls }) => calls > 0);
  for (const { key, route, work } of other.standIns) {
    const hasRoom = impact.standIns.length < MAX_STAND_INS || impact.standIns.some((one) => one.key === key);
    const entry = { key: hasRoom ? key : OTHERS, route: hasRoom ? route : OTHER_ROUTES, work: noWork() };
    const known = impact.standIns.find((one) => one.key === entry.key);
    if (!known) impact.standIns.push(entry);
    addWork((known ?? entry).work, work, sign);
  }
  if (sign < 0 || other.firstAt === undefined || other.lastAt === undefined) return;
  impact.firstAt = Math.min(impact.firstAt ?? other.firstAt, other.firstAt);
  impact.lastAt = Math.max(impact.lastAt ?? other.lastAt, other.lastAt);
  if (other.trace?.sampled || !impact.trace?.sampled) impact.trace = other.trace;
}

export function workOf({ startMs, endMs, usage, costUsd }: CallOutcome): Work {
  return {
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
}

export function totalWork(standIns: Impact['standIns']): Work {
  const total = noWork();
  for (const { work } of standIns) addWork(total, work, 1);
  return total;
}

export function addWork(work: Work, other: Work, sign: 1 | -1): void {
  for (const sum of Object.keys(work) as (keyof Work)[]) work[sum] += sign * other[sum];
}

export function noWork(): Work {
  return {
    calls: 0,
    ms: 0,
    callsWithTokens: 0,
    input: 0,
    output: 0,
    cacheRead: 0,
    cacheWrite: 0,
    callsWithCost: 0,
    costUsd: 0,
  };
}
