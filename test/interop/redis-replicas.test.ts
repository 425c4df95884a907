import { beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { resolveConfig } from '../../src/config/resolve.ts';
import { createStage } from '../../src/engine/stage.ts';
import { readJsonSpans } from '../../src/otlp/json.ts';
import { FallbackAlertProcessor } from '../../src/sdk/processor.ts';
import { CLAUDE, FAILOVER, GPT, startAgent } from '../support/agent.mjs';
import { MINUTE, SECOND, startAlerter, startNode, startScript, useFakeTime } from '../support/alerts.ts';
import { failoverTurn, request } from '../support/otlp.mjs';
import { expectOutageTold } from '../support/outage-traffic.ts';
import { startServe } from '../support/process.mjs';
import { startTelegram } from '../support/telegram.ts';
import { roundTrips } from './redis-round-trips.ts';
import { findServer, startRedis } from './redis-server.ts';

let redis;
let telegram;
beforeAll(() => void findServer());
beforeEach(async () => {
  [redis, telegram] = await Promise.all([startRedis(), startTelegram()]);
  return telegram.close;
});

function startReplica(options = {}) {
  const warnings = [];
  const logger = { warn: (line) => warnings.push(line) };
  const replica = startAgent(FallbackAlertProcessor, {
    telegram: telegram.options,
    redisUrl: redis.url,
    logger,
    ...options,
  });
  onTestFinished(() => replica.provider.shutdown());
  return { ...replica, warnings };
}

const variables = () => ({ ...telegram.env, FALLBACK_ALERT_REDIS_URL: redis.url });
const post = ({ url }, spans) =>
  fetch(`${url}/v1/traces`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(request(spans, { service: 'bot' })),
  });
const firstWords = () => telegram.messages.map(({ text }) => /\w+/.exec(text)[0]);

test('a session whose turns land on two replicas gives one alert, one marker and one recovery', async () => {
  const [a, b] = [startReplica(), startReplica()];
  for (const [replica, route] of [
    [a, GPT],
    [b, CLAUDE],
    [a, CLAUDE],
    [b, CLAUDE],
    [a, GPT],
    [b, GPT],
  ]) {
    replica.turn('s1', [route]);
    await replica.provider.forceFlush();
  }
  const [first, ...muted] = firstWords();
  expect([first, muted.sort()]).toEqual(['Switch', ['Recovery', 'Routine']]);
  const marks = ({ spans }) =>
    spans.flatMap(({ name, attributes }) => (name === 'fallback.marker' ? attributes['fallback.kind'] : []));
  expect([marks(a), marks(b)]).toEqual([['recovery'], ['switch']]);
});

test('a processor and serve act as one', async () => {
  const serve = await startServe([], { env: variables() });
  onTestFinished(() => serve.stop());
  await post(serve, failoverTurn('s1'));
  await telegram.waitFor(1);
  const { turn } = startReplica();
  turn('s1', FAILOVER);
  turn('s1', [GPT]);
  await telegram.waitFor(2);
  expect(firstWords()).toEqual(['Failover', 'Recovery']);
});

/** A turn's failure, answer and root, as batches in the order that they arrive, each with the replica that gets it. */
const SPLITS = [
  [
    'the failure alone',
    ([failure, ...rest]) => [
      [0, [failure]],
      [1, rest],
    ],
  ],
  [
    'the answer alone',
    ([failure, answer, root]) => [
      [1, [answer]],
      [0, [failure, root]],
    ],
  ],
  [
    'the answer alone and late',
    ([failure, answer, root]) => [
      [0, [failure, root]],
      [1, [answer]],
    ],
  ],
  ['each span alone', (spans) => spans.map((span, replica) => [replica, [span]])],
];

test.each(SPLITS)(
  'when a load balancer gives one serve %s, the failover is told within 15 seconds',
  async (_, split) => {
    const batches = split(failoverTurn('s1'));
    const serves = await Promise.all(batches.map(() => startServe([], { env: variables() })));
    onTestFinished(() => Promise.all(serves.map((serve) => serve.stop())));
    for (const [replica, spans] of batches) await post(serves[replica], spans);
    await telegram.waitFor(1, 15_000);
    await Promise.all(serves.map((serve) => serve.stop()));
    expect(firstWords()).toEqual(['Failover']);
  },
);

