import { once } from 'node:events';
import { connect } from 'node:net';
import { createServer } from 'node:tls';
import { beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { FAILOVER, GPT } from '../support/agent.mjs';
import { makeCertificate } from '../support/certificate.ts';
import { startProcess } from '../support/process.mjs';
import { expectHealthyJobToBeQuiet } from '../support/restart.ts';
import { append, listSpec } from '../support/state-contract.ts';
import { startTelegram } from '../support/telegram.ts';
import { roundTrips } from './redis-round-trips.ts';
import { findServer, startCluster, startRedis, startReplica } from './redis-server.ts';

beforeAll(() => void findServer());

const SECOND = 1000;

function useFakeTime() {
  vi.useFakeTimers({ toFake: ['Date', 'setTimeout', 'clearTimeout', 'setInterval', 'clearInterval'] });
}

/** Lets fake time pass a second at a time, and stand still while a command is on its way. */
async function pass(ms) {
  for (let passed = 0; passed < ms; passed += SECOND) {
    await vi.advanceTimersByTimeAsync(SECOND);
    await roundTrips();
  }
}

test('the host name is sent in the TLS handshake, for hosts that route by it', async () => {
  const [redis, telegram] = await Promise.all([startRedis(), startTelegram()]);
  const { cert, key, certFile } = makeCertificate('redis');
  const names = [];
  const front = createServer({ cert, key }, (socket) => {
    names.push(socket.servername);
    const back = connect(redis.port, '127.0.0.1');
    for (const end of [socket, back]) end.on('error', () => {});
    socket.pipe(back).pipe(socket);
  });
  await once(front.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void front.close());
  onTestFinished(telegram.close);

  for (const host of ['localhost', '127.0.0.1']) {
    const url = redis.url.replace('redis:', 'rediss:').replace(/@.*/, `@${host}:${front.address().port}`);
    const env = { ...telegram.env, FALLBACK_ALERT_REDIS_URL: url, NODE_EXTRA_CA_CERTS: certFile };
    const run = await startProcess(process.execPath, ['dist/cli.mjs', 'test'], { ready: /Redis at \S+ works/, env });
    await run.stop();
  }
  expect(names).toEqual(['localhost', false]);
});

describe('in cluster mode', () => {
  test('two replicas act as one, and one finds the alert that the other could not send', async () => {
    const redis = await startCluster();
    useFakeTime();
    const stuck = { name: 'recorder', send: () => ({ status: 'retry', reason: 'No.' }) };
    const [first, second] = [startReplica(redis, { channels: [stuck], flushTimeoutMs: 100 }), startReplica(redis)];
    onTestFinished(() => void vi.useRealTimers());
    await second.provider.forceFlush();
    first.turn('s1', FAILOVER);
    await first.provider.forceFlush();
    await Promise.all([first.provider.shutdown(), pass(SECOND)]);
    await pass(28 * SECOND);
    expect(second.sent.map(({ kind }) => kind)).toEqual(['failover']);

    second.turn('s1', [GPT]);
    await second.provider.forceFlush();
    expect([second.found, second.warnings]).toEqual([['s1 recovery'], []]);
  });

  test('records that are not watched spread over the slots', async () => {
    const redis = await startCluster();
    const table = redis.openState().table(listSpec);
    await Promise.all([...'abcd'].map((key) => append(table, key, 1)));
    const keys = await redis.send('KEYS', 'test:v3:list:*');
    expect(new Set(await Promise.all(keys.map((key) => redis.send('CLUSTER', 'KEYSLOT', key)))).size).toBe(4);
  });
});

test('an idle replica with several channels sends under 100,000 commands a month, also after an outage', async () => {
  const redis = await startRedis();
  useFakeTime();
  const channels = ['one', 'two', 'three'].map((name) => ({ name, send() {} }));
  const { turn, provider, warnings } = startReplica(redis, { channels });
  onTestFinished(() => void vi.useRealTimers());
  for (const calls of [FAILOVER, [GPT]]) {
    turn('s1', calls);
    await provider.forceFlush();
  }
  await pass(180 * SECOND);
  const before = await redis.commands();
  const seconds = 20 * 27;
  await pass(seconds * SECOND);
  const perMonth = (((await redis.commands()) - before) / seconds) * 31 * 86_400;
  expect([perMonth > 0, warnings]).toEqual([true, []]);
  expect(perMonth).toBeLessThan(100_000);
});

test('an open incident with no calls costs nothing, and still ends when the replica that saw its answer has gone', async () => {
  const redis = await startRedis();
  useFakeTime();
  const [idle, other] = [startReplica(redis), startReplica(redis)];
  onTestFinished(() => void vi.useRealTimers());
  idle.turn('s1', FAILOVER);
  await idle.provider.forceFlush();
  await pass(360 * SECOND);
  const before = await redis.commands(/^eval$/);
  await pass(900 * SECOND);
  expect(await redis.commands(/^eval$/)).toBe(before);

  other.turn('s2', [GPT]);
  await other.provider.shutdown();
  await pass(150 * SECOND);
  expect(idle.sent.at(-1).incident.status).toBe('resolved');
});

test('a job whose runs fail now and then, with answers between, is not down', async () =>
  expectHealthyJobToBeQuiet({ redisUrl: (await startRedis()).url }));

test('a healthy call costs one round trip, that of its lane', async () => {
  const redis = await startRedis();
  const { turn, provider } = startReplica(redis);
  turn('s1', [GPT]);
  turn('troubled', FAILOVER);
  await provider.forceFlush();
  const before = await redis.commands(/^eval$/);
  for (let n = 0; n < 100; n++) {
    turn('s1', [GPT]);
    await roundTrips();
  }
  expect((await redis.commands(/^eval$/)) - before).toBeLessThan(110);
});
