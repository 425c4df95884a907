import { digest } from './digest.ts';
import { isWorse, LEVELS, type Level } from './levels.ts';
import { missedShare } from './recent-calls.ts';
import type { OpenIncident, RouteRecord, Trouble } from './route-record.ts';
import { DAY, HOUR, MINUTE, NEVER, SECOND } from './time.ts';

const FIRST_HOLD_MS = 2 * MINUTE;
const LONGEST_HOLD_MS = 2 * HOUR;
/** A level that returns this soon after its end was told is flapping. */
const RELAPSE_MS = HOUR;
/** A session that goes on calling its fallback is still there between two of its turns. */
const STUCK_HOLD_MS = 15 * MINUTE;
/** Good news waits this long for better news that is about to follow, so that the two are one message. */
const TOGETHER_MS = 45 * SECOND;
/** After this long without trouble, the first three sessions are told singly again. */
const QUIET_MS = 6 * HOUR;

/**
 * - `well`: the route has answered since its last trouble, and that has held.
 * - `recovered`: the last of the sessions that were told singly is back on the route.
 * - `idle`: there has been no call for a day.
 */
export type IncidentEnding = 'well' | 'recovered' | 'idle';

/** What the calls say right now, before good news has had to hold. `undefined` is a route that is well. */
export function levelNow(record: RouteRecord, trouble: Trouble): Level | undefined {
  if (isDown(record)) return 'down';
  if (trouble.answered) return undefined;
  return missedShare(record.recent) >= 0.5 ? 'fallback' : 'degraded';
}

export function isDown({ failedMs, exhaustedMs, crowded }: RouteRecord): boolean {
  if (exhaustedMs.length >= (crowded ? 3 : 1)) return true;
  return failedMs.length >= 3 && (failedMs.at(-1) ?? 0) - (failedMs[0] ?? 0) >= MINUTE;
}

/** Whether another route has lately done this one's work for many sessions. */
export function wasRelievedBy(record: Readonly<RouteRecord>, routeKey: string, now: number): boolean {
  const { crowded, troubledAt, trouble, stoodIn } = record;
  if (!crowded || now - troubledAt >= QUIET_MS) return false;
  return !!(stoodIn?.includes(routeKey) || trouble?.impact.standIns.some(({ key }) => key === routeKey));
}

export function openIncident(record: RouteRecord, trouble: Trouble, now: number): OpenIncident {
  if (now - record.troubledAt >= QUIET_MS) Object.assign(record, { singles: [], crowded: false });
  record.troubledAt = now;
  noteRelapse(record, 'degraded', now);
  const id = digest(record.subject?.id, trouble.firstMs, record.answeredMs, now);
  const unshared = { serial: 0, sharedAt: 0, sharedSize: 0 };
  trouble.incident = { id, level: 'degraded', worstLevel: 'degraded', betterAt: {}, ...unshared };
  return trouble.incident;
}

/** Brings the incident's level up to date, and says if it is over. */
export function assess(
  record: RouteRecord,
  trouble: Trouble,
  incident: OpenIncident,
  now: number,
): IncidentEnding | undefined {
  const found = levelNow(record, trouble);
  for (const level of LEVELS) {
    if (isWorse(level, found)) {
      if (!isWorse(level, incident.level)) incident.betterAt[level] ??= now;
      continue;
    }
    delete incident.betterAt[level];
    if (!isWorse(level, incident.level)) continue;
    noteRelapse(record, level, now);
    incident.level = level;
    if (isWorse(level, incident.worstLevel)) incident.worstLevel = level;
  }
  if (now >= easesAt(record, incident)) {
    const held = LEVELS.filter((level) => !isWorse(level, incident.level));
    const left = held.findLast((level) => now < holdEndsAt(record, incident, level));
    for (const level of held.filter((each) => isWorse(each, left))) {
      record.eased[level] = { at: now, holdMs: holdMs(record, level) };
      delete incident.betterAt[level];
    }
    if (!left) return 'well';
    incident.level = left;
  }
  return now >= record.calledAt + DAY ? 'idle' : undefined;
}

/** When `assess` will find something new, if no call comes first. */
export function nextAssessmentAt(record: RouteRecord, incident: OpenIncident): number {
  return Math.min(easesAt(record, incident), record.calledAt + DAY);
}

function easesAt(record: RouteRecord, incident: OpenIncident): number {
  const at = holdEndsAt(record, incident, incident.level);
  const ends = LEVELS.map((level) => holdEndsAt(record, incident, level));
  return Math.max(...ends.filter((end) => end <= at + TOGETHER_MS));
}

function holdEndsAt(record: RouteRecord, { betterAt }: OpenIncident, level: Level): number {
  if (level === 'degraded' && record.trouble?.doubted) return NEVER;
  // While the latest turn got no answer at all, things may be about to get worse.
  if (record.exhaustedMs.length > 0) return NEVER;
  const isStuck = level === 'degraded' && !record.crowded && record.singles.some(({ state }) => state === 'stuck');
  return (betterAt[level] ?? NEVER) + Math.max(holdMs(record, level), isStuck ? STUCK_HOLD_MS : 0);
}

function holdMs({ eased }: RouteRecord, level: Level): number {
  return eased[level]?.holdMs ?? FIRST_HOLD_MS;
}

function noteRelapse({ eased }: RouteRecord, level: Level, now: number): void {
  const last = eased[level];
  // An `at` of zero keeps one piece of good news from lengthening the hold twice.
  if (last && now - last.at <= RELAPSE_MS) eased[level] = { at: 0, holdMs: Math.min(4 * last.holdMs, LONGEST_HOLD_MS) };
  else delete eased[level];
}
