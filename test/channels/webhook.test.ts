import { expect, test } from 'vitest';
import { discordEndpoint } from '../../src/channels/discord.ts';
import { WebhookChannel } from '../../src/channels/webhook.ts';
import { alertText } from '../../src/common/alert-text.ts';
import { startReceiver } from '../support/receiver.ts';

const ALERT = { type: 'finding', title: 'Failover', fields: [], traces: [], count: 1, silent: false };
const DISCORD_PATH = '/api/webhooks/1234567890/hush-token';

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
  const { posts, url } = await startReceiver();
  const fields = [{ label: 'Session', value: '<!channel> & @here' }];
  expect(await send(`${url}/services/hush?key=hush`, { fields })).toEqual({ status: 'sent' });
  expect(posts[0].url).toBe('/services/hush?key=hush');
  expect(posts[0].body).toEqual({
    text: 'Failover\nSession: &lt;!channel&gt; &amp; @\u2060here',
    mrkdwn: false,
    unfurl_links: false,
    alert: { ...ALERT, fields },
  });
});

test.each([
  [[429, { 'retry-after': '20' }], { status: 'retry', afterMs: 20_000 }],
  [[503], { status: 'retry', afterMs: undefined }],
  [[404], { status: 'rejected', reason: 'It answered HTTP 404. Check FALLBACK_ALERT_WEBHOOK_URL.' }],
  [[307, { location: '/other' }], { status: 'rejected', reason: expect.stringContaining('not followed') }],
])('the answer %j gives %j', async (answer, result) => {
  expect(await send((await startReceiver(() => answer)).url)).toMatchObject(result);
});

test('a 200 whose body breaks off counts as delivered', async () => {
  const { url } = await startReceiver(() => [200, { 'content-length': 99, connection: 'close' }, 'accep']);
  expect(await send(url)).toEqual({ status: 'sent' });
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

test.each([
  ['Discord with no version', DISCORD_PATH, '1500', '{"retry_after":1500}', 1500],
  ['version 6', '/api/v6/webhooks/1/t', '1500', '{"retry_after":1500}', 1500],
  ['version 10', '/api/v10/webhooks/1/t', '2', '{"retry_after":1.5}', 2000],
  ['Cloudflare in front of Discord', DISCORD_PATH, '600', 'error code: 1015', 600_000],
])('a 429 from %s is waited out in its own unit', async (_, path, header, text, afterMs) => {
  const { url } = await startReceiver(() => [429, { 'retry-after': header }, text]);
  expect(await send(url + path)).toMatchObject({ status: 'retry', afterMs });
});

test.each(['', '/chat'])('Mattermost below "%s" gets text from spans as code', async (prefix) => {
  const { posts, url } = await startReceiver();
  const fields = [
    { label: 'Session', value: '__main__ ` @all' },
    { label: 'acme/![x](https://x.example)', value: 'auth <3' },
  ];
  await send(`${url}${prefix}/hooks/${'a1'.repeat(13)}`, { fields });
  expect(posts[0].body.text).toBe(
    "**Failover**\nSession: `__main__ ' @\u2060all`\n`acme/![x](https://x.example)`: `auth <3`",
  );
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
