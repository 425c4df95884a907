import { hash } from 'node:crypto';
import { beforeAll, beforeEach, expect, test, vi } from 'vitest';
import { append, itemsOf, listSpec } from '../support/state-contract.ts';
import { findServer, startRedis } from './redis-server.ts';

let redis;
beforeAll(() => void findServer());
beforeEach(async () => {
  redis = await startRedis();
});

const OLD_KEY = `test:v1:old:${hash('sha256', 'A', 'base64url').slice(0, 22)}`;
const spec = {
  ...listSpec,
  format1: {
    table: 'old',
    keyOf: (key) => key[0].toUpperCase(),
    upgrade: ({ words }) => ({ items: words.split(' ') }),
  },
  merge: (shared, local) => shared.items.push(...local.items),
};
const storeOld = (text = '{"words":"x y"}') => redis.send('SET', OLD_KEY, text, 'EX', '1000');
const newTable = (changes = {}) => redis.openState().table({ ...spec, ...changes });

test('a key with no record opens its format 1 record, once for all replicas', async () => {
  await storeOld();
  await Promise.all([1, 2, 3].map((item) => append(newTable(), 'a', item)));
  expect((await itemsOf(newTable(), 'a')).sort()).toEqual([1, 2, 3, 'x', 'y']);
});

test('an opened record does not come back when its successor has gone, or for another key', async () => {
  await storeOld();
  await append(newTable(), 'a', 1);
  await redis.send('DEL', ...(await redis.send('KEYS', 'test:v2:*')));
  expect([await itemsOf(newTable(), 'a'), await itemsOf(newTable(), 'another')]).toEqual([[], []]);
});

test('an opened record is still there for older replicas and for another table, and expires as it would have', async () => {
  await storeOld();
  await append(newTable(), 'a', 1);
  expect(JSON.parse(await redis.send('GET', OLD_KEY))).toMatchObject({ words: 'x y' });
  expect(await redis.send('TTL', OLD_KEY)).toBeGreaterThan(900);
  expect(await itemsOf(newTable({ name: 'other' }), 'a')).toEqual(['x', 'y']);
});

test('a replica that started while Redis was away opens the record on rejoining', async () => {
  await storeOld();
  redis.freeze();
  const state = redis.openState();
  const table = state.table(spec);
  await append(table, 'a', 1);
  redis.thaw();
  await vi.waitUntil(() => state.durable, { timeout: 30_000 });
  expect(await itemsOf(table, 'a')).toEqual(['x', 'y', 1]);
});

test('a record that cannot be upgraded gets a warning and starts afresh', async () => {
  await storeOld('{"words":7}');
  const state = redis.openState();
  expect(await append(state.table(spec), 'a', 1)).toBe(1);
  expect(state.warnings()).toEqual([expect.stringContaining('starts afresh')]);
});
