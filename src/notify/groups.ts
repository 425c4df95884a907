import { digest } from '../common/digest.ts';
import { noImpact } from '../incidents/impact.ts';
import { isOnlyMoves, isStale, levelOf, marksOf, rankOf } from '../incidents/incident.ts';
import { DAY, IDLE_MS } from '../incidents/timings.ts';
import type { ChannelLog, IncidentRecord, Mark, Subject, ToldGroup, ToldIncident } from '../model/stored.ts';
import type { Present, Standing, Told } from './due.ts';

/** The most incidents in one message. */
const MAX_SHOWN = 20;

/** The incidents of one provider in one environment, as far as one channel has to hear of them. */
export interface Group {
  readonly key: string;
  /** Worst first. Those that their sessions' own messages speak for are left out. */
  readonly open: readonly IncidentRecord[];
  /** Those that have ended since the channel last heard. */
  readonly ended: readonly IncidentRecord[];
  /** What a message would have. Each ending that the channel is owed comes in time, so endings get half the room. */
  readonly shown: readonly IncidentRecord[];
  readonly present: Present;
  readonly told: Told;
}

export function groupKeyOf({ route, environment }: Subject): string {
  return digest(route.provider, environment);
}

export function toldOf(log: Readonly<ChannelLog>, key: string): ToldGroup {
  return log.groups[key] ?? { at: 0, newsAt: 0, reminders: 0, incidents: [], singles: [], singlesAt: 0 };
}

/** Sorts the incidents of the last day into groups, each beside what `log` says that its channel was told. */
export function groupsOf(log: Readonly<ChannelLog>, incidents: readonly IncidentRecord[], now: number): Group[] {
  const byGroup = new Map<string, IncidentRecord[]>(Object.keys(log.groups).map((key) => [key, []]));
  const keys = new Map<string, string>();
  for (const incident of incidents) {
    const { route, environment } = incident.subject;
    const name = `${route.provider}\n${environment}`;
    const key = keys.get(name) ?? groupKeyOf(incident.subject);
    keys.set(name, key);
    const members = byGroup.get(key) ?? [];
    members.push(incident);
    byGroup.set(key, members);
  }
  return [...byGroup].map(([key, members]) => groupOf(key, members, log, now));
}

function groupOf(key: string, members: readonly IncidentRecord[], log: Readonly<ChannelLog>, now: number): Group {
  const heard = toldOf(log, key);
  const entries = new Map(heard.incidents.map((entry) => [entry.id, entry]));
  const ids = new Set(members.map(({ id }) => id));
  const lost = heard.incidents
    .filter(({ id, state }) => state !== 'over' && !ids.has(id))
    .map((one) => lostOf(one, now));
  const waiting = new Set(log.queue.map(({ about }) => about?.incidentId));
  const isPending = ({ id, ending }: IncidentRecord): boolean =>
    !!ending && !waiting.has(id) && (entries.has(id) ? entries.get(id)?.state !== 'over' : now - ending.at <= DAY);
  const pending = [...members, ...lost].filter(isPending);
  // The end of a route's earlier incident must not be the last word on it, so it is told with the one that is open.
  const reopened = new Set(pending.map(({ subject }) => subject.id));
  const isSpokenFor = (incident: IncidentRecord): boolean => {
    const entry = entries.get(incident.id);
    const isSingly = entry ? entry.state === 'singly' : waiting.has(incident.id);
    const isEnough = !!incident.away && isSingly && isCovered(incident, entry) && !reopened.has(incident.subject.id);
    return isEnough || entry?.state === 'over';
  };
  const untold = [...members.filter((incident) => !incident.ending && !isSpokenFor(incident)), ...pending];
  const open = untold
    .filter(({ ending }) => !ending)
    .sort((a, b) => rankOf(b) - rankOf(a) || b.impact.sessions - a.impact.sessions);
  const isOwed = ({ id }: IncidentRecord): boolean => (entries.get(id)?.state ?? 'counted') !== 'counted';
  const ended = untold
    .filter(({ ending }) => ending)
    .sort((a, b) => Number(isOwed(b)) - Number(isOwed(a)) || b.impact.sessions - a.impact.sessions);
  const room = MAX_SHOWN - Math.min(ended.filter(isOwed).length, MAX_SHOWN / 2);
  const known = untold.flatMap(({ id }) => entries.get(id) ?? []);
  const isLoud = (incident: IncidentRecord): boolean =>
    marksOf(incident).length > 0 && !isOnlyMoves(incident) && !isStale(incident, now);
  const loud = open.filter(isLoud);
  // A group that has spoken only through its sessions has yet to speak for itself, unless it has good news.
  const standing = standingOf(open.map(marksOf));
  const before = standingOf(known.map(({ marks }) => marks));
  const isFirstWord = open.length > 0 && known.every(({ state }) => state === 'singly') && standing.down >= before.down;
  return {
    key,
    open,
    ended,
    shown: [...open.slice(0, room), ...ended].slice(0, MAX_SHOWN),
    present: {
      ...standing,
      hasEndings: ended.some(isOwed) || (open.length === 0 && ended.length > 0),
      reminders:
        loud.length === 0
          ? 'muted'
          : loud.some(({ mendedAt, marks }) => !mendedAt && Object.values(marks).some(({ clearedAt }) => !clearedAt))
            ? 'loud'
            : 'none',
    },
    told: {
      ...before,
      open: isFirstWord ? 0 : before.open,
      at: heard.at,
      newsAt: heard.newsAt,
      reminders: heard.reminders,
    },
  };
}

