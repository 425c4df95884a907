import { isoTime, withoutUndefined } from '../common/plain-data.ts';
import type { FailureReason, Route } from '../model/finding.ts';
import type { Incident } from '../model/incident.ts';
import type { IncidentRecord, Mark } from '../model/stored.ts';
import { totalWork } from './impact.ts';
import { costOf } from './prices.ts';
import { HISTORY_MS } from './timings.ts';

export type Level = Incident['level'];

/** From the best to the worst. */
export const LEVELS: readonly Level[] = ['degraded', 'fallback', 'down'];

export function marksOf({ marks }: Readonly<IncidentRecord>): Mark[] {
  return Object.keys(marks) as Mark[];
}

export function levelOf(marks: readonly Mark[]): Level {
  return LEVELS.findLast((level) => marks.some((mark) => mark === level)) ?? 'degraded';
}

/** The higher, the worse. */
export function rankOf(incident: Readonly<IncidentRecord>): number {
  const marks = marksOf(incident);
  return 10 * LEVELS.indexOf(levelOf(marks)) + marks.length;
}

/** No request has shown for an hour how things are. */
export function isStale({ calledAt }: Readonly<IncidentRecord>, now: number): boolean {
  return now - calledAt > HISTORY_MS;
}

/** Nothing has failed in it. */
export function isOnlyMoves({ kinds, impact }: Readonly<IncidentRecord>): boolean {
  const hasFailed = impact.failures.length + impact.unanswered + impact.late > 0;
  return !hasFailed && kinds.length === 1 && kinds[0] === 'switch';
}

/** The incident as channels, Alertmanager, `scan` and the status show it. What is not known is left out. */
export function incidentOf(record: Readonly<IncidentRecord>): Incident {
  const { id, subject, impact, worstLevel, ending, calledAt } = record;
  const { sessions, unanswered, standIns, firstAt = calledAt, lastAt = firstAt } = impact;
  const { calls, callsWithTokens, input, output } = totalWork(standIns);
  const failures = impact.failures.toSorted((a, b) => b.calls - a.calls);
  const reasons: Partial<Record<FailureReason, number>> = {};
  for (const { reason, calls } of failures) reasons[reason] = (reasons[reason] ?? 0) + calls;
  const fallbacks = new Map<string, Route>(standIns.map(({ key, route }) => [key, route]));
  for (const { standIn, route } of failures) if (standIn && !fallbacks.has(standIn)) fallbacks.set(standIn, route);
  return withoutUndefined({
    id,
    status: ending ? 'resolved' : 'open',
    level: levelOf(marksOf(record)),
    worstLevel,
    service: subject.service,
    environment: subject.environment,
    primary: { ...subject.route },
    fallbacks: [...fallbacks.values()].map((route) => ({ ...route })),
    startedAt: isoTime(firstAt),
    endedAt: ending && isoTime(lastAt),
    sessions,
    unanswered,
    failedCalls: failures.reduce((sum, failure) => sum + failure.calls, 0),
    fallbackCalls: calls,
    reasons,
    failures: failures.map(({ route, reason, calls }) => ({ route: { ...route }, reason, calls })),
    tokens: callsWithTokens > 0 ? { input, output } : undefined,
    cost: costOf(subject.route, standIns, firstAt),
  } as const);
}
