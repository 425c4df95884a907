import { expect, test } from 'vitest';
import { SeenSpans } from '../../src/assemble/seen-spans.ts';

const spanOf = (number) => ({ traceId: number.toString(16).padStart(32, '0'), spanId: '0000000000000001' });

test('it knows the latest 100,000 spans and more, and has forgotten those from long before', () => {
  const seen = new SeenSpans();
  const countNew = (from, to) => {
    let count = 0;
    for (let number = from; number < to; number++) count += Number(seen.add(spanOf(number)));
    return count;
  };
  expect(countNew(0, 250_000)).toBe(250_000);
  expect(countNew(100_000, 250_000)).toBe(0);
  expect(countNew(0, 1_000)).toBe(1_000);
});
