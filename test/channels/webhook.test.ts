import { beforeEach, expect, test } from 'vitest';
import { discordEndpoint } from '../../src/channels/discord.ts';
import { WebhookChannel } from '../../src/channels/webhook.ts';
import { alertText } from '../../src/common/alert-text.ts';
import { MINUTE, pass, SECOND, startAlerter, useFakeTime } from '../support/alerts.ts';
import { startReceiver } from '../support/receiver.ts';

beforeEach(useFakeTime);

const ALERT = { type: 'finding', title: 'Failover', fields: [], traces: [], count: 1, silent: false };
const DISCORD_PATH = '/api/webhooks/1234567890/hush-token';

async function start(replies = [], credentials = '') {
  const { posts, host } = await startReceiver(() => replies.shift());
  const webhookUrl = `http://${credentials}${host}/services/hush?key=hush`;
  return { posts, ...startAlerter({ webhookUrl, debug: true }) };
}

function send(url, fields = {}) {
  const alert = { ...ALERT, ...fields };
  return new WebhookChannel(url).send(alert, { text: alertText(alert), signal: new AbortController().signal });
}

/** Refuses what Discord's documentation says that it refuses. */
const startDiscord = () =>
  startReceiver(({ body: { content } }) => {
    if (!content) return [400, {}, '{"message":"Cannot send an empty message","code":50006}'];
    return content.length > 2000 ? [400, {}, '{"message":"Invalid Form Body","code":50035}'] : [204];
  });

test('the body has text that is safe for Slack, and the alert as data', async () => {
  const { posts, signal } = await start();
  signal('failover', { session: '<!channel> & @here' });
  await pass(0);
  expect(posts[0].url).toBe('/services/hush?key=hush');
  expect(posts[0].body).toEqual({
    text: expect.stringContaining('Session: &lt;!channel&gt; &amp; @\u2060here\n'),
    mrkdwn: false,
    unfurl_links: false,
    alert: expect.objectContaining({
      type: 'finding',
      kind: 'failover',
      title: expect.stringContaining('Failover'),
      fields: expect.arrayContaining([{ label: 'Session', value: '<!channel> & @here' }]),
      traces: [{ id: expect.stringMatching(/^\w{32}$/) }],
      count: 1,
      silent: false,
    }),
  });
});

test('credentials in the URL become basic authentication', async () => {
  const { posts, signal } = await start([], 'user:p%40ss@');
  signal('failover');
  await pass(0);
  expect(posts[0].headers.authorization).toBe(`Basic ${btoa('user:p@ss')}`);
});

test('Retry-After is honoured, a 5xx is retried and a 404 is not, and the path is never logged', async () => {
  const { posts, signal, lines } = await start([[429, { 'retry-after': '20' }], [503], [404]]);
  signal('failover');
  await pass(5 * MINUTE);
  expect(posts).toHaveLength(3);
  expect(posts[1].at - posts[0].at).toBe(20 * SECOND);
  expect(lines.at(-1)).toContain('HTTP 404. Check FALLBACK_ALERT_WEBHOOK_URL');
  expect(lines.join()).not.toContain('hush');
});

test('each of several webhooks gets the alert, though another is down', async () => {
  const [down, up] = await Promise.all([startReceiver(() => [503]), startReceiver()]);
  startAlerter({ webhookUrl: `${down.url}/a,${up.url}/b?tags=x,y` }).signal('failover');
  await pass(0);
  expect([down, up].map(({ posts }) => posts.map(({ url }) => url))).toEqual([['/a'], ['/b?tags=x,y']]);
});

test('a webhook keeps the name under which its waiting messages are stored', () => {
  expect(new WebhookChannel('https://hooks.example/services/a,b').name).toBe('webhook hooks.example (e51d6e41)');
});

test('an incident goes along as data', async () => {
  const { posts, url } = await startReceiver();
  const incident = { id: 'a1', status: 'open', level: 'down', reasons: { timeout: 2 } };
  await send(url, { incident });
  expect(posts[0].body.alert.incident).toEqual(incident);
});

