import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { AlertmanagerFeed } from '../../src/channels/alertmanager/index.ts';
import { resolveConfig } from '../../src/config/resolve.ts';
import { clarifySignal, MINUTE, pass, SECOND, startScript, useFakeTime } from '../support/alerts.ts';
import { startApp } from '../support/app.ts';
import { incidentState } from '../support/incident-state.ts';
import { startReceiver } from '../support/receiver.ts';

// What is posted, and when. test/interop/on-call.test.ts checks what the real Alertmanager makes of it.

beforeEach(useFakeTime);

const UNDELIVERED = { disposition: 'failed', outcome: 'undelivered' };

function startFeed(alertmanagerUrl, options = {}) {
  const [lines, counted] = [[], []];
  const board = { states: [] };
  const config = resolveConfig({ alertmanagerUrl, logger: { warn: (line) => lines.push(line) }, ...options }, {});
  const feed = new AlertmanagerFeed(
    config,
    () => board.states,
    (result) => counted.push(result),
  );
  onTestFinished(() => Promise.all([feed.shutdown(1), vi.isFakeTimers() && vi.advanceTimersByTimeAsync(1)]));
  function show(...states) {
    board.states = states;
    feed.lookSoon();
    return pass(SECOND);
  }
  return { feed, board, show, lines, counted };
}

async function start(answer, options) {
  const receiver = await startReceiver(answer);
  return { ...receiver, ...startFeed(receiver.url, options) };
}

const inShort = ({ body, at }) =>
  body.map(({ labels, endsAt }) => `${labels.severity} ${Date.parse(endsAt) > at ? 'firing' : 'ended'}`);

test('an incident is an alert with stable labels, its impact and a link', async () => {
  const { posts, show } = await start();
  const state = incidentState({ tokens: { input: 3100, output: 240 }, cost: { fallbackUsd: 12.9, primaryUsd: 10.15 } });
  await show(state);
  expect(posts.map(({ url }) => url)).toEqual(['/api/v2/alerts']);
  expect(posts[0].body).toEqual([
    {
      labels: {
        alertname: 'ModelIncident',
        severity: 'warning',
        service: 'support-bot',
        environment: 'production',
        provider: 'openai',
        model: 'gpt-4o',
      },
      annotations: {
        summary: 'support-bot (production): openai/gpt-4o-2024-08-06 is on the fallback: all requests go to a fallback',
        description:
          '41 sessions, 0 unanswered requests, 59 failed calls, 1,204 calls on a fallback. Those used 3,100 input tokens and 240 output tokens. They cost about $12.90, against $10.15 on the primary.',
        level: 'fallback',
        fallbacks: 'anthropic/claude-sonnet-4-5',
        reasons: 'rate_limit ×57, timeout ×2',
        incident_id: 'a1',
        trace_id: 'abc',
        trace_url: 'https://jaeger.example/trace/abc',
      },
      startsAt: state.incident.startedAt,
      endsAt: new Date(posts[0].at + 5 * MINUTE).toISOString(),
      generatorURL: 'https://jaeger.example/trace/abc',
    },
  ]);
});

test('it is sent again each minute with fresh counts, and its end for five minutes', async () => {
  const { posts, board, show } = await start();
  await show(incidentState());
  board.states = [incidentState({ sessions: 99 })];
  await pass(10 * MINUTE);
  expect(posts.map(inShort)).toEqual(Array(11).fill(['warning firing']));
  expect(posts.at(-1).body[0].annotations.description).toContain('99 sessions');
  await show();
  await pass(60 * MINUTE);
  expect(posts.slice(11).map(inShort)).toEqual(Array(6).fill(['warning ended']));
});

test('a change of level ends the old severity, and a return to it fires it again', async () => {
  const { posts, show } = await start();
  for (const level of ['degraded', 'down', 'degraded']) await show(incidentState({ level }));
  expect(posts.map(inShort)).toEqual([
    ['info firing'],
    ['critical firing', 'info ended'],
    ['info firing', 'critical ended'],
  ]);
});

