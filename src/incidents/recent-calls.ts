import { MINUTE, SECOND } from './time.ts';

const SLOT_MS = 5 * SECOND;
/** A share is taken over the last minute's calls, or over this many if that is more. */
const FEWEST_CALLS = 20;
/** Enough for a minute, and for `FEWEST_CALLS` slots of one call each. */
export const MAX_SLOTS = 32;

/** What became of a route's work in five seconds. */
export type TimeSlot = [
  start: number,
  /** Calls that the route answered. */
  answered: number,
  /** Calls that another route answered in its place, and turns that none answered. */
  missed: number,
  /** Calls to the route that failed, whatever came after them. */
  failed: number,
];

export function slotStart(at: number): number {
  return at - (at % SLOT_MS);
}

/** Adds to `slots`, which are the newest first, and drops those that no share needs any more. */
export function addSlot(slots: TimeSlot[], [start, answered, missed, failed]: Readonly<TimeSlot>): void {
  const slot = slots.find(([known]) => known === start);
  if (slot) {
    slot[1] += answered;
    slot[2] += missed;
    slot[3] += failed;
  } else {
    slots.push([start, answered, missed, failed]);
    slots.sort(([a], [b]) => b - a);
  }
  const minuteAgo = (slots[0]?.[0] ?? 0) - MINUTE;
  let calls = 0;
  const spare = slots.findIndex((each, index) => {
    if (index === MAX_SLOTS || (each[0] <= minuteAgo && calls >= FEWEST_CALLS)) return true;
    calls += each[1] + Math.max(each[2], each[3]);
    return false;
  });
  if (spare !== -1) slots.length = spare;
}

/** The share of the route's recent work that it did not do itself. */
export function missedShare(slots: readonly TimeSlot[]): number {
  return share(slots, 2);
}

/** The share of the recent calls to the route that failed. */
export function failedShare(slots: readonly TimeSlot[]): number {
  return share(slots, 3);
}

function share(slots: readonly TimeSlot[], column: 2 | 3): number {
  let [part, answered] = [0, 0];
  for (const slot of slots) {
    part += slot[column];
    answered += slot[1];
  }
  return part === 0 ? 0 : part / (part + answered);
}