test('three replicas and 10,000 sessions failing over give at most six messages, with exact counts', async () => {
  const replicas = Array.from({ length: 3 }, () => startReplica({ flushTimeoutMs: 60_000 }));
  for (let n = 0; n < 10_000; n++) {
    replicas[n % 3].turn(`s${n}`, FAILOVER);
    if (n % 50 === 0) await new Promise(setImmediate);
  }
  await Promise.all(replicas.map(({ provider }) => provider.forceFlush()));
  await Promise.all(replicas.map(({ provider }) => provider.shutdown()));
  expect(telegram.messages.length).toBeLessThanOrEqual(6);
  const onlooker = new FallbackAlertProcessor({ telegram: telegram.options, redisUrl: redis.url });
  onTestFinished(() => onlooker.shutdown());
  await onlooker.forceFlush();
  expect((await onlooker.status()).incidents).toMatchObject([{ sessions: 10_000, reasons: { rate_limit: 10_000 } }]);
  expect(telegram.requests.filter(({ status }) => status !== 200)).toEqual([]);
  expect(replicas.flatMap(({ warnings }) => warnings)).toEqual([]);
});

test('an alert whose replica is killed in mid-send arrives from another within 30 seconds', async () => {
  telegram.failNext('hang');
  const { child, ended } = startScript(['failover', 'wait'], variables());
  await telegram.waitForRequests(1);
  child.kill('SIGKILL');
  await ended;
  startReplica();
  await telegram.waitFor(1, 30_000);
  expect(firstWords()).toEqual(['Failover']);
});

test('with Redis killed in mid-run alerts continue, and no span is lost', async () => {
  const { turn, provider, spans, warnings } = startReplica();
  turn('before', FAILOVER);
  await provider.forceFlush();
  redis.freeze();
  turn('during', FAILOVER);
  await new Promise(setImmediate);
  await redis.kill();
  turn('before', [CLAUDE]);
  turn('after', FAILOVER);
  await provider.forceFlush();
  expect(telegram.messages.map(({ text }) => /Session: (\w+)/.exec(text)[1])).toEqual(['before', 'during', 'after']);
  expect(spans.filter(({ name }) => name !== 'fallback.marker')).toHaveLength(11);
  expect(warnings).toEqual([expect.stringContaining('will rejoin')]);
});

test('the connection does not keep a process alive, and a flush does', async () => {
  expect(await startScript(['failover', 'flush'], variables()).ended).toMatchObject({ code: 0, stderr: '' });
  expect(firstWords()).toEqual(['Failover']);
  await redis.kill();
  expect(await startScript(['failover', 'flush'], variables()).ended).toMatchObject({ code: 0 });
  expect(firstWords()).toEqual(['Failover', 'Failover']);
});

test('`fallback-alert test` checks the server, and its password', async () => {
  const run = (env) => startNode(['dist/cli.mjs', 'test'], { ...variables(), ...env }).ended;
  expect(await run()).toMatchObject({ code: 0, stdout: expect.stringMatching(/Redis at \S+ works/) });
  const wrong = await run({ FALLBACK_ALERT_REDIS_URL: redis.url.replace('hush', 'wrong') });
  expect(wrong).toMatchObject({ code: 1, stderr: expect.stringContaining('WRONGPASS') });
});

test("two bots that write to one chat do not send each other's alerts", async () => {
  telegram.failAll({ status: 502 });
  const mine = startReplica();
  mine.turn('s1', FAILOVER);
  await telegram.waitForRequests(1);
  const other = startReplica({ telegram: { ...telegram.options, botToken: '42:revoked' } });
  await other.provider.forceFlush();
  // A shutdown keeps trying for as long as its outbox holds anything, and would say what it left.
  await other.provider.shutdown();
  await telegram.heal();
  await telegram.waitFor(1, 30_000);
  expect([other.warnings, firstWords()]).toEqual([[], ['Failover']]);
});