test('an alert that two incidents share lasts until both are over', async () => {
  const { posts, show } = await start();
  const at = (address) => incidentState({ primary: { provider: 'azure', model: 'gpt-4o', address } });
  await show(at('east.example'), at('west.example'));
  await show(at('east.example'));
  await show();
  expect(posts.map(inShort)).toEqual([['warning firing'], ['warning ended']]);
});

test('an incident of another replica is followed, though the board does not announce it', async () => {
  const { posts, board } = await start();
  for (const states of [[], [incidentState()], []]) {
    board.states = states;
    await pass(15 * SECOND);
  }
  expect(posts.map(inShort)).toEqual([['warning firing'], ['warning ended']]);
});

test('spans from a clock that is ahead make no alert that ends before it starts', async () => {
  const { posts, show } = await start();
  await show(incidentState({ startedAt: new Date(Date.now() + 60 * MINUTE).toISOString() }));
  await show();
  expect(posts.map(({ body: [{ startsAt, endsAt }] }) => startsAt <= endsAt)).toEqual([true, true]);
  expect(inShort(posts[1])).toEqual(['warning ended']);
});

test('a member that is down delays no other, and learns of the present when it is back', async () => {
  let isDown = true;
  const [first, second] = await Promise.all([startReceiver(() => isDown && [503, {}, 'not ready']), startReceiver()]);
  const { show, lines, counted } = startFeed([first.url, second.url]);
  await show(incidentState());
  await show(incidentState({ level: 'down' }));
  expect(second.posts).toHaveLength(2);
  await pass(2 * MINUTE);
  isDown = false;
  const attempts = first.posts.length;
  await pass(30 * SECOND);
  expect(attempts).toBeLessThan(10);
  expect(first.posts.slice(attempts).map(inShort)).toEqual([['critical firing', 'warning ended']]);
  expect(lines).toEqual([expect.stringMatching(/delayed.*HTTP 503: "not ready"/)]);
  expect(counted.filter((result) => result === 'retried')).toHaveLength(attempts);
});

test.each([
  [[401, {}, 'Bad password hush'], 'Check the user and password'],
  [[404, {}, '404 page not found'], 'route prefix'],
  [[302, { location: '/login' }], 'Redirects are not followed'],
  [[200, {}, '<html><title>Sign in</title></html>'], '"Sign in"'],
])('the answer %j is a refusal, with advice and no password', async (answer, advice) => {
  const { host, posts } = await startReceiver(() => answer);
  const { show, lines, counted } = startFeed(`http://ops:hush@${host}`);
  await show(incidentState());
  expect(posts[0].headers.authorization).toBe(`Basic ${btoa('ops:hush')}`);
  expect([lines, counted]).toEqual([[expect.stringContaining(advice)], ['failed']]);
  expect(lines[0]).not.toContain('hush');
});

test.each(['/am', '/am/', '/am/#/alerts', '/am/api/v2/alerts'])('the base URL may end in %s', async (path) => {
  const { url, posts } = await startReceiver();
  await startFeed(url + path).show(incidentState());
  expect(posts[0].url).toBe('/am/api/v2/alerts');
});

test('many incidents go in a few requests, and none is rolled up', async () => {
  const { posts, show } = await start();
  await show(...Array.from({ length: 450 }, (_, index) => incidentState({ service: `bot-${index}` })));
  expect(posts.map(({ body }) => body.length)).toEqual([200, 200, 50]);
});

test('undelivered questions are one alert for their service, until 15 minutes after the last', async () => {
  const { posts, feed } = await start(undefined, { jaegerUrl: 'https://jaeger.example' });
  feed.signal(clarifySignal(UNDELIVERED, 's1'));
  await pass(30 * SECOND);
  feed.signal(clarifySignal({ disposition: 'no_surface', outcome: 'timed_out' }, 's2'));
  const endsAt = new Date(Date.now() + 15 * MINUTE).toISOString();
  await pass(60 * MINUTE);
  expect(posts).toHaveLength(16);
  expect(posts.at(-1).body).toMatchObject([
    {
      labels: { alertname: 'QuestionUndelivered', severity: 'warning', service: 'bot' },
      annotations: { description: expect.stringMatching(/^2 questions.*no_surface/), session: 's2' },
      endsAt,
      generatorURL: expect.stringMatching(/^https:\/\/jaeger.example\/trace\/\w{32}\?uiFind=/),
    },
  ]);
});

