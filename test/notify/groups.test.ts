import fc from 'fast-check';
import { beforeEach, expect, test } from 'vitest';
import { clarifySignal, HOUR, MINUTE, pass, SECOND, startAlerter, useFakeTime } from '../support/alerts.ts';

beforeEach(useFakeTime);

const counts = (sent) => sent.map(({ count }) => count);

function start(options) {
  const app = startAlerter(options);
  const ask = (session, { disposition = 'failed', ...place } = {}) => {
    const signal = clarifySignal({ outcome: 'undelivered', disposition }, session);
    app.alerter.signal({ ...signal, finding: { ...signal.finding, ...place } });
  };
  return { ...app, ask };
}

test('the first three questions get their own message, and the rest a summary with sample traces', async () => {
  const { ask, sent } = start();
  for (let n = 0; n < 13; n++) ask(`s${n}`, { disposition: n < 10 ? 'failed' : 'declined', environment: 'production' });
  await pass(MINUTE - 1);
  expect(counts(sent)).toEqual([1, 1, 1]);
  await pass(1);
  expect(sent[3].text.split('\n').slice(0, 4)).toEqual([
    '🚨 10 more sessions had a question go undelivered',
    'Service: bot (production)',
    'Dispositions: failed ×7, declined ×3',
    'In the last: 1 min',
  ]);
  expect(sent[3].traces).toHaveLength(3);
});

test('summaries come at doubling gaps, up to an hour', async () => {
  const { ask, sent } = start();
  const startedAt = Date.now();
  for (let n = 0; n < 4 * 60 * 4; n++) {
    ask(`s${n}`);
    await pass(15 * SECOND);
  }
  expect(sent.slice(3).map(({ at }) => (at - startedAt) / MINUTE)).toEqual([1, 3, 7, 15, 31, 63, 123, 183]);
});

test('a surge behind a trickle is summarised within two minutes', async () => {
  const { ask, sent } = start();
  for (let n = 0; n < 40; n++) {
    ask(`trickle-${n}`);
    await pass(5 * MINUTE);
  }
  sent.length = 0;
  for (let n = 0; n < 500; n++) ask(`surge-${n}`);
  await pass(2 * MINUTE);
  expect(sent).toHaveLength(1);
  expect(sent[0].count).toBeGreaterThanOrEqual(500);
});

test('a summary counts a session once, however often it alerted', async () => {
  const { ask, sent } = start({ throttleSeconds: 1 });
  for (let round = 0; round < 20; round++) {
    for (const session of 'abcde') {
      ask(session);
      await pass(400);
    }
  }
  await pass(MINUTE);
  expect(counts(sent)).toEqual([1, 1, 1, 5]);
});

test('a group that has been quiet for 15 minutes starts afresh', async () => {
  const { ask, sent } = start();
  for (const session of 'abc') ask(session);
  await pass(15 * MINUTE - 1);
  ask('d');
  await pass(15 * MINUTE);
  ask('e');
  await pass(0);
  expect(sent.map(({ type }) => type)).toEqual(['finding', 'finding', 'finding', 'summary', 'finding']);
});

test('a flush leaves a summary that is not due, and a shutdown sends it', async () => {
  const { alerter, ask, sent } = start();
  for (const session of 'abcde') ask(session);
  await alerter.flush(SECOND);
  expect(counts(sent)).toEqual([1, 1, 1]);
  await Promise.all([alerter.shutdown(SECOND), alerter.shutdown(SECOND)]);
  expect(counts(sent)).toEqual([1, 1, 1, 2]);
});

test('whatever the services and the timing, every session is counted exactly once', async () => {
  const step = fc.record({ service: fc.nat(30), wait: fc.constantFrom(0, 0, 0, SECOND, MINUTE, 15 * MINUTE) });
  const property = fc.asyncProperty(fc.array(step, { maxLength: 120, size: 'max' }), async (steps) => {
    const { ask, sent } = start();
    for (const [n, { service, wait }] of steps.entries()) {
      ask(`s${n}`, { service: `bot-${service % (1 + (n % 31))}` });
      if (wait > 0) await pass(wait);
    }
    await pass(HOUR);
    expect(counts(sent).reduce((sum, count) => sum + count, 0)).toBe(steps.length);
  });
  await fc.assert(property, { seed: 5, numRuns: 15 });
});
