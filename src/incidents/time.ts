export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** When nothing is due. Records cannot hold it, since JSON has no such number. */
export const NEVER = Number.POSITIVE_INFINITY;

/** The real time, or for saved traces the spans' own. */
export interface Clock {
  now(): number;
  /** Asks for a `tick` no later than this. */
  wakeAt(at: number): void;
}
