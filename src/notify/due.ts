import { DAY, GAP_MS, REMINDERS_MS } from '../incidents/timings.ts';
import type { Heard, Mark } from '../model/stored.ts';

export type Occasion = 'worse' | 'better' | 'resolved' | 'reminder' | 'edit';

/** All that is compared of a group. */
export interface Standing {
  readonly open: number;
  /** How many are at `fallback` or worse, and how many at `down`. */
  readonly bad: number;
  readonly down: number;
  readonly flags: readonly Mark[];
}

export interface Present extends Standing {
  /** Some have ended that the channel has yet to hear the end of. */
  readonly hasEndings: boolean;
  /** `loud` while someone should act. `none` while it may be about to end, or has nothing new. */
  readonly reminders: 'loud' | 'muted' | 'none';
}

export interface Told extends Standing, Heard {
  /** When its message was last written, if that can be edited and is out of date. */
  readonly staleSince?: number | undefined;
}

/** What a channel is to hear of a group now, given what it was last told. */
export function due(present: Present, told: Told, now: number): Occasion | undefined {
  if (exceeds(present, told)) {
    // An outage raises its flags within seconds of one another, and one sound is enough for those.
    const isOneMoreFlag = told.flags.length > 0 && !exceeds({ ...present, flags: [] }, told);
    return isOneMoreFlag && now - told.newsAt < GAP_MS ? undefined : 'worse';
  }
  if (present.hasEndings || exceeds(told, present)) {
    if (now - told.newsAt < GAP_MS) return undefined;
    return present.open > 0 ? 'better' : 'resolved';
  }
  if (present.open === 0) return undefined;
  const gapMs = present.reminders === 'loud' ? (REMINDERS_MS[told.reminders] ?? Math.max(...REMINDERS_MS)) : DAY;
  if (present.reminders !== 'none' && now - told.at >= gapMs) return 'reminder';
  return now - (told.staleSince ?? now) >= GAP_MS ? 'edit' : undefined;
}

function exceeds(a: Standing, b: Standing): boolean {
  const hasNewFlag = a.flags.some((flag) => !b.flags.includes(flag));
  return (a.open > 0 && b.open === 0) || hasNewFlag || step(a.bad) > step(b.bad) || step(a.down) > step(b.down);
}

/** Counts are news in steps of 1, 2, 3, 9, 27 and so on. */
function step(count: number): number {
  return count < 9 ? Math.min(count, 3) : 1 + step(Math.floor(count / 3));
}
