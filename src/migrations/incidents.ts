import { digest } from '../common/digest.ts';
import type { FailureReason } from '../model/finding.ts';
import type { History, IncidentRecord, LastingReason, Mark, RouteIndex, RouteRecord } from '../model/stored.ts';
import { type OldRecords, readOutbox, readRoster, readRoute, readSwitches } from './old-records.ts';
import type { Level, OldRoute, Outbox, Snapshot } from './released.ts';

const MARKS: Record<Level, readonly Mark[]> = {
  degraded: [],
  fallback: ['fallback'],
  down: ['down', 'fallback', 'failing'],
};
const ROUTINE_AFTER_ALERTS = 3;

export function marksOf(level: Level, reasons: readonly FailureReason[] = []): Mark[] {
  return [...reasons.filter(isLasting), ...MARKS[level]];
}

export function inheritIndex(old: OldRecords): RouteIndex | undefined {
  const ids = Object.keys(readRoster(old).open).map((id) => old.audience + id);
  return ids.length > 0 ? { ids } : undefined;
}

/** An incident that had ended was kept only in the messages that still had to tell of it. */
export function inheritHistory(old: OldRecords): History | undefined {
  const ended = old.channels.flatMap((channel) => endedIn(readOutbox(old, channel), old.audience));
  const incidents = new Map(ended.map((incident) => [incident.id, incident]));
  return incidents.size > 0 ? { incidents: [...incidents.values()] } : undefined;
}

export function endedIn(outbox: Outbox | undefined, audience: string): IncidentRecord[] {
  return (outbox?.queue ?? []).flatMap(({ at, message }) => {
    const snapshot = message.type === 'incident' || message.type === 'report' ? message.snapshot : undefined;
    if (!snapshot?.ending) return [];
    const ending = { how: snapshot.ending === 'idle' ? 'idle' : 'mended', at } as const;
    return { ...incidentOf(snapshot, audience), ending };
  });
}

export function inheritRoute(old: OldRecords, key: string): Partial<RouteRecord> | undefined {
  const id = key.slice(old.audience.length);
  const route = readRoute(old, id);
  const routine = readSwitches(old).flatMap(({ service, environment, alerts, routes }) => {
    const own = routes.find(({ key, left }) => left > 0 && digest(service, environment, key) === id);
    return own && alerts >= ROUTINE_AFTER_ALERTS ? routes.filter((one) => one !== own).map(({ key }) => key) : [];
  });
  if (!route) return routine.length > 0 ? { routine } : undefined;

  const { answeredMs, servedMs, usual, calledAt, troubledAt, singles, crowded, trouble } = route;
  const incident = openIncidentOf(route, old.audience);
  const isDown = trouble?.incident?.level === 'down';
  const fate = isDown ? 'unanswered' : Object.keys(trouble?.impact.blamed ?? {}).length > 0 ? 'stoodIn' : 'moved';
  const lastMs = trouble?.lastMs ?? 0;
  const askedInTroubleAt = trouble?.answered ? Math.max(answeredMs, lastMs) : Math.min(answeredMs, lastMs - 1);
  return {
    subject: incident?.subject,
    updatedAt: calledAt,
    window: route.recent.toReversed().map(([at, answered, missed, failed]) => ({
      at,
      answered,
      ...(incident && { [fate]: isDown ? Math.max(missed, failed) : missed }),
    })),
    calledAt,
    askedAt: incident ? askedInTroubleAt : answeredMs,
    answeredAt: answeredMs,
    servedAt: servedMs,
    // It stays down until something answers.
    exhaustedAt: isDown ? Math.max(0, ...route.failedMs, ...route.exhaustedMs) : 0,
    usual: { answers: usual.calls, ms: usual.ms, served: usual.calls, servedMark: 0 },
    routine,
    troubled: { sessions: singles.map(({ session }) => session), isCrowded: crowded, at: troubledAt },
    incident,
  };
}

export function openIncidentOf(route: OldRoute, audience: string): IncidentRecord | undefined {
  const { subject, trouble, singles, crowded, calledAt } = route;
  if (!subject || !trouble?.incident) return undefined;
  const { impact, incident, reasonMs, moves } = trouble;
  const reasons = { ...impact.failures };
  for (const [reason, count] of entriesOf(impact.blamed)) reasons[reason] = Math.max(reasons[reason] ?? 0, count);
  const record = incidentOf({ ...trouble, ...impact, ...incident, subject, reasons }, audience);
  const lasting = (incident.told?.lasting ?? []).filter(isLasting);
  record.impact.unanswered = route.exhaustedMs.length;
  return {
    ...record,
    marks: Object.fromEntries(marksOf(incident.level, lasting).map((mark) => [mark, {}])),
    kinds: route.exhaustedMs.length > 0 ? [...moves, 'exhausted'] : [...moves],
    causes: Object.fromEntries(lasting.map((reason) => [reason, { at: reasonMs?.[reason] ?? trouble.lastMs }])),
    away: crowded
      ? undefined
      : singles.filter(({ state }) => state === 'moved' || state === 'stuck').map(({ session }) => session),
    calledAt,
  };
}

/** The failures of the route and of its stand-ins were counted together, so they all become the route's. */
function incidentOf(snapshot: Snapshot, audience: string): IncidentRecord {
  const { id, subject, worstLevel, firstMs, lastMs, sessions, reasons, standIns, trace } = snapshot;
  const { service, environment, primary } = subject;
  const failures = entriesOf(reasons).map(([reason, calls]) => ({ route: primary, reason, calls }));
  return {
    id,
    subject: { id: audience + subject.id, service, environment, route: primary },
    impact: {
      sessions,
      unanswered: 0,
      late: 0,
      failures,
      standIns: standIns.map(({ key, route = { provider: 'other', model: 'other' }, work }) => ({ key, route, work })),
      firstAt: Math.floor(firstMs),
      lastAt: Math.floor(lastMs),
      trace,
    },
    marks: {},
    worstLevel,
    kinds: [failures.length > 0 ? 'failover' : 'switch'],
    causes: {},
    // Its good news had to hold for two minutes whatever its level, which is the hold of one that has had a sound.
    wasLoud: true,
    window: {},
    isStalled: false,
    calledAt: lastMs,
  };
}

function isLasting(reason: FailureReason): reason is LastingReason {
  return reason === 'auth' || reason === 'billing' || reason === 'not_found';
}

function entriesOf(reasons: Snapshot['reasons']): [FailureReason, number][] {
  return Object.entries(reasons) as [FailureReason, number][];
}
