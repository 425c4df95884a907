import type { TraceRef } from '../incidents/subject.ts';
import type { Report } from './report.ts';
import { moveLabel } from './wording/labels.ts';

const MAX_SAMPLES = 3;
const MAX_MOVES = 5;

/** The reports of one group that wait for its next summary. Its size does not grow with their number. */
export interface Counts {
  since: number;
  reports: number;
  /** Only summaries from Redis format 1 hold any. */
  readonly reminders?: number;
  /** Distinct sessions. */
  sessions: number;
  /** Questions whose send failed after the ack window. */
  late: number;
  /** Reports by reason, of which there is a fixed set. */
  reasons: Record<string, number>;
  lastedMs?: [shortest: number, longest: number];
  traces: TraceRef[];
  /** A few of the services and routes, for a group that takes any. */
  moves: string[];
}

export function emptyCounts(since: number): Counts {
  return { since, reports: 0, sessions: 0, late: 0, reasons: {}, traces: [], moves: [] };
}

export function countsOf(report: Report, since: number, withMove: boolean): Counts {
  const { countedAt, lateFailure, reason, lastedMs, trace, service, environment, from, to } = report;
  return {
    since,
    reports: 1,
    sessions: countedAt === undefined || countedAt < since ? 1 : 0,
    late: lateFailure ? 1 : 0,
    reasons: reason ? { [reason]: 1 } : {},
    lastedMs: lastedMs === undefined ? undefined : [lastedMs, lastedMs],
    traces: trace ? [trace] : [],
    moves: withMove ? [moveLabel({ service, environment, from, to })] : [],
  };
}

export function addCounts(counts: Counts, more: Counts): void {
  addSums(counts, more, 1);
  const lasted = [...(counts.lastedMs ?? []), ...(more.lastedMs ?? [])];
  if (lasted.length > 0) counts.lastedMs = [Math.min(...lasted), Math.max(...lasted)];
  const unseen = more.traces.filter(({ traceId }) => !counts.traces.some((trace) => trace.traceId === traceId));
  // Only a sampled trace can be opened.
  const traces = [...counts.traces, ...unseen].sort((a, b) => Number(b.sampled) - Number(a.sampled));
  counts.traces = traces.slice(0, MAX_SAMPLES);
  counts.moves = [...new Set([...counts.moves, ...more.moves])].slice(0, MAX_MOVES);
}

export function subtractCounts(counts: Counts, part: Counts): void {
  addSums(counts, part, -1);
}

function addSums(counts: Counts, other: Counts, sign: 1 | -1): void {
  for (const count of ['reports', 'sessions', 'late'] as const) {
    counts[count] = Math.max(0, counts[count] + sign * other[count]);
  }
  for (const [reason, count] of Object.entries(other.reasons)) {
    const total = (counts.reasons[reason] ?? 0) + sign * count;
    if (total > 0) counts.reasons[reason] = total;
    else delete counts.reasons[reason];
  }
}
