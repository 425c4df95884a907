import type { FailureReason, FindingKind } from '../model/finding.ts';
import type { Incident } from '../model/incident.ts';
import type { IncidentEnding } from './assess.ts';
import { entriesOf, type Reasons, reasonsOf, type StandInWork, totalWork } from './impact.ts';
import type { Level } from './levels.ts';
import { kindToTell, lastingIn } from './occasions.ts';
import { costOf } from './prices.ts';
import { failedShare, missedShare } from './recent-calls.ts';
import type { RouteRecord } from './route-record.ts';
import type { Subject, TraceRef } from './subject.ts';

/** An incident at one moment, with all that a message about it needs. It is plain data, and can wait in an outbox. */
export interface Snapshot {
  readonly id: string;
  /** Of two snapshots of one incident, the one with the higher number is not the older. */
  readonly serial: number;
  readonly subject: Subject;
  readonly level: Level;
  readonly worstLevel: Level;
  /** Set once it is resolved. */
  readonly ending?: IncidentEnding;
  readonly kind: FindingKind;
  readonly firstMs: number;
  readonly lastMs: number;
  readonly sessions: number;
  readonly reasons: Reasons;
  /** A present cause that will not heal. */
  readonly lasting?: FailureReason;
  readonly standIns: readonly StandInWork[];
  /** The share of the route's recent work that it did not do. */
  readonly share: number;
  /** No call to the route has failed lately, as when sessions stay on their fallback without trying it again. */
  readonly avoided?: boolean;
  /** The mean time of the route's own answers. */
  readonly usualMs?: number;
  readonly trace?: TraceRef;
}

/** `undefined` if the record has no incident. */
export function snapshotOf(
  { subject, trouble, recent, usual }: Readonly<RouteRecord>,
  alertOn: ReadonlySet<FindingKind>,
  ending?: IncidentEnding,
): Snapshot | undefined {
  if (!subject || !trouble?.incident) return undefined;
  const { firstMs, lastMs, impact, trace } = trouble;
  const { id, serial, level, worstLevel } = trouble.incident;
  const [reasons, lasting] = [reasonsOf(impact), lastingIn(trouble)];
  return {
    id,
    serial,
    subject,
    level,
    worstLevel,
    ending,
    kind: ending ? 'recovery' : kindToTell(level, trouble, alertOn),
    firstMs,
    lastMs,
    sessions: impact.sessions,
    reasons,
    lasting: entriesOf(reasons).findLast(([reason]) => lasting.includes(reason))?.[0],
    standIns: impact.standIns.map((standIn) => ({ ...standIn, work: { ...standIn.work } })),
    share: missedShare(recent) || failedShare(recent),
    avoided: failedShare(recent) === 0,
    usualMs: usual.calls > 0 ? usual.ms / usual.calls : undefined,
    trace,
  };
}

/** The incident as channels, webhooks and `scan` show it. What is not known is left out. */
export function incidentOf(snapshot: Snapshot): Incident {
  const { id, subject, level, worstLevel, ending, firstMs, lastMs, sessions, reasons, standIns } = snapshot;
  const { calls, callsWithTokens, input, output } = totalWork(standIns);
  const cost = costOf(subject.primary, standIns, firstMs);
  return {
    id,
    status: ending ? 'resolved' : 'open',
    level,
    worstLevel,
    service: subject.service,
    ...(subject.environment !== undefined && { environment: subject.environment }),
    primary: { ...subject.primary },
    fallbacks: standIns.flatMap(({ route }) => (route ? { ...route } : [])),
    startedAt: new Date(firstMs).toISOString(),
    ...(ending && { endedAt: new Date(lastMs).toISOString() }),
    sessions,
    failedCalls: failedCallsIn(reasons),
    fallbackCalls: calls,
    reasons: { ...reasons },
    ...(callsWithTokens > 0 && { tokens: { input, output } }),
    ...(cost && { cost }),
  };
}

export function failedCallsIn(reasons: Reasons): number {
  return Object.values(reasons).reduce((sum, count) => sum + count, 0);
}
