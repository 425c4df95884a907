import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { context } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { isTracingSuppressed } from '@opentelemetry/core';
import { beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import { CLAUDE, GPT, keyOf, startAlerter } from '../support/alerts.ts';
import { append, itemsOf, listSpec, stateContract } from '../support/state-contract.ts';
import { findServer, startRedis } from './redis-server.ts';

let redis;
beforeAll(() => void findServer());
beforeEach(async () => {
  redis = await startRedis();
});

const eventually = (check) => vi.waitFor(check, { timeout: 30_000 });
const total = (replicas) => replicas.flatMap(({ sent }) => sent).reduce((sum, { count }) => sum + count, 0);

function startReplicas(count, options = {}) {
  return Array.from({ length: count }, () => {
    const state = redis.openState();
    return { state, ...startAlerter(options, state) };
  });
}

const flush = (replicas) => Promise.all(replicas.map(({ alerter }) => alerter.flush(10_000)));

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
  const replicas = startReplicas(1);
  replicas[0].signal('switch', { session: 'alice@example.com' });
  await flush(replicas);
  const keys = (await redis.send('KEYS', '*')).filter((key) => !/:(probe|turn)$/.test(key));
  expect(keys.map((key) => key.replace(/:[\w-]{22}$/, '')).sort()).toEqual(
    ['groups', 'outbox', 'pairs', 'throttle'].map((table) => `test:v1:${table}`),
  );
  for (const key of keys) expect(await redis.send('PTTL', key)).toBeGreaterThan(0);
});

test.each(['not json', '{"items":7}'])('the stored record %s gets a warning and starts afresh', async (junk) => {
  const state = redis.openState();
  const table = state.table(listSpec);
  await append(table, 'a', 1);
  await redis.send('SET', (await redis.send('KEYS', 'test:v1:list:*'))[0], junk);
  expect(await append(table, 'a', 2)).toBe(1);
  expect(state.warnings()).toEqual([expect.stringContaining('starts afresh')]);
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

test('sessions counted before, during and after an outage of Redis add up', async () => {
  const replicas = startReplicas(3);
  const failOver = async (round) => {
    for (let n = 0; n < 300; n++) replicas[n % 3].signal('failover', { session: `${round} ${n}` });
    await flush(replicas);
  };
  await failOver('before');
  await eventually(() => expect(total(replicas)).toBe(3));
  await flush(replicas);
  await redis.kill();
  await failOver('during');
  await redis.start();
  await eventually(() => expect(replicas.map(({ state }) => state.joins())).toEqual([2, 2, 2]));
  await failOver('after');
  for (const { alerter } of replicas) await alerter.shutdown(10_000);
  expect(replicas.flatMap(({ sent }) => sent)).toHaveLength(4);
  expect(total(replicas)).toBe(900);
});

test('a message queued while Redis was away is handed over on rejoining', async () => {
  const state = redis.openState();
  const stuck = startAlerter(
    { channels: [{ name: 'recorder', send: () => ({ status: 'retry', reason: 'No.' }) }] },
    state,
  );
  await stuck.alerter.flush(10_000);
  await redis.kill();
  stuck.signal('failover');
  await stuck.alerter.flush(10_000);
  await redis.start();
  const [other] = startReplicas(1);
  await eventually(() => expect(state.joins()).toBe(2));
  await stuck.alerter.shutdown(500);
  await eventually(() => expect(other.sent).toHaveLength(1));
});

test("replicas share a channel's pace", async () => {
  const times = [];
  const channel = { name: 'paced', limits: [{ messages: 1, perMs: 300 }], send: () => void times.push(Date.now()) };
  const replicas = startReplicas(3, { channels: [channel] });
  for (const [n, { signal }] of replicas.entries()) signal('failover', { session: `s${n}` });
  await eventually(() => expect(times).toHaveLength(3));
  expect(Math.min(times[1] - times[0], times[2] - times[1])).toBeGreaterThanOrEqual(300);
});

test('apps that share a server but alert elsewhere keep their own groups', async () => {
  const theirs = [];
  const [ours] = startReplicas(1);
  const [other] = startReplicas(1, { channels: [{ name: 'elsewhere', send: (alert) => void theirs.push(alert) }] });
  for (const session of 'abcde') ours.signal('failover', { session });
  await flush([ours]);
  await other.alerter.shutdown(10_000);
  await ours.alerter.shutdown(10_000);
  expect([total([ours]), theirs]).toEqual([5, []]);
});

test('a switch that one replica has found routine is routine on the next', async () => {
  const [first] = startReplicas(1);
  for (const session of 'abcd') {
    for (const route of [GPT, CLAUDE])
      first.alerter.outcome({ outcome: 'answered', service: 'bot', on: { key: keyOf(route) } });
    first.signal('switch', { session });
    await flush([first]);
  }
  const [second] = startReplicas(1);
  await flush([second]);
  second.signal('switch', { session: 'e' });
  await second.alerter.shutdown(10_000);
  expect([...first.sent, ...second.sent].map(({ type }) => type)).toEqual(['finding', 'finding', 'finding', 'notice']);
});
