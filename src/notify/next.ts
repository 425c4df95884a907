import { digest } from '../common/digest.ts';
import { incidentOf, isStale, marksOf } from '../incidents/incident.ts';
import { GAP_MS, HISTORY_MS, MINUTE } from '../incidents/timings.ts';
import type { Alert, ChatResult, MessageId } from '../model/channel.ts';
import type { AlertSettings } from '../model/settings.ts';
import type { ChannelLog, IncidentRecord, ToldQuestions, Waiting } from '../model/stored.ts';
import type { Position } from './attempt.ts';
import { due, type Occasion } from './due.ts';
import { enter, entriesAfter, entryOf, type Group, groupsOf, toldOf } from './groups.ts';
import { questionsAlert } from './wording/findings.ts';
import { groupAlert, kindsOf } from './wording/incidents.ts';
import { duration, fields } from './wording/labels.ts';

/** The present, as far as a message may be worded from it. */
export interface Scene extends Pick<AlertSettings, 'alertOn' | 'jaegerUrl'> {
  readonly incidents: readonly IncidentRecord[];
  readonly now: number;
}

/** One thing that a channel is due to hear. */
export interface Message extends Position {
  /** `undefined` for a kind that is not wanted, which only has to be noted. */
  readonly alert: Alert | undefined;
  /** The routes whose records it rests on. */
  readonly routes: readonly string[];
  /** Enters it in the log, once the channel has taken it or refused it for good. */
  note(log: ChannelLog, result: ChatResult): void;
}

type Maker = () => Message;

/**
 * All that a channel is due to hear, the most urgent first: bad news, the messages that wait, the other news, and edits.
 * Each is put into words only when it is asked for.
 */
export function messagesDue(log: Readonly<ChannelLog>, scene: Scene): Maker[] {
  const { now } = scene;
  const ready = log.queue.filter(({ at }) => at <= now);
  const [first, later, edits]: [Maker[], Maker[], Maker[]] = [[], [], []];
  const groups = groupsOf(log, scene.incidents, now).sort((a, b) => b.present.down - a.present.down);
  for (const group of groups) {
    // Its sessions' messages are older, and may say all that there is to say.
    const own = ready.find(({ about }) => about?.group === group.key);
    const occasion = due(group.present, { ...group.told, staleSince: staleSince(log, group, scene) }, now);
    if (!occasion || (own && occasion !== 'worse')) continue;
    const list = occasion === 'worse' ? first : occasion === 'edit' ? edits : later;
    if (own) ready.splice(ready.indexOf(own), 1);
    list.push(() => (own ? waitingMessage(own, scene) : groupMessage(group, occasion, log, scene)));
  }
  for (const [key, told] of Object.entries(log.questions)) {
    const standing = (bad: number) => ({ open: 1, bad, down: 0, flags: [] });
    const reminders = told.count > told.toldCount ? 'loud' : 'none';
    const occasion = due(
      { ...standing(told.count), hasEndings: false, reminders },
      { ...told, ...standing(told.toldCount) },
      now,
    );
    if (occasion) later.push(() => questionsMessage(key, { ...told }, occasion, scene));
  }
  return [...first, ...ready.map((waiting) => () => waitingMessage(waiting, scene)), ...later, ...edits];
}

function staleSince(log: Readonly<ChannelLog>, group: Group, scene: Scene): number | undefined {
  const latest = log.groups[group.key]?.latest;
  if (!latest || group.open.length === 0 || scene.now - latest.at < GAP_MS) return undefined;
  return gistOf(groupAlert(group, 'edit', scene)) === latest.gist ? undefined : latest.at;
}

