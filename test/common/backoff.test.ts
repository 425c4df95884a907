import { expect, test } from 'vitest';
import { backoffMs } from '../../src/common/backoff.ts';

test('the wait doubles up to its limit, and stays there however long the failures last', () => {
  expect([1, 2, 3, 4, 5000].map((failures) => backoffMs(failures, 1000, 5000))).toEqual([1000, 2000, 4000, 5000, 5000]);
});

test('jitter gives from half of the wait to all of it', () => {
  expect([0, 0.5, 1].map((jitter) => backoffMs(3, 1000, 5000, jitter))).toEqual([2000, 3000, 4000]);
});
