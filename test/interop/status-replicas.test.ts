import { beforeAll, expect, test } from 'vitest';
import { failoverTurn, OPENAI, request, turn } from '../support/otlp.mjs';
import { startTestServer } from '../support/server.ts';
import { findServer, startRedis } from './redis-server.ts';

beforeAll(() => void findServer());

test('with Redis, a replica that had no traffic shows what the others saw, decided and sent', async () => {
  const redis = await startRedis();
  const start = () => startTestServer({ options: { redisUrl: redis.url, channels: [{ name: 'pager', send() {} }] } });
  const [one, other, idle] = await Promise.all([start(), start(), start()]);
  const read = async () => (await fetch(`${idle.url}/status`)).json();
  expect((await read()).routes).toEqual([]);

  await one.post(request(turn('s1', [[OPENAI]])));
  await one.close();
  await other.post(request(failoverTurn('s2')));
  await other.post(Buffer.from('hello'), { 'content-type': 'text/plain' });
  await other.close();
  expect(await read()).toMatchObject({
    routes: [{ level: 'fallback', lastHour: { answered: 1, stoodIn: 1 } }, { standsInFor: [{ model: 'gpt-4o' }] }],
    incidents: [{ status: 'open' }],
    decisions: [{ finding: { session: 's2' }, told: true }],
    destinations: [{ name: 'pager', lastSentAt: expect.any(String) }],
    warnings: [expect.stringContaining('Refused traces')],
  });
});
