import { AsyncLocalStorage } from 'node:async_hooks';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { context } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { isTracingSuppressed } from '@opentelemetry/core';
import { beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { FAILOVER } from '../support/agent.mjs';
import { append, itemsOf, listSpec, stateContract } from '../support/state-contract.ts';
import { findServer, startRedis, startReplica } from './redis-server.ts';

let redis;
beforeAll(() => void findServer());
beforeEach(async () => {
  redis = await startRedis();
});

const eventually = (check) => vi.waitFor(check, { timeout: 30_000 });

describe('the state contract', () => stateContract(() => redis.openState()));

test('replicas that update one record at once lose no update', async () => {
  const states = [redis.openState(), redis.openState(), redis.openState()];
  const tables = states.map((state) => state.table(listSpec));
  const work = tables.map(async (table, replica) => {
    for (let n = 0; n < 100; n++) await append(table, 'a', replica * 100 + n);
  });
  await Promise.all(work);
  expect((await itemsOf(tables[0], 'a')).sort((a, b) => a - b)).toEqual([...Array(300).keys()]);
  expect(states.flatMap((state) => state.warnings())).toEqual([]);
});

test('a replica that writes without pause does not shut another out', async () => {
  const [busy, other] = [redis.openState(), redis.openState()].map((state) => state.table(listSpec));
  await append(other, 'a', 'warm-up');
  let got = false;
  const writing = (async () => {
    for (let n = 0; n < 3000 && !got; n++) await append(busy, 'a', n);
    return got;
  })();
  await append(busy, 'a', 'ahead');
  await append(other, 'a', 'mine');
  got = true;
  expect(await writing).toBe(true);
});

test('every key has the prefix, the format version and an expiry, and none names a session', async () => {
  const { turn, provider } = startReplica(redis, { redisPrefix: 'test' });
  turn('alice@example.com', FAILOVER);
  await provider.forceFlush();
  const keys = (await redis.send('KEYS', '*')).filter((key) => !/:(\{probe\}|turn)$/.test(key));
  expect(keys.length).toBeGreaterThan(2);
  for (const key of keys) expect(key).toMatch(/^test:v3:[a-z-]+:(\{[\w-]{22}\}|\{watched\}[\w-]{22})$/);
  for (const key of keys) expect(await redis.send('PTTL', key)).toBeGreaterThan(0);
});

test.each(['not json', '{"items":7}'])('the stored record %s gets a warning and starts afresh', async (junk) => {
  const state = redis.openState();
  const table = state.table(listSpec);
  await append(table, 'a', 1);
  await redis.send('SET', (await redis.send('KEYS', 'test:v3:list:*'))[0], junk);
  expect(await append(table, 'a', 2)).toBe(1);
  expect(state.warnings()).toEqual([expect.stringContaining('starts afresh')]);
});

test('when Redis goes back to an older copy, a record with a version goes on from the newer one', async () => {
  const table = redis.openState().table({ ...listSpec, versionOf: ({ items }) => items.length });
  await append(table, 'a', 1);
  const [key] = await redis.send('KEYS', 'test:v3:list:*');
  const older = await redis.send('GET', key);
  await append(table, 'a', 2);
  await redis.send('SET', key, older);
  await append(table, 'a', 3);
  expect(await itemsOf(redis.openState().table(listSpec), 'a')).toEqual([1, 2, 3]);
});

test('every command is sent with tracing suppressed', async () => {
  const suppressed = new Set();
  const record = () => suppressed.add(isTracingSuppressed(context.active()));
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  subscribe('tracing:node-redis:command:start', record);
  await append(redis.openState().table(listSpec), 'a', 1);
  unsubscribe('tracing:node-redis:command:start', record);
  context.disable();
  expect([...suppressed]).toEqual([true]);
});

test('a wrong password gets one warning that does not hold it', async () => {
  const state = redis.openState({ url: redis.url.replace(/:hush.*@/, ':wrong-secret@') });
  expect(await append(state.table(listSpec), 'a', 1)).toBe(1);
  expect(state.warnings()).toEqual([expect.stringContaining('WRONGPASS')]);
  expect(state.warnings()[0]).not.toContain('wrong-secret');
});

test.each([
  ['frozen', () => redis.freeze(), () => redis.thaw()],
  ['full', () => redis.send('CONFIG', 'SET', 'maxmemory', '1'), () => redis.send('CONFIG', 'SET', 'maxmemory', '0')],
  ['killed, and back empty', () => redis.kill(), () => redis.start()],
])('with the server %s a replica goes on from its own copy, warns once and rejoins', async (_, stop, resume) => {
  const state = redis.openState();
  const table = state.table(listSpec);
  await append(table, 'a', 1);
  await stop();
  expect(await append(table, 'a', 2)).toBe(2);
  await resume();
  await eventually(() => expect(state.joins()).toBe(2));
  await append(table, 'a', 3);
  expect(await itemsOf(redis.openState().table(listSpec), 'a')).toEqual([1, 2, 3]);
  expect(state.warnings()).toEqual([expect.stringContaining('will rejoin')]);
  expect(state.warnings()[0]).not.toContain('hush');
});

test('settled does not wait for updates that were made after it', async () => {
  const state = redis.openState();
  const table = state.table(listSpec);
  let settled = false;
  let rounds = 0;
  // Two chains, half a round trip apart, so that some update is always in flight.
  const keepBusy = async (key) => {
    while (!settled && ++rounds < 2000) await append(table, key, 1);
  };
  const busy = [keepBusy('a'), append(table, 'b', 0).then(() => keepBusy('b'))];
  await state.settled();
  settled = true;
  await Promise.all(busy);
  expect(rounds).toBeLessThan(20);
});

test('a replica that never gets its turn at a record gives up, warns, and hands its change over later', async () => {
  const state = redis.openState();
  const table = state.table(listSpec);
  await append(table, 'a', 1);
  const turn = `${(await redis.send('KEYS', 'test:v3:list:*'))[0]}:turn`;
  await redis.send('SET', turn, '0');
  expect(await append(table, 'a', 2)).toBe(2);
  expect(state.warnings()).toEqual([expect.stringContaining('100 times in a row')]);
  await redis.send('DEL', turn);
  await append(table, 'a', 3);
  expect(await itemsOf(redis.openState().table(listSpec), 'a')).toEqual([1, 2, 3]);
});

test('a table takes no memory for records that it does not hold', async () => {
  const state = redis.openState();
  const before = process.memoryUsage();
  const table = state.table({ ...listSpec, limit: 50_000_000 });
  const after = process.memoryUsage();
  expect(after.heapUsed + after.arrayBuffers - before.heapUsed - before.arrayBuffers).toBeLessThan(5_000_000);
  expect(await append(table, 'a', 1)).toBe(1);
});

test('callbacks run outside the request that made the update', async () => {
  const request = new AsyncLocalStorage();
  const table = request.run('first', () => redis.openState().table(listSpec));
  const seen = await request.run(
    'second',
    () =>
      new Promise((resolve) =>
        table.update(
          'a',
          () => {},
          () => resolve(request.getStore()),
        ),
      ),
  );
  expect(seen).toBeUndefined();
});

describe('a watched record', () => {
  const watchedSpec = { ...listSpec, watched: true };

  async function watch(state) {
    const table = state.table(watchedSpec);
    const seen = [];
    table.watch('a', () => seen.push([...table.peek('a').items]));
    await state.settled();
    return { table, seen };
  }

  test("is read at the start, and within 27 seconds of another replica's change", async () => {
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
    onTestFinished(() => void vi.useRealTimers());
    const other = redis.openState().table(watchedSpec);
    await append(other, 'a', 1);
    const { seen } = await watch(redis.openState());
    await append(other, 'a', 2);
    vi.advanceTimersByTime(27_000);
    await eventually(() => expect(seen).toEqual([[1], [1, 2]]));
  });

  test('is handed over on rejoining, with no further update', async () => {
    const state = redis.openState();
    const { table, seen } = await watch(state);
    await redis.kill();
    await append(table, 'a', 1);
    expect([state.durable, state.saveAtExit()]).toEqual([false, false]);
    await redis.start();
    await eventually(() => expect(seen.at(-1)).toEqual([1]));
    expect(await itemsOf(redis.openState().table(watchedSpec), 'a')).toEqual([1]);
    expect([state.durable, state.saveAtExit()]).toEqual([true, true]);
  });
});
