import { readFileSync, writeFileSync } from 'node:fs';
import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { CLAUDE, FAILOVER, GPT } from '../support/agent.mjs';
import { beforeTheKill, expectToCarryOn, LLAMA, play, setDate } from '../support/restart.ts';
import { findServer, startRedis, startReplica } from './redis-server.ts';

// Later releases must go on opening these files, so none is rewritten once released. A new format gets a new file.
const pinned = (format) => new URL(`redis-format-${format}.json`, import.meta.url);
const read = (format) => JSON.parse(readFileSync(pinned(format), 'utf8'));

let redis;
beforeAll(() => void findServer());
beforeEach(async () => {
  redis = await startRedis();
});

async function dump() {
  const keys = (await redis.send('KEYS', '*')).filter((key) => !/:(\{probe\}|turn)$/.test(key)).sort();
  const texts = await redis.send('MGET', ...keys);
  return Object.fromEntries(keys.map((key, index) => [key, JSON.parse(texts[index])]));
}

async function load(records) {
  await redis.send('FLUSHALL');
  await redis.send('MSET', ...Object.entries(records).flatMap(([key, record]) => [key, JSON.stringify(record)]));
}

test('primaries, the open incident and waiting alerts are carried over a kill', async () => {
  const records = await beforeTheKill({ redisUrl: redis.url }, dump);
  if (process.env.PIN_FORMATS) writeFileSync(pinned(3), `${JSON.stringify({ records }, null, 2)}\n`);
  await load(records);
  await expectToCarryOn({ redisUrl: redis.url });
});

test.each([2, 3])('records in format %i are carried on from', async (format) => {
  await load(read(format).records);
  await expectToCarryOn({ redisUrl: redis.url }, format === 2);
});

describe.each([
  ['no environment', undefined],
  ['an environment', 'production'],
])('records in format 1, when the spans now have %s', (_, environment) => {
  const titles = ({ sent }) => sent.splice(0).map(({ title }) => title.replace(/^\S+ |:.*/g, ''));
  let replica;

  beforeEach(async () => {
    const { savedAt, records } = read(1);
    await load(records);
    setDate(savedAt + 30_000);
    replica = startReplica(redis, {}, environment);
    await replica.provider.forceFlush();
    return () => expect(replica.warnings).toEqual([]);
  });

  test('the waiting message and the counts not yet told are sent, and only once', async () => {
    expect(replica.sent[0].fields).toContainEqual({ label: 'Session', value: 'failed-over-3' });
    await replica.provider.shutdown();
    const counts = replica.sent.map(({ count }) => count);
    expect(titles(replica)).toEqual(['Failover', 'Failover']);
    expect(counts).toEqual([1, 2]);

    const next = startReplica(redis, {}, environment);
    await next.provider.shutdown();
    expect(titles(next)).toEqual([]);
  });

  test('each session keeps its primary', async () => {
    await play(replica, [
      ['failed-over-1', [CLAUDE]],
      ['failed-over-2', [GPT]],
      ['steady', [LLAMA]],
    ]);
    expect(replica.found).toEqual(['failed-over-2 recovery', 'steady switch']);
  });

  test('an announced fallback gets its recovery, and its session is still throttled', async () => {
    titles(replica);
    await play(replica, [
      ['failed-over-2', [GPT]],
      ['failed-over-2', FAILOVER],
    ]);
    expect([replica.found, titles(replica)]).toEqual([
      ['failed-over-2 recovery', 'failed-over-2 failover'],
      ['Recovery'],
    ]);
  });

  // Format 1 knew no environments, and what is routine is kept for each.
  if (environment) return;
  test('a switch that was routine still is', async () => {
    titles(replica);
    await play(replica, [['steady', [LLAMA]]]);
    expect([replica.found, titles(replica)]).toEqual([['steady switch'], []]);
  });
});
