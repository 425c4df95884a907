import type { Fate } from '../model/request.ts';
import type { Counts, RouteRecord, Slot } from '../model/stored.ts';
import { DAY, HOUR, MINUTE, TICK_MS, WINDOW_MS } from './timings.ts';

export const FATES: readonly Fate[] = ['answered', 'stoodIn', 'moved', 'unanswered', 'late'];
const WINDOW_REQUESTS = 20;

export function sumOf(slots: readonly Counts[]): Record<Fate, number> {
  const sum = { answered: 0, stoodIn: 0, moved: 0, unanswered: 0, late: 0 };
  for (const { answered = 0, stoodIn = 0, moved = 0, unanswered = 0, late = 0 } of slots) {
    sum.answered += answered;
    sum.stoodIn += stoodIn;
    sum.moved += moved;
    sum.unanswered += unanswered;
    sum.late += late;
  }
  return sum;
}

export function totalOf({ answered = 0, stoodIn = 0, moved = 0, unanswered = 0, late = 0 }: Counts): number {
  return answered + stoodIn + moved + unanswered + late;
}

/** Adds requests to the counts of the last hour and of the last day, which are only shown. */
export function countForShow(record: RouteRecord, fate: Fate, count: number, at: number, now: number): void {
  addTo(record.minutes, 5 * MINUTE, fate, count, at);
  addTo(record.hours, HOUR, fate, count, at);
  while (now - (record.minutes[0]?.at ?? now) > HOUR) record.minutes.shift();
  while (now - (record.hours[0]?.at ?? now) > DAY) record.hours.shift();
}

/** Adds requests to the window, which is the last minute of them, or the last 20 if that is more. */
export function countInWindow({ window }: RouteRecord, fate: Fate, count: number, at: number): Slot {
  const slot = addTo(window, TICK_MS, fate, count, at);
  const from = (window.at(-1) ?? slot).at - WINDOW_MS;
  let total = window.reduce((sum, one) => sum + totalOf(one), 0);
  for (let oldest = window[0]; oldest && oldest.at <= from; oldest = window[0]) {
    total -= totalOf(oldest);
    if (total < WINDOW_REQUESTS && totalOf(oldest) > 0) break;
    window.shift();
  }
  return slot;
}

function addTo(slots: Slot[], slotMs: number, fate: Fate, count: number, time: number): Slot {
  const index = slots.findLastIndex((one) => one.at <= time);
  let slot = slots[index];
  if (!slot || time - slot.at >= slotMs) {
    slot = { at: Math.max(time - (time % slotMs), slot ? slot.at + slotMs : 0) };
    slots.splice(index + 1, 0, slot);
  }
  slot[fate] = Math.max(0, (slot[fate] ?? 0) + count);
  return slot;
}
