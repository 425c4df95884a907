// When an incident opens, how its marks come and go, and when it ends. These edit a record, and do nothing else.

import { digest } from '../common/digest.ts';
import type { IncidentRecord, Mark, RouteRecord, Slot } from '../model/stored.ts';
import { healthOf, IN_A_ROW } from './health.ts';
import { addImpact, noImpact } from './impact.ts';
import { isOnlyMoves, LEVELS, levelOf, marksOf } from './incident.ts';
import { GAP_MS, HISTORY_MS, HOLD_MS, IDLE_MS, LONGEST_HOLD_MS, RELAPSE_MS, SMALL_MS } from './timings.ts';

export function createRoute(): RouteRecord {
  return {
    updatedAt: 0,
    window: [],
    minutes: [],
    hours: [],
    calledAt: 0,
    askedAt: 0,
    answeredAt: 0,
    servedAt: 0,
    unanswered: [],
    exhaustedAt: 0,
    standsInFor: [],
    usual: { answers: 0, ms: 0, served: 0, servedMark: 0 },
    routine: [],
    isRetired: false,
    troubled: { sessions: [], isCrowded: false, at: 0 },
    hold: { ms: HOLD_MS, easedAt: 0 },
  };
}

export function openIn({ incident }: Readonly<RouteRecord>): IncidentRecord | undefined {
  return incident?.ending ? undefined : incident;
}

/** The slots whose failures would belong to an incident that opened now. A quiet route's window reaches far back. */
export function leadUp({ window, servedAt }: Readonly<RouteRecord>): Slot[] {
  return window.filter(({ at, impact }) => impact && at > servedAt - SMALL_MS);
}

/** The route has trouble now. Returns its incident, which this may open. */
export function trouble(record: RouteRecord, now: number): IncidentRecord {
  const { subject } = record;
  if (!subject) throw new Error('a route has trouble before it has a name');
  const open = openIn(record);
  if (open) return Object.assign(open, { mendedAt: undefined });
  const impact = noImpact();
  for (const slot of leadUp(record)) if (slot.impact) addImpact(impact, slot.impact, 1);
  for (const slot of record.window) slot.impact = undefined;
  record.incident = {
    id: digest(subject.id, now, record.incident?.id),
    subject,
    impact,
    marks: {},
    worstLevel: 'degraded',
    kinds: [],
    causes: {},
    wasLoud: false,
    window: {},
    isStalled: false,
    calledAt: now,
  };
  return record.incident;
}

/** Whether the passing of time alone may change the record. */
export function isWaiting(record: Readonly<RouteRecord>, now: number): boolean {
  const isStalling = record.unanswered.filter(({ at }) => at > record.servedAt).length >= IN_A_ROW;
  return openIn(record) !== undefined || (isStalling && now - record.calledAt < HISTORY_MS);
}

/** Brings the incident in line with the route's health. Bad news counts at once, and good news when it has held. */
export function review(record: RouteRecord, now: number): void {
  if (!isWaiting(record, now)) return;
  const { window, isStalled, marks } = healthOf(record, now);
  const incident = openIn(record) ?? (isStalled ? trouble(record, now) : undefined);
  if (!incident) return;
  const { usual, calledAt, hold } = record;
  Object.assign(incident, {
    window,
    isStalled,
    calledAt,
    usualMs: usual.answers ? usual.ms / usual.answers : undefined,
  });

  for (const mark of incident.mendedAt === undefined ? marks : []) {
    if (!incident.marks[mark]) raised(record, incident, now);
    incident.marks[mark] = {};
  }
  const level = levelOf(marksOf(incident));
  if (LEVELS.indexOf(level) > LEVELS.indexOf(incident.worstLevel)) incident.worstLevel = level;
  const { firstAt = calledAt, lastAt = firstAt } = incident.impact;
  if (record.askedAt >= lastAt && !isStalled) incident.mendedAt ??= now;

  const leftMs = (incident.wasLoud ? hold.ms : LONGEST_HOLD_MS) - (now - (incident.mendedAt ?? now));
  if (leftMs <= 0) end(record, 'mended', now);
  else if (now - calledAt >= IDLE_MS) end(record, 'idle', now);
  else if (isOnlyMoves(incident) && now - Math.max(firstAt, record.answeredAt) >= IDLE_MS) end(record, 'adopted', now);
  // A lower level is not worth telling when the all-clear is about to follow.
  else if (leftMs > GAP_MS) ease(record, incident, marks, now);
}

/** Takes away the marks that have been untrue for the hold, and with them those that nearly have, to make one piece of news. */
function ease({ hold }: RouteRecord, incident: IncidentRecord, present: readonly Mark[], now: number): void {
  const clearMs = (mark: Mark): number => now - (incident.marks[mark]?.clearedAt ?? now);
  for (const mark of marksOf(incident))
    incident.marks[mark] = present.includes(mark) ? {} : { clearedAt: now - clearMs(mark) };
  if (marksOf(incident).every((mark) => clearMs(mark) < hold.ms)) return;
  for (const mark of marksOf(incident)) if (clearMs(mark) >= hold.ms - GAP_MS) delete incident.marks[mark];
  hold.easedAt = now;
}

/** The incident calls for a sound. If good news has only just been given, the next must last longer. */
export function raised({ hold }: RouteRecord, incident: IncidentRecord, now: number): void {
  incident.wasLoud = true;
  if (hold.easedAt === 0) return;
  hold.ms = now - hold.easedAt < RELAPSE_MS ? Math.min(4 * hold.ms, LONGEST_HOLD_MS) : HOLD_MS;
  hold.easedAt = 0;
}

export function end(record: RouteRecord, how: NonNullable<IncidentRecord['ending']>['how'], now: number): void {
  const incident = openIn(record);
  if (!incident) return;
  incident.ending = { how, at: now };
  if (incident.wasLoud) record.hold.easedAt = now;
  // On a quiet route they would stay in the window for days, and set the level of the next incident.
  record.window = record.window.flatMap(({ at, answered }) => (answered ? { at, answered } : []));
  Object.assign(record, { unanswered: [], exhaustedAt: 0, isRetired: how === 'adopted' });
}

/** Folds in what another process knew: a replica that could not reach Redis since `base`, or one whose folder is taken over. */
export function mergeRoutes(shared: RouteRecord, local: RouteRecord, base: RouteRecord): void {
  const [theirs, ours] = [openIn(shared), openIn(local)];
  if (theirs && ours) {
    addImpact(theirs.impact, ours.impact, 1);
    if (base.incident?.id === ours.id) addImpact(theirs.impact, base.incident.impact, -1);
  }
  // An incident that only one of them knows is kept, and one that either has ended stays so.
  const isNew = ours && !theirs && shared.incident?.id !== ours.id;
  const hasEnded = theirs && !ours && local.incident?.id === theirs.id;
  const incident = isNew || hasEnded ? local.incident : (shared.incident ?? local.incident);
  const updatedAt = Math.max(shared.updatedAt, local.updatedAt);
  Object.assign(shared, isNew || local.calledAt > shared.calledAt ? local : {}, { incident, updatedAt });
}
