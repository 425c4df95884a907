import type { FallbackKind, FindingKind } from '../model/finding.ts';
import type { Incident } from '../model/incident.ts';
import { DAY, HOUR, MINUTE } from './time.ts';

export type Level = Incident['level'];

/** The ways in which a route comes to answer for another. */
export type MoveKind = Exclude<FallbackKind, 'exhausted' | 'recovery'>;

/** From the mildest to the worst. */
export const LEVELS: readonly Level[] = ['degraded', 'fallback', 'down'];

/** These gaps put the reminders at 15 minutes, an hour, and then every four hours. */
const FIRST_REMINDER_GAPS_MS = [15 * MINUTE, 45 * MINUTE];

/** `undefined` stands for a route that is well. */
export function isWorse(level: Level | undefined, than: Level | undefined): boolean {
  return level !== undefined && (than === undefined || LEVELS.indexOf(level) > LEVELS.indexOf(than));
}

export function worstOf(levels: readonly Level[]): Level {
  return LEVELS.findLast((level) => levels.includes(level)) ?? 'degraded';
}

export function reminderGapMs(level: Level, remindersSoFar: number): number {
  return level === 'degraded' ? DAY : (FIRST_REMINDER_GAPS_MS[remindersSoFar] ?? 4 * HOUR);
}

/** The kind of a message about an incident, by which `FALLBACK_ALERT_ON` chooses. */
export function kindOf(level: Level | undefined, move: MoveKind | undefined): FindingKind {
  if (level === undefined) return 'recovery';
  return level === 'down' ? 'exhausted' : (move ?? 'exhausted');
}
