import { SLACK_MS } from '../common/clock-slack.ts';

/**
 * Calls do not always come in the order that they happened: batches are retried, and a session moves between machines
 * whose clocks differ. A small step back in time is taken for a late call, and a large one for another clock, in which
 * case the order of arrival decides.
 */
const LATE_MS = 15 * 60_000;
/** A span that ended more than this far in the future has a fast clock. */
const FAST_CLOCK_MS = 5_000;
/** Far beyond `LATE_MS`, so that a fast clock's times are only ever compared with one another. */
const FAST_CLOCK_SHIFT_MS = 1e12;

/** When a call began and ended, for comparing it with other calls of its session. */
export interface Order {
  readonly startMs: number;
  readonly endMs: number;
}

export function orderOf(call: Order, nowMs: number): Order {
  if (call.endMs <= nowMs + FAST_CLOCK_MS) return call;
  return { startMs: call.startMs + FAST_CLOCK_SHIFT_MS, endMs: call.endMs + FAST_CLOCK_SHIFT_MS };
}

/** Undoes `orderOf`. */
export function spanTime(orderMs: number, nowMs: number): number {
  return orderMs > nowMs + FAST_CLOCK_SHIFT_MS / 2 ? orderMs - FAST_CLOCK_SHIFT_MS : orderMs;
}

/** The call was already under way, or over, at `markMs`. */
export function beganBefore({ startMs, endMs }: Order, markMs: number | undefined): boolean {
  return markMs !== undefined && startMs < markMs - SLACK_MS && markMs - endMs < LATE_MS;
}

/** The call was over by `markMs`, and by no more than `withinMs`. */
export function endedBefore({ endMs }: Order, markMs: number | undefined, withinMs = LATE_MS): boolean {
  return markMs !== undefined && endMs < markMs + SLACK_MS && markMs - endMs < withinMs;
}
