import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeAll, beforeEach, expect, test, vi } from 'vitest';
import { loadPrices } from '../../src/incidents/prices.ts';
import { statusPage } from '../../src/status/page.ts';
import { statusText } from '../../src/status/terminal.ts';
import { startApp } from '../support/app.ts';
import { newFolder } from '../support/state-folder.ts';
import { HOSTILE } from '../support/status.ts';

const GPT = 'openai/gpt-4o';
const CLAUDE = 'anthropic/claude-sonnet-4-5';
const usage = { 'gen_ai.usage.input_tokens': 100_000, 'gen_ai.usage.output_tokens': 2000 };
const failover = [
  [GPT, { fails: 429 }],
  [CLAUDE, { attributes: usage }],
];
const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const NONE = { answered: 0, stoodIn: 0, moved: 0, unanswered: 0, late: 0 };

beforeAll(loadPrices);
beforeEach(() => vi.useFakeTimers({ now: new Date('2026-03-09T14:20:00Z') }));
afterEach(() => vi.useRealTimers());

function start(options = {}, where = {}) {
  const app = startApp({ channels: [{ name: 'pager', send() {} }], stateDir: false, ...options }, where);
  return { ...app, status: () => app.processor.status() };
}

async function outage(app, session) {
  app.turn(session, ...failover);
  await vi.advanceTimersByTimeAsync(MINUTE);
  app.turn(session, GPT);
  await vi.advanceTimersByTimeAsync(MINUTE);
}

