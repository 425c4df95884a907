// The status page in Chromium. Each view's screenshot is left in .cache/screenshots, for a person to look at.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { afterAll, afterEach, beforeAll, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { ANTHROPIC, OPENAI, request, turn } from '../support/otlp.mjs';
import { makeStateDir, startTestServer } from '../support/server.ts';
import { fallbackAlert, HOSTILE } from '../support/status.ts';

const MINUTE = 60_000;
const VIEWS = [
  ['desktop', 1100, 'light'],
  ['desktop', 1100, 'dark'],
  ['phone', 360, 'light'],
  ['phone', 360, 'dark'],
];
const TOKENS = { 'gen_ai.usage.input_tokens': 6000, 'gen_ai.usage.output_tokens': 400 };
const failover = (primary = OPENAI) => [[primary, 429], [{ ...ANTHROPIC, ...TOKENS }]];
const model = (name) => ({ ...OPENAI, 'gen_ai.request.model': name });

let browser;
beforeAll(async () => {
  browser = await chromium.launch({
    executablePath: execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim(),
    // With Playwright's own flags, these keep it to loopback.
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--no-proxy-server',
      '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
    ],
    env: { ...process.env, XDG_CONFIG_HOME: process.env.XDG_STATE_HOME, XDG_CACHE_HOME: process.env.XDG_STATE_HOME },
  });
});
afterAll(() => browser?.close());
beforeEach(() => vi.useFakeTimers({ toFake: ['Date'], now: new Date('2026-03-09T14:20:00Z') }));
afterEach(() => vi.useRealTimers());

async function startStage(env = {}) {
  const channels = [{ name: 'Telegram chat -1001234567', send() {} }];
  const server = await startTestServer({
    env,
    options: { channels, stateDir: false, jaegerUrl: 'http://127.0.0.1:16686' },
  });
  let sessions = 0;
  return {
    ...server,
    turns(service, count, calls) {
      const spans = Array.from({ length: count }, () => turn(`chat-${++sessions}`, calls)).flat();
      return server.post(request(spans, { service, resource: { 'deployment.environment.name': 'production' } }));
    },
    /** Only the date is fake, so a look at the status stands in for the stage's timer. */
    async pass(minutes) {
      await (await fetch(`${server.url}/status`)).text();
      vi.setSystemTime(Date.now() + minutes * MINUTE);
      await (await fetch(`${server.url}/status`)).text();
    },
  };
}

async function open(url, options = {}) {
  const page = await browser.newPage(options);
  onTestFinished(() => page.close());
  const events = [];
  page.on('request', (sent) => sent.url() !== new URL(url).href && events.push(`request ${sent.url()}`));
  page.on('console', (message) => events.push(`console ${message.text()}`));
  await page.goto(url);
  return { page, events };
}

/** Checks what must hold in every view, and gives the page's text. */
async function look(url, name) {
  const { page, events } = await open(url);
  const backgrounds = new Set();
  for (const [device, width, colorScheme] of VIEWS) {
    await page.setViewportSize({ width, height: 760 });
    await page.emulateMedia({ colorScheme });
    const seen = await page.evaluate(() => ({
      background: getComputedStyle(document.body).backgroundColor,
      tooWide: [...document.querySelectorAll('body, header, li')].filter((one) => one.scrollWidth > one.offsetWidth)
        .length,
      foreign: document.querySelectorAll('script, img, body style').length,
      clip: { x: 0, y: 0, width: innerWidth, height: Math.min(document.body.offsetHeight, 2000) },
    }));
    expect(seen).toMatchObject({ tooWide: 0, foreign: 0 });
    backgrounds.add(seen.background);
    await page.screenshot({
      path: `.cache/screenshots/${name}-${device}-${colorScheme}.png`,
      fullPage: true,
      clip: seen.clip,
    });
  }
  expect(backgrounds.size).toBe(2);
  expect(events).toEqual([]);
  return { page, text: await page.innerText('body') };
}

test('a day of one route, an outage, and its end', async () => {
  const stage = await startStage();
  expect((await look(stage.url, 'empty')).text).toContain('No model call has been seen');
  for (let hour = 0; hour < 24; hour++) {
    await stage.turns('support-bot', 40, [[OPENAI]]);
    await stage.pass(hour < 23 ? 60 : 50);
  }
  const healthy = await look(stage.url, 'one-route');
  expect(healthy.text).toContain('Nothing is down or on a fallback');
  expect(await healthy.page.locator('.strip i.answered').count()).toBe(23);

  for (let minute = 0; minute < 6; minute++) {
    await stage.pass(1);
    await stage.turns('support-bot', 30, failover());
  }
  const during = await look(stage.url, 'outage');
  expect(await during.page.title()).toContain('1 route is on a fallback');
  expect(during.text).toMatch(/180 answers from anthropic\/claude-sonnet-4-5, for about \$\d/);
  expect(await during.page.innerText('.strip i:last-child')).toBe('F');
  expect(await during.page.getAttribute('main a', 'href')).toMatch(/^http:\/\/127\.0\.0\.1:16686\/trace\/\w{32}/);

  for (let minute = 0; minute < 4; minute++) {
    await stage.pass(1);
    await stage.turns('support-bot', 30, [[OPENAI]]);
  }
  const { text } = await look(stage.url, 'after');
  expect(text).toContain('Nothing is down or on a fallback');
  expect(text).toContain('was on the fallback: the primary answers again');
  expect(text).toContain('anthropic/claude-sonnet-4-5 last answered 4 min ago');
});

test('among 200 routes the troubled come first, and hostile names stay text', async () => {
  const stage = await startStage();
  for (let n = 0; n < 196; n++) await stage.turns(`agent-${n % 49}`, 2, [[model(`gpt-4.${Math.floor(n / 49)}`)]]);
  await stage.turns(HOSTILE.service, 1, failover(model(HOSTILE.model)));
  await stage.turns('zebra', 1, [
    [OPENAI, 503],
    [ANTHROPIC, 401],
  ]);
  await stage.pass(1);
  const { page, text } = await look(stage.url, 'many');
  const states = await page.locator('.route .tag').allTextContents();
  expect([states.length, ...states.slice(0, 2)]).toEqual([200, 'down', 'fallback']);
  expect(text).toContain('"><script>document.title="taken"</script>');
  expect(text).toContain('<style>*{display:none}</style>&amp;');
});

test('the page reloads itself, and a browser gives the token as a password', async () => {
  const stage = await startStage({ FALLBACK_ALERT_BEARER_TOKEN: 'open:sesame' });
  const { page } = await open(stage.url, { httpCredentials: { username: 'anyone', password: 'open:sesame' } });
  expect(await page.innerText('h1')).toBe('No model call has been seen');
  await stage.post(request(turn('s1', failover())), { authorization: 'Bearer open:sesame' });
  await page.getByRole('heading', { name: '1 route is on a fallback' }).waitFor();
});

test('the page that scan writes opens from a file', async () => {
  const file = join(makeStateDir(), 'post-mortem.html');
  writeFileSync(
    file,
    (await fallbackAlert(['scan', '--html', 'test/corpus/traces/pydantic-ai/recovery.jsonl'])).stdout,
  );
  expect((await look(pathToFileURL(file).href, 'scan')).text).toContain('was on the fallback');
});