/** A session's own message says that it is on a fallback, however many requests are. It says no more than it has marks for. */
function isCovered(incident: IncidentRecord, entry: ToldIncident | undefined): boolean {
  const told = entry?.marks ?? [];
  const isNoWorse = marksOf(incident).every((mark) => mark === 'fallback' || told.includes(mark));
  return isNoWorse && (!told.includes('down') || !!incident.marks.down);
}

function standingOf(members: readonly (readonly Mark[])[]): Standing {
  const count = (level: Mark): number => members.filter((marks) => marks.includes(level)).length;
  const flags = [...new Set(members.flat())].filter((mark) => mark !== 'down' && mark !== 'fallback');
  return { open: members.length, bad: count('fallback'), down: count('down'), flags };
}

/** Its record had to make room, or its store has lost it. The channel must still see it end. */
function lostOf({ id, subject, startedAt, at, marks }: ToldIncident, now: number): IncidentRecord {
  const impact = { ...noImpact(), firstAt: startedAt, lastAt: at };
  const rest = { kinds: [], causes: {}, wasLoud: false, window: {}, isStalled: false, calledAt: at };
  return { id, subject, impact, marks: {}, worstLevel: levelOf(marks), ...rest, ending: { how: 'lost', at: now } };
}

export function entryOf(incident: IncidentRecord, state: ToldIncident['state'], now: number): ToldIncident {
  const { id, subject, impact } = incident;
  return { id, subject, startedAt: impact.firstAt ?? now, at: now, marks: marksOf(incident), state };
}

/** What the channel knows of each incident once it has had the group's message, or with `isShown` false has been spared it. */
export function entriesAfter(
  { open, ended, shown }: Group,
  heard: ToldGroup,
  isShown: boolean,
  now: number,
): ToldIncident[] {
  const known = new Map(heard.incidents.map((entry) => [entry.id, entry]));
  return [...open, ...ended].flatMap((incident) => {
    const wasSeen = (known.get(incident.id)?.state ?? 'counted') !== 'counted';
    const isIn = shown.includes(incident);
    if (incident.ending) return isIn || !wasSeen ? entryOf(incident, 'over', now) : [];
    return entryOf(incident, wasSeen || (isIn && isShown) ? 'seen' : 'counted', now);
  });
}

/** Puts `entries` in the place of earlier ones, and lets go of incidents that are too long over to come up again. */
export function enter(heard: ToldGroup, entries: readonly ToldIncident[], now: number): void {
  const ids = new Set(entries.map(({ id }) => id));
  const kept = heard.incidents.filter(({ id, state, at }) => !ids.has(id) && (state !== 'over' || now - at < IDLE_MS));
  heard.incidents = [...kept, ...entries];
}
