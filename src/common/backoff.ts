/**
 * How long to wait after the given number of failures in a row: `firstMs` after one, and twice as long after each further
 * one, up to `longestMs`. A `jitter` from 0 to 1, such as `Math.random()`, gives from half of that time to all of it.
 */
export function backoffMs(failures: number, firstMs: number, longestMs: number, jitter = 1): number {
  return Math.round((Math.min(firstMs * 2 ** (failures - 1), longestMs) * (1 + jitter)) / 2);
}