test.each([
  ['plain text', 'channel_is_archived\n', '"channel_is_archived"'],
  ['a JSON message', '{"message":"Unknown Webhook","code":10015}', '"Unknown Webhook"'],
  ['a nested JSON error', '{"error":{"code":400,"message":"Unknown name"}}', '"Unknown name"'],
  ['a web page', '<html><head><title>Access denied</title></head><body>…</body></html>', '"Access denied"'],
  ['terminal codes', 'no\u001b[2J\r\nway', '"no [2J way"'],
  ['nothing', '', 'HTTP 400. Check'],
])('a refusal with %s is reported in its own words', async (_, text, words) => {
  const { url } = await startReceiver(() => [400, {}, text]);
  expect(await send(`${url}/webhook/hush`)).toEqual({ status: 'rejected', reason: expect.stringContaining(words) });
});

test.each([
  ['its path and query', ({ url }) => `Cannot POST ${url}`],
  ['them decoded', ({ url }) => `Cannot POST ${decodeURIComponent(url)}`],
  ['them in capitals', ({ url }) => `Cannot POST ${url.toUpperCase()}`],
  ['them encoded again', ({ url }) => `Cannot POST ${encodeURIComponent(url)}`],
  ['them in escaped JSON', ({ url }) => JSON.stringify({ Cannot: url }).replaceAll('h', '\\u0068')],
  ['a piece of its path', ({ url }) => `Cannot find ${url.slice(7, 19)}...`],
  ['its path where the text is cut', ({ url }) => `Cannot ${'x'.repeat(180)} ${url}`],
  ['its login', ({ headers }) => `Cannot ${headers.authorization} ${atob(headers.authorization.slice(6))}`],
])('a refusal that quotes %s gives no secret away', async (_, quote) => {
  const { host } = await startReceiver((post) => [404, {}, quote(post)]);
  const { reason } = await send(`http://hush-user:hush%40pw@${host}/hooks/hush-0123456789abcdef?sig=hush%2Fsig%3D`);
  expect(reason).toContain('Cannot');
  expect(reason).not.toMatch(/hush|0123|aHVzaC|u0068/i);
});

test('Discord gets text that can mention nobody and format nothing', async () => {
  const { posts, url } = await startDiscord();
  const fields = [{ label: 'Session', value: '@everyone `[x](https://x.example) <@&1>' }];
  const traces = [{ id: 'abc', url: 'https://jaeger.example/trace/abc' }];
  expect(await send(url + DISCORD_PATH, { fields, traces, silent: true })).toEqual({ status: 'sent' });
  expect(posts[0].body).toMatchObject({
    content: [
      '**Failover**',
      "Session: `@\u2060everyone '[x](https://x.example) <@&1>`",
      'Trace: <https://jaeger.example/trace/abc>',
    ].join('\n'),
    allowed_mentions: { parse: [] },
    flags: 4 + 4096,
  });
});

test('an alert that is too long for Discord loses whole lines', async () => {
  const { posts, url } = await startDiscord();
  const fields = Array(30).fill({ label: 'Route', value: 'm'.repeat(150) });
  expect(await send(url + DISCORD_PATH, { fields })).toEqual({ status: 'sent' });
  expect(posts[0].body.content).toMatch(/^\*\*Failover\*\*(\nRoute: `m{150}`){12}$/);
});

test.each([
  ['https://discord.com/api/webhooks/1/t', 'https://discord.com/api/webhooks/1/t?wait=true'],
  [
    'https://discordapp.com/api/v10/webhooks/1/t?thread_id=2',
    'https://discordapp.com/api/v10/webhooks/1/t?thread_id=2&wait=true',
  ],
  ['https://ptb.discord.com/api/webhooks/1/t/slack', 'https://ptb.discord.com/api/webhooks/1/t?wait=true'],
  ['https://relay.example/api/webhooks/1/t', 'https://relay.example/api/webhooks/1/t'],
  ['https://hooks.example/api/webhooks/alerts', undefined],
])('the Discord endpoint of %s is %s', (url, endpoint) => {
  expect(discordEndpoint(new URL(url))?.href).toBe(endpoint);
});
