import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { ANTHROPIC, newId, OPENAI, request, span } from '../support/otlp.mjs';
import { startServe } from '../support/process.mjs';
import { findServer, startRedis } from './redis-server.ts';

const GEMINI = { ...OPENAI, 'gen_ai.provider.name': 'gcp.gemini', 'gen_ai.request.model': 'gemini-2.5-pro' };
const failing = (route) => ({ ...route, 'error.type': '429' });

/** A turn's calls, and then its root. */
function turn(agoMs, onCalls, onRoot, routes) {
  const [traceId, startMs] = [newId(16), Date.now() - agoMs];
  const root = span({ traceId, startMs, endMs: startMs + 100 * routes.length, attributes: onRoot });
  const calls = routes.map((route, index) => {
    const times = { startMs: startMs + 100 * index, endMs: startMs + 100 * index + 90 };
    return span({ traceId, parentSpanId: root.spanId, ...times, attributes: { ...route, ...onCalls } });
  });
  return [...calls, root];
}

/** Each lists a turn's calls, and its batches in the order sent: the replica, and the positions of the spans. */
const SPLITS = [
  [
    [failing(OPENAI), ANTHROPIC],
    [0, 0],
    [1, 1, 2],
  ],
  [
    [failing(OPENAI), ANTHROPIC],
    [1, 1, 2],
    [0, 0],
  ],
  [
    [failing(OPENAI), ANTHROPIC],
    [0, 0],
    [1, 1],
    [0, 2],
  ],
  [
    [failing(OPENAI), failing(GEMINI), ANTHROPIC],
    [0, 0, 1],
    [1, 2, 3],
  ],
  [
    [failing(OPENAI), failing(GEMINI), ANTHROPIC],
    [0, 0],
    [1, 1, 2, 3],
  ],
  [
    [failing(OPENAI), failing(GEMINI), ANTHROPIC],
    [0, 0],
    [1, 1],
    [0, 2, 3],
  ],
];

test('a turn whose batches reach two replicas is one failover within 15 seconds, and is never exhausted', async () => {
  findServer();
  const { url } = await startRedis();
  const replicas = await Promise.all([0, 1].map(() => startServe([], { env: { FALLBACK_ALERT_REDIS_URL: url } })));
  onTestFinished(() => Promise.all(replicas.map((replica) => replica.stop())));
  const post = (replica, spans, service) =>
    fetch(`${replicas[replica].url}/v1/traces`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(request(spans, { service })),
    });

  const expected = [];
  const play = async (service, where, hasHistory, [routes, ...batches]) => {
    const session = { 'session.id': service };
    const names = [where === 'calls' ? session : {}, where === 'root' ? session : {}];
    expected.push(`${service} failover 1`);
    if (hasHistory) await post(0, turn(60_000, ...names, [OPENAI]), service);
    const spans = turn(1_000, ...names, routes);
    for (const [replica, ...positions] of batches)
      await post(
        replica,
        positions.map((position) => spans[position]),
        service,
      );
  };
  await Promise.all(
    ['calls', 'root', 'nowhere'].flatMap((where) =>
      [false, true].flatMap((hasHistory) =>
        SPLITS.map((split, index) => play(`${where}-${hasHistory}-${index}`, where, hasHistory, split)),
      ),
    ),
  );

  await sleep(15_000);
  const pages = await Promise.all(replicas.map(async ({ url }) => (await fetch(`${url}/metrics`)).text()));
  const found = [...pages.join('').matchAll(/^fallback_alert_findings_total\{(.*)\} ([1-9]\d*)$/gm)].map(
    ([, labels, count]) => `${/service="(.*?)"/.exec(labels)[1]} ${/kind="(\w+)"/.exec(labels)[1]} ${count}`,
  );
  expect(found.sort()).toEqual(expected.sort());
}, 90_000);
