// What a channel's log says of each incident.

import { marksOf } from '../incidents/incident.ts';
import { IDLE_MS } from '../incidents/timings.ts';
import type { ChannelLog, IncidentRecord, ToldGroup, ToldIncident } from '../model/stored.ts';

export function toldOf(log: Readonly<ChannelLog>, key: string): ToldGroup {
  return log.groups[key] ?? { at: 0, newsAt: 0, reminders: 0, incidents: [], singles: [], singlesAt: 0 };
}

/** The same, to be edited. */
export function toldIn(log: ChannelLog, key: string): ToldGroup {
  log.groups[key] ??= toldOf(log, key);
  return log.groups[key];
}

/** The channel has had the incident's id, so it is owed its end. */
export function wasShown(entry: ToldIncident | undefined): boolean {
  return entry?.state === 'seen' || entry?.state === 'singly';
}

export function entryOf(incident: IncidentRecord, state: ToldIncident['state'], now: number): ToldIncident {
  const { id, subject, impact } = incident;
  return { id, subject, startedAt: impact.firstAt ?? now, at: now, marks: marksOf(incident), state };
}

/** Puts `entries` in the place of earlier ones, and lets go of incidents that are too long over to come up again. */
export function enter(heard: ToldGroup, entries: readonly ToldIncident[], now: number): void {
  const ids = new Set(entries.map(({ id }) => id));
  const kept = heard.incidents.filter(({ id, state, at }) => !ids.has(id) && (state !== 'over' || now - at < IDLE_MS));
  heard.incidents = [...kept, ...entries];
}

export function isAllOver({ incidents }: Readonly<ToldGroup>): boolean {
  return incidents.every(({ state }) => state === 'over');
}
