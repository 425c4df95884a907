import { modelLabel } from '../common/model-label.ts';
import { isoTime, withoutUndefined } from '../common/plain-data.ts';
import { routeLabel } from '../common/route-labels.ts';
import { sumOf } from '../incidents/counts.ts';
import { incidentOf, isStale, LEVELS, levelOf, marksOf, rankOf } from '../incidents/incident.ts';
import { openIn } from '../incidents/lifecycle.ts';
import { DAY, HOUR, KEPT_MS, MINUTE } from '../incidents/timings.ts';
import type { Incident } from '../model/incident.ts';
import type { IncidentStatus, RouteStatus, Status } from '../model/status.ts';
import type { Delivery, IncidentRecord, JournalRecord, RouteRecord, Subject } from '../model/stored.ts';
import { link, timeLabel } from '../notify/wording/labels.ts';
import { stateOf, summaryOf } from '../notify/wording/summary.ts';

export const MAX_INCIDENTS = 200;
export const MAX_DECISIONS = 50;
export const MAX_WARNINGS = 20;

const ENDINGS: Record<NonNullable<IncidentRecord['ending']>['how'], string> = {
  mended: 'the primary answers again',
  idle: 'no request came for a day',
  adopted: 'the new route is now taken for the primary',
  lost: 'its record was lost',
};

/** What one process, or one set of replicas, has stored. */
export interface Records {
  readonly routes: readonly Readonly<RouteRecord>[];
  readonly incidents: readonly IncidentRecord[];
  readonly journal: JournalRecord;
  told(channel: string): Delivery | undefined;
}

export function emptyJournal(): JournalRecord {
  return { decisions: [], warnings: [], destinations: [] };
}

/** What several processes have seen of one route is added up. The result shares no object with the records. */
export function statusOf(sources: readonly Records[], now: number): Status {
  const routes = sources.flatMap(({ routes }) =>
    routes.flatMap((one) => (one.subject ? { ...one, subject: one.subject } : [])),
  );
  const incidents = sources
    .flatMap(({ incidents, journal }) => incidents.map((record) => ({ record, jaegerUrl: journal.jaegerUrl })))
    .filter(({ record }) => now - (record.ending?.at ?? now) < KEPT_MS)
    .sort((a, b) => severity(b.record) - severity(a.record) || lastAt(b.record) - lastAt(a.record));
  const lastWeek = incidents.filter(({ record }) => !record.ending || now - lastAt(record) < 7 * DAY);
  const decisions = newest(sources.flatMap(({ journal }) => journal.decisions)).slice(0, MAX_DECISIONS);
  const warnings = groupsOf(newest(sources.flatMap(({ journal }) => journal.warnings)), ({ text }) => text);
  return {
    time: isoTime(now),
    routes: groupsOf(routes, ({ subject }) => nameOf(subject))
      .sort(([a], [b]) => (nameOf(a.subject) < nameOf(b.subject) ? -1 : 1))
      .map((group) => routeStatus(group, now))
      .sort((a, b) => urgency(b) - urgency(a)),
    incidents: incidents.slice(0, MAX_INCIDENTS).map(({ record, jaegerUrl }) => incidentStatus(record, jaegerUrl, now)),
    decisions: decisions.map(({ at, ...rest }) => ({ time: isoTime(at), ...structuredClone(rest) })),
    destinations: destinationsOf(sources),
    warnings: warnings.slice(0, MAX_WARNINGS).map(([{ at, text }]) => `${timeLabel(at, now)}: ${text}`),
    lastWeek: totalsOf(lastWeek.map(({ record }) => incidentOf(record))),
  };
}

export function hasJustFailed({ lastFailure, lastAnswerAt = '' }: RouteStatus): boolean {
  return lastFailure !== undefined && lastFailure.time > lastAnswerAt;
}

type Group<T> = [T, ...T[]];