function groupMessage(group: Group, occasion: Occasion, log: Readonly<ChannelLog>, scene: Scene): Message {
  const { now, alertOn } = scene;
  const { key, open, ended, present, told } = group;
  const heard = toldOf(log, key);
  const routes = [...open, ...ended].map(({ subject }) => subject.id);
  const gist = open.length > 0 ? gistOf(groupAlert(group, 'edit', scene)) : '';
  const { latest } = heard;
  if (occasion === 'edit' && latest) {
    const note: Message['note'] = (log, { status }) => {
      toldOf(log, key).latest = status === 'sent' ? { ...latest, gist, at: now } : undefined;
    };
    return {
      alert: { ...groupAlert(group, 'edit', scene), silent: latest.isSilent },
      routes,
      replaces: latest.messageId,
      note,
    };
  }

  const kind = (open.length > 0 ? open.flatMap(kindsOf) : (['recovery'] as const)).find((one) => alertOn.has(one));
  // Trouble of a kind that is left out gets no all-clear either.
  const wasSpared =
    open.length === 0 &&
    ended.every((one) => !isSeen(log, key, one) && !kindsOf(one).some((each) => alertOn.has(each)));
  const isLoud = open.some((one) => marksOf(one).length > 0 && !isStale(one, now));
  const isRise =
    present.bad > told.bad ||
    present.down > told.down ||
    present.flags.some((one) => !told.flags.includes(one)) ||
    told.open === 0;
  const silent = !(occasion === 'worse' ? isLoud && isRise : occasion === 'reminder' && present.reminders === 'loud');
  const alert = kind && !wasSpared ? { ...groupAlert(group, occasion, scene), kind, silent } : undefined;
  const entries = entriesAfter(group, heard, alert !== undefined, now);
  return {
    alert,
    routes,
    replyTo: occasion === 'resolved' ? heard.opening : undefined,
    note(log, { messageId }) {
      const heard = toldOf(log, key);
      log.groups[key] = heard;
      enter(heard, entries, now);
      log.queue = log.queue.filter(({ at, about }) => at <= now || !entries.some(({ id }) => id === about?.incidentId));
      heard.at = now;
      if (occasion !== 'reminder') heard.newsAt = now;
      heard.reminders = occasion === 'worse' ? 0 : heard.reminders + Number(occasion === 'reminder');
      heard.opening = open.length === 0 ? undefined : told.open === 0 ? messageId : (heard.opening ?? messageId);
      heard.latest = messageId && open.length > 0 ? { messageId, isSilent: silent, gist, at: now } : undefined;
    },
  };
}

function isSeen(log: Readonly<ChannelLog>, key: string, { id }: IncidentRecord): boolean {
  return toldOf(log, key).incidents.some((entry) => entry.id === id && entry.state !== 'counted');
}

function waitingMessage({ id, at, alert, about }: Waiting, { incidents, now }: Scene): Message {
  const record = incidents.find((one) => one.id === about?.incidentId);
  const incident = record && incidentOf(record);
  const isOver = !!record?.ending && alert.kind !== 'recovery';
  const notes = fields(
    ['Since then', isOver && 'it has ended'],
    ['Delayed by', now - at >= MINUTE && duration(now - at)],
  );
  const entry = record && entryOf(record, record.ending ? 'over' : 'singly', now);
  return {
    alert: {
      ...alert,
      fields: [...alert.fields, ...notes],
      silent: alert.silent || isOver || now - at > HISTORY_MS,
      ...(incident && { incident, incidents: [incident] }),
    },
    routes: record ? [record.subject.id] : [],
    note(log, { messageId }) {
      log.queue = log.queue.filter((one) => one.id !== id);
      if (!about || !entry) return;
      const heard = toldOf(log, about.group);
      log.groups[about.group] = heard;
      const before = heard.incidents.find((one) => one.id === entry.id);
      // Once the group speaks for an incident of many sessions, a late word from one of them changes nothing.
      if (before && before.state !== 'singly' && !record.ending && !record.away) return;
      const marks = [...new Set([...(before?.marks ?? []), ...about.marks])];
      enter(heard, [{ ...entry, marks }], now);
      heard.opening = openingAfter(heard.incidents, heard.opening ?? messageId);
    },
  };
}

function openingAfter(entries: readonly { state: string }[], opening: MessageId | undefined): MessageId | undefined {
  return entries.some(({ state }) => state !== 'over') ? opening : undefined;
}

function questionsMessage(key: string, told: ToldQuestions, occasion: Occasion, { now, jaegerUrl }: Scene): Message {
  return {
    alert: questionsAlert(told, now, jaegerUrl),
    routes: [],
    note(log) {
      const reminders = occasion === 'reminder' ? told.reminders + 1 : 0;
      if (log.questions[key]) Object.assign(log.questions[key], { toldCount: told.count, at: now, reminders });
    },
  };
}

function gistOf({ title, fields }: Alert): string {
  return digest(title, JSON.stringify(fields));
}