test('before any call, it says what to do', () => {
  const status = start().status();
  expect(status).toMatchObject({ routes: [], incidents: [], decisions: [], destinations: [{ name: 'pager' }] });
  expect(statusText(status)).toMatch(/^No model call has been seen.*turn on your library's telemetry/s);
});

test('a healthy call shows at once, and ages out of the hour and then the day', () => {
  const app = start();
  app.turn('s1', GPT);
  expect(app.status().routes).toEqual([
    {
      service: 'support-bot',
      route: { provider: 'openai', model: 'gpt-4o' },
      lastHour: { ...NONE, answered: 1 },
      hours: [{ time: '2026-03-09T14:00:00.000Z', ...NONE, answered: 1 }],
      lastAnswerAt: '2026-03-09T14:20:00.000Z',
      standsInFor: [],
    },
  ]);
  vi.advanceTimersByTime(2 * HOUR);
  expect(app.status().routes).toMatchObject([{ lastHour: NONE, hours: [{ answered: 1 }] }]);
  vi.advanceTimersByTime(DAY);
  expect(app.status().routes).toMatchObject([{ hours: [], lastAnswerAt: '2026-03-09T14:20:00.000Z' }]);
});

test('in an outage, the terminal has the trouble, the routes, and then the decisions', async () => {
  const app = start();
  app.turn('s1', ...failover);
  await vi.advanceTimersByTimeAsync(MINUTE);
  expect(statusText(app.status())).toMatchInlineSnapshot(`
    "1 route is on a fallback.
      support-bot: openai/gpt-4o is on the fallback: the latest request goes to a fallback
        Since 14:20 UTC, for 1 min; 1 session
        Failed: openai/gpt-4o rate_limit ×1
        1 answer from anthropic/claude-sonnet-4-5, for about $0.33, against $0.27 on the primary

    Calls:        1 request in the last hour; the latest answer was 1 min ago
    Fallbacks:    anthropic/claude-sonnet-4-5 last answered 1 min ago
    Last 7 days:  1 incident and 1 fallback call, which cost about $0.33, against $0.27 on the primary

    STATE     SERVICE      ROUTE                        LAST HOUR
    fallback  support-bot  openai/gpt-4o                1 on a fallback  has not answered; last failed 1 min ago (rate_limit)
    stand-in  support-bot  anthropic/claude-sonnet-4-5  -                last answered 1 min ago; stands in for openai/gpt-4o

    Latest decisions
      failover in support-bot: openai/gpt-4o → anthropic/claude-sonnet-4-5 (rate_limit)
        1 min ago, session s1: alerts, as it is one of the first three sessions in trouble

    Destinations
      pager: last sent 1 min ago"
  `);
});

test('a fallback whose latest call failed is named, ahead of the healthy routes', async () => {
  const app = start();
  app.turn('s0', 'aaa/healthy');
  app.turn('s1', [GPT, { fails: 429 }], [CLAUDE, { fails: 401 }], 'google/gemini-2.5-pro');
  await vi.advanceTimersByTimeAsync(MINUTE);
  const status = app.status();
  expect(status.routes[1]).toMatchObject({ lastFailure: { reason: 'auth' }, standsInFor: [{ model: 'gpt-4o' }] });
  expect(statusText(status)).toContain(
    `${CLAUDE} in support-bot failed when last called; google/gemini-2.5-pro last answered`,
  );
});

test('cost is summed over seven days, and incidents are kept for thirty', async () => {
  const app = start();
  await outage(app, 's1');
  vi.setSystemTime(Date.now() + 8 * DAY);
  await outage(app, 's2');
  await outage(app, 's3');
  const { incidents, lastWeek } = app.status();
  expect(incidents.map(({ status }) => status)).toEqual(['resolved', 'resolved', 'resolved']);
  expect(lastWeek).toEqual({
    incidents: 2,
    fallbackCalls: 2,
    pricedCalls: 2,
    cost: { fallbackUsd: 0.66, primaryUsd: 0.54 },
  });
  vi.setSystemTime(Date.now() + 23 * DAY);
  expect(app.status().incidents).toEqual(incidents.slice(0, 2));
});

test('a cost that is known only in part says so', async () => {
  const app = start();
  await outage(app, 's1');
  app.turn('s2', [GPT, { fails: 429 }], 'acme/homemade');
  expect(statusText(app.status())).toContain('2 fallback calls; the 1 with a known price cost about $0.33');
});

test('it says why no alert came: the kind is left out, or the destination refuses', async () => {
  const send = () => ({ status: 'rejected', reason: 'The chat is gone.' });
  const app = start({ alertOn: ['failover'], channels: [{ name: 'pager', send }] });
  await outage(app, 's1');
  const status = app.status();
  expect(status).toMatchObject({
    decisions: [
      { finding: { kind: 'recovery' }, told: false, why: expect.stringContaining('FALLBACK_ALERT_ON') },
      { finding: { kind: 'failover' }, told: true },
    ],
    destinations: [{ name: 'pager', problem: 'The chat is gone.' }],
    warnings: ['14:20 UTC: pager: An alert was refused. The chat is gone.'],
  });
  expect(statusText(status)).toContain('They do not reach pager');
});

test('a mass outage keeps the latest 50 decisions, and stores them once a second', async () => {
  const stateDir = newFolder();
  const app = start({ stateDir });
  for (let n = 0; n < 300; n++) {
    app.turn(`s${n}`, ...failover);
    await vi.advanceTimersByTimeAsync(10);
  }
  const status = app.status();
  expect(status.decisions.map(({ finding }) => finding.session)).toEqual(
    Array.from({ length: 50 }, (_, n) => `s${299 - n}`),
  );
  expect(statusText(status)).toContain('session s299, and 49 more like it');
  const writes = readFileSync(join(stateDir, 'records.jsonl'), 'utf8').match(/"journal"/g);
  expect(writes.length).toBeLessThanOrEqual(4);
});

test('a restart keeps the decisions, and drops the warnings that it may have mended', async () => {
  const stateDir = newFolder();
  const before = start({ stateDir, throttleSeconds: 'soon' });
  before.turn('s1', ...failover);
  await before.processor.shutdown();
  expect(before.status().warnings).toEqual([expect.stringContaining('THROTTLE_SECONDS')]);
  await vi.advanceTimersByTimeAsync(MINUTE);
  expect(start({ stateDir }).status()).toMatchObject({ decisions: [{ told: true }], warnings: [] });
});

test('no secret and no whole session id is shown, and changing the value changes no record', async () => {
  const app = start({
    jaegerUrl: 'http://admin:hunter2@127.0.0.1:16686/ui',
    webhookUrl: 'http://127.0.0.1/hunter2',
    alertOn: [],
  });
  app.turn('whatsapp:447700900123', ...failover);
  const status = app.status();
  expect(status.incidents[0].trace.url).toMatch(/^http:\/\/127\.0\.0\.1:16686\/ui\/trace\//);
  expect(status.decisions[0].finding.session).toBe('whatsapp:••••••••0123');
  const json = JSON.stringify(status);
  expect(json).not.toMatch(/hunter2|447700900123/);
  for (const route of [status.routes[0].route, status.routes[1].standsInFor[0], status.decisions[0].finding.from])
    route.model = 'changed';
  expect(JSON.stringify(app.status())).toBe(json);
});

test('hostile names stay text, in the terminal and on the page', () => {
  const app = start({ channels: [{ name: HOSTILE.service, send() {} }] }, { service: HOSTILE.service });
  app.turn(HOSTILE.service, [`openai/${HOSTILE.model}`, { fails: 429 }], `anthropic/${HOSTILE.model}`);
  const status = { ...app.status(), warnings: [HOSTILE.service] };
  expect(statusText(status)).toContain('<script>');
  expect(statusText(status)).not.toMatch(/[^\P{Cc}\n]|\u202e|^ok/mu);
  expect(statusPage(status, 'live')).toContain('&#60;script&#62;');
  expect(statusPage(status, 'live')).not.toMatch(/<script|<img|<style>\*/);
});

test("an hour's cell has a sign for its worst fate, in outline when under a tenth had that", async () => {
  const app = start();
  await outage(app, 's1');
  vi.setSystemTime(Date.now() + HOUR);
  await outage(app, 's1');
  for (let n = 0; n < 20; n++) app.turn('s1', GPT);
  const cells = statusPage(app.status(), 'saved').matchAll(/<i class="([^"]*)" title="([^"]*)">(.?)</g);
  expect([...cells].map(([, ...parts]) => parts)).toEqual([
    ['stoodIn', '14:00 UTC: 1 answered, 1 on a fallback', 'F'],
    ['stoodIn few', '15:00 UTC: 21 answered, 1 on a fallback', 'F'],
  ]);
});
