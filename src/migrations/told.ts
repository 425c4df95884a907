// A channel's outbox, and what the incidents' records said had been queued for it, become the log of what it was told.

import { digest } from '../common/digest.ts';
import type { ChannelLog, IncidentRecord, ToldGroup, ToldIncident, Waiting } from '../model/stored.ts';
import { endedIn, inheritHistory, marksOf, openIncidentOf } from './incidents.ts';
import { alertOf } from './messages.ts';
import { type OldRecords, readGroups, readOutbox, readRoster, readRoute, readSwitches } from './old-records.ts';
import type { Groups, OldRoute, Outbox, Queued, Roster } from './released.ts';

const NOTICE_QUIET_MS = 30 * 24 * 3_600_000;
const BAD_NEWS: readonly unknown[] = ['opened', 'worse', 'lasting'];

export function inheritLog(old: OldRecords, channel: string): ChannelLog | undefined {
  const outbox = readOutbox(old, channel);
  if (!outbox) return undefined;
  const { lost, sentAt, failures, retryAt, heldUntil } = outbox;
  const queued = [...outbox.queue, ...summariesIn(readGroups(old))];
  const log: ChannelLog = {
    updatedAt: 0,
    groups: {},
    questions: {},
    notices: {},
    queue: queued.flatMap(waitingOf),
    lost,
    sends: sentAt.map((at) => ({ at })),
    retry: failures > 0 ? { failures, at: Math.max(retryAt, heldUntil), isAsked: heldUntil > retryAt } : undefined,
  };
  for (const { service, environment, noticedAt } of readSwitches(old))
    if (noticedAt) log.notices[digest(service, environment)] = { at: noticedAt + NOTICE_QUIET_MS };

  const roster = readRoster(old);
  for (const route of Object.keys(roster.open).flatMap((id) => readRoute(old, id) ?? []))
    enterOpen(log, route, roster, outbox, old.audience);
  const owed = endedIn(outbox, old.audience).map(({ id }) => id);
  for (const incident of inheritHistory(old)?.incidents ?? []) {
    const state = owed.includes(incident.id) ? 'seen' : 'over';
    enter(log, incident, outbox, { state, marks: marksOf(incident.worstLevel), at: incident.ending?.at ?? 0 });
  }
  return log;
}

/** News that still waited is left out of the log, so that it is due. */
function enterOpen(log: ChannelLog, route: OldRoute, roster: Roster, outbox: Outbox, audience: string): void {
  const incident = openIncidentOf(route, audience);
  const own = route.trouble?.incident?.told;
  const rollUp = roster.rollUps[roster.open[route.subject?.id ?? '']?.voice ?? 'own'];
  if (!incident || !own || (rollUp && !rollUp.told)) return;
  const waiting = outbox.queue.flatMap(({ message }) =>
    'occasion' in message && message.snapshot.id === (rollUp ?? incident).id ? message.occasion : [],
  );
  const isUnopened = waiting.includes('opened');
  if (rollUp && isUnopened) return;

  const level = waiting.includes('better') ? incident.worstLevel : own.level;
  const heard = enter(log, incident, outbox, {
    state: rollUp ? 'counted' : own.spoke && !isUnopened ? 'seen' : 'singly',
    marks: waiting.some((occasion) => BAD_NEWS.includes(occasion)) ? [] : marksOf(level, own.lasting),
    at: own.at,
  });
  const { at, reminders } = rollUp?.told ?? own;
  heard.at = Math.max(heard.at, waiting.includes('reminder') ? 0 : at);
  heard.newsAt = heard.at;
  heard.reminders = Math.max(heard.reminders, reminders);
  heard.singles = [...new Set([...heard.singles, ...route.singles.map(({ session }) => session)])].slice(0, 3);
  heard.singlesAt = Math.max(heard.singlesAt, route.troubledAt);
}

function enter(
  log: ChannelLog,
  { id, subject, impact }: IncidentRecord,
  { threads }: Outbox,
  entry: Pick<ToldIncident, 'state' | 'marks' | 'at'>,
): ToldGroup {
  const key = digest(subject.route.provider, subject.environment);
  const heard = log.groups[key] ?? { at: 0, newsAt: 0, reminders: 0, incidents: [], singles: [], singlesAt: 0 };
  log.groups[key] = heard;
  heard.incidents.push({ id, subject, startedAt: impact.firstAt ?? entry.at, ...entry });
  const { opening, latest } = threads?.find((thread) => thread.id === id) ?? {};
  heard.opening ??= opening;
  heard.latest ??= latest && { messageId: latest.messageId, isSilent: false, gist: '', at: entry.at };
  return heard;
}

function waitingOf({ id, at, message }: Queued): Waiting[] {
  const alert = alertOf(message);
  if (!alert || message.type !== 'report' || !message.snapshot) return alert ? [{ id, at, alert }] : [];
  const { id: incidentId, subject, level } = message.snapshot;
  const marks = alert.kind === 'exhausted' ? marksOf(level) : [];
  const group = digest(subject.primary.provider, subject.environment);
  // Its lane is not known, so it gets one of its own.
  return [{ id, at, alert, about: { lane: id, group, incidentId, marks } }];
}

function summariesIn({ open }: Groups): Queued[] {
  return Object.entries(open).flatMap(([id, group]) => {
    const { subject, tally, about = subject, counts = tally, mixed = false, lastAt } = group;
    return about && counts ? { id, at: lastAt, message: { type: 'summary', summary: { about, mixed, counts } } } : [];
  });
}
