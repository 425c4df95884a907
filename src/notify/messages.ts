// The three sorts of message: what each says, and what it leaves in the channel's log.

import { digest } from '../common/digest.ts';
import { incidentOf } from '../incidents/incident.ts';
import { HISTORY_MS, MINUTE } from '../incidents/timings.ts';
import type { Alert, ChatResult } from '../model/channel.ts';
import type { FindingKind } from '../model/finding.ts';
import type { AlertSettings } from '../model/settings.ts';
import type { ChannelLog, IncidentRecord, ToldGroup, ToldIncident, ToldQuestions, Waiting } from '../model/stored.ts';
import type { Position } from './attempt.ts';
import type { Occasion } from './due.ts';
import type { Group } from './groups.ts';
import { enter, entryOf, isAllOver, toldIn, wasShown } from './told.ts';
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

export function groupMessage(group: Group, occasion: Occasion, heard: Readonly<ToldGroup>, scene: Scene): Message {
  const { now } = scene;
  const { key, open, ended, present, told } = group;
  const routes = [...open, ...ended].map(({ subject }) => subject.id);
  const gist = open.length > 0 ? gistOf(group, scene) : '';
  const { latest } = heard;
  if (occasion === 'edit' && latest) {
    const alert = { ...groupAlert(group, 'edit', scene), silent: latest.isSilent };
    const note: Message['note'] = (log, { status }) => {
      toldIn(log, key).latest = status === 'sent' ? { ...latest, gist, at: now } : undefined;
    };
    return { alert, routes, replaces: latest.messageId, note };
  }

  const kind = wantedKind(group, scene.alertOn);
  const isBad = present.bad + present.flags.length > 0;
  const silent = !(occasion === 'worse' ? isBad : occasion === 'reminder' && present.reminders === 'loud');
  const entries = entriesAfter(group, kind !== undefined, now);
  return {
    alert: kind && { ...groupAlert(group, occasion, scene), kind, silent },
    routes,
    replyTo: occasion === 'resolved' ? heard.opening : undefined,
    note(log, { messageId }) {
      const heard = toldIn(log, key);
      enter(heard, entries, now);
      // What the throttle was holding back has been said now.
      log.queue = log.queue.filter(({ at, about }) => at <= now || !entries.some(({ id }) => id === about?.incidentId));
      heard.at = now;
      if (occasion !== 'reminder') heard.newsAt = now;
      heard.reminders = occasion === 'worse' ? 0 : heard.reminders + Number(occasion === 'reminder');
      heard.opening = open.length === 0 ? undefined : told.open === 0 ? messageId : (heard.opening ?? messageId);
      heard.latest = messageId && open.length > 0 ? { messageId, isSilent: silent, gist, at: now } : undefined;
    },
  };
}

/** Changes whenever an edit would. */
export function gistOf(group: Group, scene: Scene): string {
  const { title, fields } = groupAlert(group, 'edit', scene);
  return digest(title, JSON.stringify(fields));
}

/** Trouble of a kind that is left out gets no all-clear either. */
function wantedKind({ open, ended, entries }: Group, alertOn: ReadonlySet<FindingKind>): FindingKind | undefined {
  const isWanted = (kind: FindingKind): boolean => alertOn.has(kind);
  if (open.length > 0) return open.flatMap(kindsOf).find(isWanted);
  const wasWanted = ended.some((one) => wasShown(entries.get(one.id)) || kindsOf(one).some(isWanted));
  return wasWanted && isWanted('recovery') ? 'recovery' : undefined;
}

/** An ending that is owed and found no room keeps its entry, and so is due again. */
function entriesAfter({ open, ended, shown, entries }: Group, isSent: boolean, now: number): ToldIncident[] {
  return [...open, ...ended].flatMap((incident) => {
    const [before, isIn] = [wasShown(entries.get(incident.id)), shown.includes(incident)];
    if (incident.ending) return isIn || !before ? entryOf(incident, 'over', now) : [];
    return entryOf(incident, before || (isIn && isSent) ? 'seen' : 'counted', now);
  });
}

export function waitingMessage({ id, at, alert, about }: Waiting, { incidents, now }: Scene): Message {
  const record = incidents.find((one) => one.id === about?.incidentId);
  const incident = record && incidentOf(record);
  const entry = record && entryOf(record, record.ending ? 'over' : 'singly', now);
  const isOver = !!record?.ending && alert.kind !== 'recovery';
  const notes = fields(
    ['Since then', isOver && 'it has ended'],
    ['Delayed by', now - at >= MINUTE && duration(now - at)],
  );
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
      const heard = toldIn(log, about.group);
      const before = heard.incidents.find((one) => one.id === entry.id);
      // Once the group speaks for an incident of many sessions, a late word from one of them changes nothing.
      if (before && before.state !== 'singly' && !record.ending && !record.away) return;
      enter(heard, [{ ...entry, marks: [...new Set([...(before?.marks ?? []), ...about.marks])] }], now);
      heard.opening = isAllOver(heard) ? undefined : (heard.opening ?? messageId);
    },
  };
}

export function questionsMessage(
  key: string,
  told: ToldQuestions,
  occasion: Occasion,
  { now, jaegerUrl }: Scene,
): Message {
  const after = { toldCount: told.count, at: now, reminders: occasion === 'reminder' ? told.reminders + 1 : 0 };
  return {
    alert: questionsAlert(told, now, jaegerUrl),
    routes: [],
    note: (log) => void Object.assign(log.questions[key] ?? {}, after),
  };
}
