import { digest } from '../common/digest.ts';
import { noImpact } from '../incidents/impact.ts';
import { isOnlyMoves, isStale, LEVELS, levelOf, marksOf, rankOf } from '../incidents/incident.ts';
import { DAY } from '../incidents/timings.ts';
import type { ChannelLog, IncidentRecord, Mark, Subject, ToldIncident } from '../model/stored.ts';
import type { Present, Standing, Told } from './due.ts';
import { toldOf, wasShown } from './told.ts';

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
  /** What the log has of each, by id. */
  readonly entries: ReadonlyMap<string, ToldIncident>;
  readonly present: Present;
  readonly told: Told;
}

export function groupKeyOf({ route, environment }: Subject): string {
  return digest(route.provider, environment);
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
  const { incidents, at, newsAt, reminders } = toldOf(log, key);
  const entries = new Map(incidents.map((entry) => [entry.id, entry]));
  const waiting = new Set(log.queue.map(({ about }) => about?.incidentId));
  const isOwed = ({ id }: IncidentRecord): boolean => wasShown(entries.get(id));
  const bySize = (a: IncidentRecord, b: IncidentRecord): number => b.impact.sessions - a.impact.sessions;

  const ids = new Set(members.map(({ id }) => id));
  const lost = incidents.filter(({ id, state }) => state !== 'over' && !ids.has(id)).map((one) => lostOf(one, now));
  const ended = [...members, ...lost]
    .filter(
      ({ id, ending }) => ending && (entries.has(id) ? entries.get(id)?.state !== 'over' : now - ending.at <= DAY),
    )
    .filter(({ id }) => !waiting.has(id))
    .sort((a, b) => Number(isOwed(b)) - Number(isOwed(a)) || bySize(a, b));
  // The end of a route's earlier incident must not be the last word on it, so it is told with the one that is open.
  const reopened = new Set(ended.map(({ subject }) => subject.id));
  const open = members
    .filter((one) => !one.ending && (reopened.has(one.subject.id) || !isToldSingly(one, entries.get(one.id), waiting)))
    .sort((a, b) => urgencyOf(b, entries, now) - urgencyOf(a, entries, now) || rankOf(b) - rankOf(a) || bySize(a, b));

  // An incident that no request has shown for an hour counts on neither side, so that it cannot hide a fresh one.
  const fresh = (one: IncidentRecord, marks: readonly Mark[] = marksOf(one)): readonly Mark[] =>
    isStale(one, now) ? [] : marks;
  const known = [...open, ...ended].filter(({ id }) => (entries.get(id)?.state ?? 'over') !== 'over');
  const present = standingOf(open.map((one) => fresh(one)));
  const told = standingOf(known.map((one) => fresh(one, entries.get(one.id)?.marks)));
  // A group that has spoken only through its sessions has yet to speak for itself, unless it has good news.
  const isFirstWord =
    open.length > 0 && present.down >= told.down && known.every(({ id }) => entries.get(id)?.state === 'singly');
  const room = MAX_SHOWN - Math.min(ended.filter(isOwed).length, MAX_SHOWN / 2);
  return {
    key,
    open,
    ended,
    shown: [...open.slice(0, room), ...ended].slice(0, MAX_SHOWN),
    entries,
    present: {
      ...present,
      hasEndings: ended.some(isOwed) || (open.length === 0 && ended.length > 0),
      reminders: remindersOf(
        open.filter((one) => fresh(one).length > 0 && !isOnlyMoves(one)),
        at,
      ),
    },
    told: { ...told, open: isFirstWord ? 0 : told.open, at, newsAt, reminders },
  };
}

/** A message leads with the worst level that holds now, and within that with what the channel has not heard. */
function urgencyOf(incident: IncidentRecord, entries: Group['entries'], now: number): number {
  if (isStale(incident, now)) return -1;
  const holding = marksOf(incident).filter((mark) => !incident.marks[mark]?.clearedAt);
  const told = entries.get(incident.id)?.marks ?? [];
  return 2 * LEVELS.indexOf(levelOf(holding)) + Number(holding.some((mark) => !told.includes(mark)));
}

/** With no request since the last message, a reminder would have nothing to add. */
function remindersOf(loud: readonly IncidentRecord[], heardAt: number): Present['reminders'] {
  const goesOn = ({ mendedAt, calledAt, marks }: IncidentRecord): boolean =>
    !mendedAt && calledAt > heardAt && Object.values(marks).some(({ clearedAt }) => !clearedAt);
  if (loud.length === 0) return 'muted';
  return loud.some(goesOn) ? 'loud' : 'none';
}

/** A session's own message says that it is on a fallback, however many requests are. It says no more than it has marks for. */
function isToldSingly(
  incident: IncidentRecord,
  entry: ToldIncident | undefined,
  waiting: ReadonlySet<unknown>,
): boolean {
  if (!incident.away || !(entry ? entry.state === 'singly' : waiting.has(incident.id))) return false;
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
