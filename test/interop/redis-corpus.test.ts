import { beforeAll, expect, test } from 'vitest';
import { resolveConfig } from '../../src/config/resolve.ts';
import { createStage } from '../../src/engine/stage.ts';
import { readJsonSpans } from '../../src/otlp/json.ts';
import { cases } from '../support/corpus.ts';
import { findServer, startRedis } from './redis-server.ts';

beforeAll(() => void findServer());

async function findingsOf(requests, options = {}, pause = () => {}) {
  const findings = [];
  const stage = createStage(
    resolveConfig({ ...options, onFinding: (finding) => findings.push(finding) }, {}),
    () => {},
  );
  for (const request of requests) {
    stage.ingest(readJsonSpans(request));
    await pause();
  }
  await stage.shutdown();
  return findings.map((finding) => JSON.stringify(finding)).sort();
}

test('the corpus gives the same findings with its lanes in Redis as in memory', async () => {
  const redis = await startRedis();
  // Gives the lanes time for their round trip as JSON between requests.
  const pause = () => redis.commands();
  for (const { file, requests } of cases) {
    const shared = await findingsOf(requests, { redisUrl: redis.url, redisPrefix: file }, pause);
    expect.soft(shared, file).toEqual(await findingsOf(requests));
  }
});
