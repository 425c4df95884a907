import { hash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import { upgrades } from '../migrations/upgrades.ts';
import { FAILOVER, GPT } from '../support/agent.mjs';
import { BEGAN_AT, play, setDate } from '../support/restart.ts';
import { findServer, startCluster, startRedis, startReplica } from './redis-server.ts';

let redis;
beforeAll(() => void findServer());
beforeEach(async () => {
  redis = await startRedis();
});

/** Release 0.2.0 kept the same records in Redis as in a folder. */
async function store(lines, server = redis) {
  for (const line of lines.trim().split('\n').slice(1)) {
    const [table, key, , record] = JSON.parse(line);
    const digest = hash('sha256', key, 'base64url').slice(0, 22);
    const name = /roster|switches|groups|outbox/.test(table) ? `{watched}${digest}` : `{${digest}}`;
    await server.send('SET', `fallback-alert:v2:${table}:${name}`, JSON.stringify(record));
  }
  return { redisUrl: server.url };
}

describe('on what release 0.2.0 stored', () => upgrades((lines) => store(lines)));

describe('with messages waiting', () => {
  const waiting = readFileSync('test/store/folder-format-1.jsonl', 'utf8');
  const flush = (replicas) => Promise.all(replicas.map(({ provider }) => provider.forceFlush()));
  beforeEach(() => setDate(BEGAN_AT + 30_000));

  test('replicas that start together on a cluster send each once', async () => {
    const cluster = await startCluster();
    await store(waiting, cluster);
    const replicas = [1, 2, 3].map(() => startReplica(cluster, {}, 'production'));
    await flush(replicas);
    await flush(replicas);
    expect(replicas.flatMap(({ sent }) => sent)).toHaveLength(2);
    expect(replicas.flatMap(({ warnings }) => warnings)).toEqual([]);
  });

  test('a replica that started while Redis was away converts them on rejoining', async () => {
    await store(waiting);
    redis.freeze();
    const replica = startReplica(redis, {}, 'production');
    await flush([replica]);
    redis.thaw();
    await vi.waitUntil(() => replica.sent.length === 2, { timeout: 30_000 });
    await play(replica, [['s1', [GPT]]]);
    expect(replica.found).toEqual(['s1 recovery']);
  });

  test('a record that cannot be converted gets a warning, and alerts go on', async () => {
    await store(waiting.replaceAll('"queue":[', '"queue":7,"was":['));
    const replica = startReplica(redis, {}, 'production');
    await play(replica, [['s9', FAILOVER]]);
    expect(replica.warnings).toContainEqual(expect.stringContaining('starts afresh'));
    expect(replica.sent).toMatchObject([{ kind: 'failover', incident: { sessions: 6 } }]);
  });
});