function routeStatus(records: Group<RouteRecord & { subject: Subject }>, now: number): RouteStatus {
  const open = records.flatMap((record) => openIn(record) ?? []);
  const { service, environment, route } = records[0].subject;
  const hourOf = ({ at }: { at: number }): number => at - (at % HOUR);
  const hours = records.flatMap(({ hours }) => hours).filter((slot) => hourOf(slot) > now - DAY);
  const answeredAt = Math.max(...records.map(({ answeredAt }) => answeredAt));
  const [failure] = newest(records.flatMap(({ lastFailure }) => lastFailure ?? []));
  const primaries = records.flatMap(({ standsInFor }) => standsInFor);
  return withoutUndefined({
    service,
    environment,
    route: { ...route },
    level: open.length > 0 ? levelOf(open.flatMap(marksOf)) : undefined,
    lastHour: sumOf(records.flatMap(({ minutes }) => minutes).filter(({ at }) => now - at < HOUR + 5 * MINUTE)),
    hours: groupsOf(newest(hours).reverse(), hourOf).map((slots) => ({
      time: isoTime(hourOf(slots[0])),
      ...sumOf(slots),
    })),
    lastAnswerAt: answeredAt > 0 ? isoTime(answeredAt) : undefined,
    lastFailure: failure && { time: isoTime(failure.at), reason: failure.reason },
    standsInFor: groupsOf(primaries, (one) => `${one.provider}/${modelLabel(one)}`).map(([one]) => ({ ...one })),
  });
}

function incidentStatus(record: IncidentRecord, jaegerUrl: string | undefined, now: number): IncidentStatus {
  const { ending, worstLevel, calledAt, impact } = record;
  const present = isStale(record, now) ? `no request has come since ${timeLabel(calledAt, now)}` : summaryOf(record);
  return {
    ...incidentOf(record),
    summary: ending ? `was ${stateOf(record, worstLevel)}: ${ENDINGS[ending.how]}` : `${stateOf(record)}: ${present}`,
    ...(impact.trace && { trace: link(impact.trace, jaegerUrl) }),
  };
}

function destinationsOf(sources: readonly Records[]): Status['destinations'] {
  const all = sources.flatMap(({ journal, told }) =>
    journal.destinations.map((one) => ({ ...one, ...(one.channel !== undefined && told(one.channel)) })),
  );
  return groupsOf(all, ({ name, channel = name }) => channel).map((group) => {
    const sentAt = Math.max(...group.map(({ deliveredAt = 0 }) => deliveredAt));
    const problem = group.find((one) => one.problem)?.problem;
    return withoutUndefined({ name: group[0].name, lastSentAt: sentAt > 0 ? isoTime(sentAt) : undefined, problem });
  });
}

function totalsOf(incidents: readonly Incident[]): Status['lastWeek'] {
  const sum = (part: (incident: Incident) => number | undefined): number =>
    Number(incidents.reduce((total, incident) => total + (part(incident) ?? 0), 0).toPrecision(12));
  const fallbackUsd = sum(({ cost }) => cost?.fallbackUsd);
  const isComparable = incidents.every(({ cost }) => !cost || cost.primaryUsd !== undefined);
  return {
    incidents: incidents.length,
    fallbackCalls: sum(({ fallbackCalls }) => fallbackCalls),
    pricedCalls: sum(({ cost, fallbackCalls }) => cost && fallbackCalls),
    ...(fallbackUsd > 0 && {
      cost: { fallbackUsd, ...(isComparable && { primaryUsd: sum(({ cost }) => cost?.primaryUsd) }) },
    }),
  };
}

function nameOf({ service, environment = '', route }: Subject): string {
  return [service, environment, routeLabel(route), route.address].join('\n');
}

function urgency(route: RouteStatus): number {
  return route.level ? 2 + LEVELS.indexOf(route.level) : Number(hasJustFailed(route));
}

function severity(incident: IncidentRecord): number {
  return incident.ending ? -1 : rankOf(incident);
}

function lastAt({ impact, calledAt }: IncidentRecord): number {
  return impact.lastAt ?? calledAt;
}

/** Of those with one time, the last comes first. */
function newest<T extends { readonly at: number }>(entries: readonly T[]): T[] {
  return entries.toSorted((a, b) => a.at - b.at).reverse();
}

/** `Map.groupBy`, which Node 20 lacks. */
function groupsOf<T>(items: readonly T[], keyOf: (item: T) => unknown): Group<T>[] {
  const groups = new Map<unknown, Group<T>>();
  for (const item of items) if (!groups.get(keyOf(item))?.push(item)) groups.set(keyOf(item), [item]);
  return [...groups.values()];
}
