import { expect, it } from 'vitest';
import { SeenSpans } from '../../src/assemble/seen-spans.ts';

const hex = (number, length) => number.toString(16).padStart(length, '0');

/** How many of the spans with these numbers are new. Their ids are counters, which are the hardest to tell apart. */
function countNew(seen, from, to) {
  let count = 0;
  for (let number = from; number < to; number++) count += seen.add(hex(number >> 4, 32), hex(number & 15, 16));
  return count;
}

it('takes no span for another, knows the latest 100,000 again, and forgets much older ones', () => {
  const seen = new SeenSpans();
  expect(countNew(seen, 0, 400_001)).toBe(400_001);
  expect(countNew(seen, 300_001, 400_001)).toBe(0);
  expect(countNew(seen, 0, 10)).toBe(10);
});