describe('on fake time', () => {
  beforeEach(useFakeTime);

  /** Time stands still while Redis is at work, so that neither connecting nor a command times out. */
  async function pass(ms) {
    let over = false;
    setTimeout(() => {
      over = true;
    }, ms);
    for (;;) {
      await roundTrips();
      if (over) return;
      vi.advanceTimersToNextTimer();
    }
  }

  async function startAlerters(count) {
    const replicas = Array.from({ length: count }, () => {
      const state = redis.openState();
      return { state, ...startAlerter({}, state) };
    });
    while (replicas.some(({ state }) => state.joins() === 0)) await new Promise(setImmediate);
    await pass(0);
    return replicas;
  }

  test.each([
    { seed: 4, perMinute: 12 },
    { seed: 5, perMinute: 60 },
    { seed: 6, perMinute: 300 },
  ])('three stages tell one incident of $perMinute turns a minute, in time and exactly', async (traffic) => {
    // The package is loaded by then, so that the stages connect before their first batch.
    await startAlerters(1);
    await expectOutageTold({ ...traffic, replicas: 3, pass, options: { redisUrl: redis.url } });
  });

  test.each(SPLITS)('turns of which one stage gets %s never page, however long the others wait', async (_, split) => {
    await startAlerters(1);
    const heard = [];
    const config = resolveConfig(
      { redisUrl: redis.url, channels: [{ name: 'chat', send: (alert) => void heard.push(alert) }] },
      {},
    );
    const stages = [1, 2, 3].map(() => createStage(config, () => {}));
    for (let n = 0; n < 8; n++) {
      for (const [replica, spans] of split(failoverTurn(`s${n}`))) {
        stages[replica].ingest(readJsonSpans(request(spans)));
        await pass(SECOND);
      }
    }
    await pass(12 * MINUTE);
    await Promise.all([...stages.map((stage) => stage.shutdown()), pass(SECOND)]);
    expect(new Set(heard.map(({ kind, incident }) => `${kind} ${incident.worstLevel}`))).toEqual(
      new Set(['failover fallback']),
    );
  });

  test('the answers that only another replica sees end an incident, and each board shows it', async () => {
    const replicas = await startAlerters(3);
    const [troubled, well, idle] = replicas;
    for (const session of 'abcde') troubled.signal('failover', { session });
    await pass(30 * SECOND);
    expect(idle.alerter.board.open()).toEqual(troubled.alerter.board.open());
    expect(idle.alerter.board.open()).toMatchObject([{ impact: { sessions: 5 } }]);
    well.call(GPT);
    await pass(3 * MINUTE);
    expect(replicas.flatMap(({ alerter }) => alerter.board.open())).toEqual([]);
    expect(replicas.flatMap(({ sent }) => sent).filter(({ kind }) => kind === 'recovery')).toHaveLength(1);
  });

  test('healthy calls, before and after an incident, are counted with two updates in five seconds', async () => {
    const [{ call, signal }] = await startAlerters(1);
    for (let round = 0; round < 2; round++) {
      const before = await redis.commands(/^eval$/);
      for (let second = 0; second < 270; second++) {
        for (let n = 0; n < 5; n++) call(GPT, { session: `s${second} ${n}` });
        await pass(SECOND);
      }
      expect((await redis.commands(/^eval$/)) - before).toBeLessThanOrEqual((2 * 270) / 5 + 10);
      for (const kind of ['failover', 'recovery']) signal(kind);
      await pass(MINUTE);
    }
  });

  test('sessions that were counted while Redis was out of reach are added when it is back', async () => {
    const replicas = await startAlerters(3);
    const failOver = async (round) => {
      for (let n = 0; n < 300; n++) replicas[n % 3].signal('failover', { session: `${round} ${n}` });
      await pass(SECOND);
    };
    await failOver('before');
    await redis.send('CONFIG', 'SET', 'maxmemory', '1');
    await failOver('during');
    await redis.send('CONFIG', 'SET', 'maxmemory', '0');
    while (replicas.some(({ state }) => state.joins() < 2)) await pass(SECOND);
    await failOver('after');
    replicas[0].call(GPT);
    await pass(4 * MINUTE);
    const allClears = replicas.flatMap(({ sent }) => sent).filter(({ kind }) => kind === 'recovery');
    expect(allClears).toMatchObject([{ incident: { sessions: 900, failedCalls: 900, fallbackCalls: 900 } }]);
  });
});