test.each([
  ['that was rescued by text', { disposition: 'sent', outcome: 'answered', fallback: true }, {}],
  ['that nobody answered', { disposition: 'sent', outcome: 'timed_out' }, {}],
  ['with clarify alerts off', UNDELIVERED, { alertOn: ['failover'] }],
])('a question %s is no alert', async (_, verdict, options) => {
  const { posts, feed } = await start(undefined, options);
  feed.signal(clarifySignal(verdict));
  await pass(2 * MINUTE);
  expect(posts).toEqual([]);
});

test('a shutdown posts the last change, ends no alert, and posts nothing later', async () => {
  const { posts, feed, board, lines } = await start();
  board.states = [incidentState()];
  await feed.shutdown(10 * SECOND);
  await pass(10 * MINUTE);
  expect([posts.map(inShort), lines]).toEqual([[['warning firing']], []]);
});

test('a flush does not try a member that is failing, and a shutdown tries it once more', async () => {
  const { posts, feed, show, lines } = await start(() => [503]);
  await show(incidentState());
  const attempts = posts.length;
  await feed.flush(10 * SECOND);
  expect(posts).toHaveLength(attempts);
  await feed.shutdown(10 * SECOND);
  expect(posts).toHaveLength(attempts + 1);
  expect(lines.at(-1)).toContain('missed the last changes');
});

test('a member that never answers holds a shutdown only until its time is up', async () => {
  const { posts, feed, board, lines } = await start(() => new Promise(() => {}));
  board.states = [incidentState()];
  const stopping = feed.shutdown(2 * SECOND);
  while (posts.length === 0) await new Promise(setImmediate);
  vi.advanceTimersByTime(2 * SECOND);
  await stopping;
  expect(lines).toEqual([expect.stringContaining('missed the last changes')]);
});

test("the processor's alert outlasts a restart, and is ended by the next process", async () => {
  const { posts, url } = await startReceiver();
  const stateDir = mkdtempSync(join(tmpdir(), 'state-'));
  onTestFinished(() => rmSync(stateDir, { recursive: true }));
  const before = startApp({ alertmanagerUrl: url, stateDir });
  for (let index = 0; index < 5; index++) {
    before.turn(`s${index}`, ['openai/gpt-4o', { fails: 429 }], 'anthropic/claude-sonnet-4-5');
  }
  await before.processor.shutdown();
  const [{ labels }] = posts.at(-1).body;

  const after = startApp({ alertmanagerUrl: url, stateDir });
  await pass(10 * MINUTE);
  expect(posts.at(-1)).toMatchObject({ body: [{ labels }], at: expect.toSatisfy((at) => at >= Date.now() - MINUTE) });
  expect(inShort(posts.at(-1))).toEqual(['warning firing']);
  for (let index = 0; index < 30; index++) after.turn(`s${index}`, 'openai/gpt-4o');
  await pass(5 * MINUTE);
  expect(inShort(posts.at(-1))).toContain('warning ended');
  expect(inShort(posts.at(-1)).join()).not.toContain('firing');
  expect([...before.warnings, ...after.warnings]).toEqual([]);
});

test('a script that ends without a flush posts its alert, and is not kept alive by it', async () => {
  vi.useRealTimers();
  const { posts, url } = await startReceiver();
  const { code } = await startScript(['failover'], { FALLBACK_ALERT_ALERTMANAGER_URL: url }).ended;
  expect(code).toBe(0);
  await expect.poll(() => posts[0]?.body[0].labels.alertname).toBe('ModelIncident');
});
