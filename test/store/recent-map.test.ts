import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { RecentMap } from '../../src/store/recent-map.ts';

function filled(limit) {
  const clock = { now: 0 };
  const evicted = [];
  const map = new RecentMap({ limit, idleMs: 60_000, evicted: (key) => evicted.push(key) }, () => clock.now);
  for (let n = 0; n < limit; n++) map.set(`k${n}`, n);
  return { map, clock, evicted };
}

test('an entry that was used again outlasts one that was not', () => {
  const { map, evicted } = filled(3);
  map.use('k0');
  map.set('new', 0);
  expect(evicted).toEqual(['k1']);
});

test('when all were used again, one eviction looks at a few, and takes the longest unused of them', () => {
  const { map, clock, evicted } = filled(1000);
  map.use('k5');
  clock.now = 1000;
  for (const key of map.keys()) if (key !== 'k5') map.use(key);
  map.set('new', 0);
  expect([evicted, map.keys()[0]]).toEqual([['k5'], 'k32']);
});

test('idle entries are swept a few at a time, until none is left', () => {
  const { map, clock } = filled(10_000);
  clock.now = 61_000;
  map.set('new 0', 0);
  expect([map.peek('k9999'), map.keys().length > 9900]).toEqual([undefined, true]);
  for (let n = 1; n < 400; n++) map.set(`new ${n}`, n);
  expect(map.keys()).toHaveLength(400);
});

test('a key that was cut from a long string does not keep that string alive', () => {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  const heap = () => {
    collect();
    return process.memoryUsage().heapUsed;
  };
  const map = new RecentMap({ limit: 1000, idleMs: 60_000 }, Date.now);
  const before = heap();
  for (let n = 0; n < 1000; n++) map.set(Buffer.from(`session-${n}-`.padEnd(20_000, 'p')).toString().slice(0, 36), n);
  expect((heap() - before) / map.size).toBeLessThan(2000);
});
