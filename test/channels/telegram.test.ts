import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createChannels } from '../../src/channels/index.ts';
import { alertText } from '../../src/common/alert-text.ts';
import { printable } from '../../src/common/text.ts';
import { resolveConfig } from '../../src/config/resolve.ts';
import { startReceiver } from '../support/receiver.ts';
import { startTelegram } from '../support/telegram.ts';

const ALERT = { type: 'finding', title: 'Failover', fields: [], traces: [], count: 1, silent: false };
const SENT = { status: 'sent' };

async function start({ chats = {}, ...overrides } = {}) {
  const telegram = await startTelegram({ chats, rateLimits: false });
  onTestFinished(telegram.close);
  const lines = [];
  const logger = { warn: (line) => void lines.push(line) };
  const config = resolveConfig({ telegram: { ...telegram.options, ...overrides }, logger }, {});
  const channels = createChannels(config, config.log);
  const args = (more, replyTo) => {
    const alert = { ...ALERT, ...more };
    return [alert, { text: alertText(alert), signal: new AbortController().signal, replyTo }];
  };
  const send = (more, replyTo) => channels[0].send(...args(more, replyTo));
  const edit = (messageId, more) => channels[0].editMessage(messageId, ...args(more));
  return { telegram, lines, channels, send, edit };
}

test('an alert has no preview and links its span, and a silent one is muted', async () => {
  const { telegram, send } = await start();
  const url = 'https://jaeger.example/trace/abc?uiFind=d&e';
  for (const silent of [false, true]) await send({ silent, traces: [{ id: 'abc', url }] });
  expect(telegram.messages).toMatchObject([
    { preview: false, silent: false, links: [url] },
    { preview: false, silent: true, links: [url] },
  ]);
});

test('the URL of a Jaeger on localhost is shown as text', async () => {
  const { telegram, send } = await start();
  await send({ traces: [{ id: 'abc', url: 'http://localhost:16686/trace/abc' }] });
  expect(telegram.messages[0].text).toContain('Trace: http://localhost:16686/trace/abc');
});

test('any label or value arrives as harmless text, at the first try', async () => {
  const { telegram, send } = await start();
  const pieces = ['<b>', '</code>', '&', '&amp;', '`', '@everyone', '/start', 'x.example/a', '\ud83d', '😀'];
  const joined = fc.array(fc.constantFrom(...pieces), { minLength: 1 }).map((parts) => parts.join(''));
  const values = [...pieces, ...fc.sample(joined, { seed: 1, numRuns: 10 })].map((value) => printable(value));
  for (const value of values) await send({ fields: [{ label: value, value }] });
  expect(telegram.requests).toHaveLength(values.length);
  expect(telegram.messages.map(({ text }) => text)).toEqual(values.map((value) => `Failover\n${value}: ${value}`));
  for (const { live } of telegram.messages) expect(live).not.toMatch(/[@/<`]/);
});

test('a message whose markup is refused is sent again as plain text that pings nobody', async () => {
  const { telegram, send } = await start();
  telegram.failNext({ status: 400, description: "Bad Request: can't parse entities" });
  await send({ fields: [{ label: 'Session', value: '@everyone claude@2025' }] });
  expect(telegram.requests[1].body.parse_mode).toBeUndefined();
  expect(telegram.messages[0].raw).toBe('Failover\nSession: @\u2060everyone claude@2025');
});

test.each([
  [{ status: 429, retryAfter: 47 }, 47_000],
  [{ status: 502 }, undefined],
  ['reset', undefined],
])('%j is to be retried after %s ms', async (fault, afterMs) => {
  const { telegram, send } = await start();
  telegram.failNext(fault);
  expect(await send()).toEqual({ status: 'retry', reason: expect.any(String), afterMs });
});

test.each([
  ['breaks off counts as delivered', { 'content-length': 99, connection: 'close' }, 'sent'],
  ['is whole, but not from a Bot API, is refused', {}, 'rejected'],
])('a 200 whose body %s', async (_, headers, status) => {
  const { url } = await startReceiver(() => [200, headers, '{"ok":tr']);
  expect(await (await start({ apiUrl: url })).send()).toMatchObject({ status });
});

describe('in a forum', () => {
  const startForum = (chatId = '-100:7') => start({ chats: { '-100': { threads: [7] } }, chatId });

  test("topics divide the chat's limits", async () => {
    const { channels } = await startForum(['-100:7', '-100:1']);
    const limits = [
      { messages: 1, perMs: 3000 },
      { messages: 10, perMs: 60_000 },
    ];
    expect(channels).toMatchObject([{ limits }, { limits }]);
  });

  test('the General topic is posted to without its number', async () => {
    const { telegram, send } = await startForum('-100:1');
    await send();
    expect(telegram.requests).toMatchObject([{ status: 200 }]);
  });

  test('alerts for a deleted topic go to the chat, with one warning', async () => {
    const { telegram, send, lines } = await startForum();
    await send();
    telegram.chats['-100'].threads = [];
    expect([await send(), await send({ silent: true })]).toMatchObject([SENT, SENT]);
    expect(telegram.messages).toMatchObject([
      { thread: 7 },
      { thread: undefined },
      { thread: undefined, silent: true },
    ]);
    expect(lines).toEqual([expect.stringMatching(/outside the topic.*topic's number/)]);
  });

  test('alerts leave a closed topic, without replying into it, and return when it opens', async () => {
    const { telegram, send } = await startForum();
    const { messageId } = await send();
    telegram.failNext({ status: 400, description: 'Bad Request: TOPIC_CLOSED' });
    for (const _ of 'ab') await send({}, messageId);
    expect(telegram.messages.slice(1)).toMatchObject([
      { thread: undefined, replyTo: undefined },
      { thread: 7, replyTo: 1 },
    ]);
  });

  test('a test of an unknown topic fails', async () => {
    const { send } = await startForum('-100:3');
    expect(await send({ type: 'test' })).toEqual({
      status: 'rejected',
      reason: expect.stringContaining("topic's number"),
    });
  });
});

test('alerts follow a group that became a supergroup, and use no message number from before', async () => {
  const { telegram, send, edit, lines } = await start({ chats: { '-5': {}, '-1005': {} }, chatId: -5 });
  const { messageId } = await send();
  telegram.chats['-5'].migratedTo = '-1005';
  for (const _ of 'ab') await send({}, messageId);
  expect(await edit(messageId)).toMatchObject({ status: 'rejected' });
  expect(telegram.requests.map(({ body }) => body.chat_id)).toEqual(['-5', '-5', '-1005', '-1005']);
  expect(telegram.requests.slice(2).map(({ body }) => body.reply_parameters)).toEqual([undefined, undefined]);
  expect(lines).toEqual([expect.stringContaining('Set FALLBACK_ALERT_TELEGRAM_CHAT_ID to -1005')]);
});

test.each([
  ['a bad token', { botToken: '1:wrong-token' }, '@BotFather'],
  ['a malformed token', { botToken: 'wrong-token' }, '@BotFather'],
  ['an unknown chat', { chatId: 9 }, 'add the bot to that chat'],
  ['a blocked bot', { chats: { 9: { blocked: true } }, chatId: 9 }, 'unblock it'],
])('%s is refused, with how to fix it', async (_, settings, advice) => {
  const result = await (await start(settings)).send();
  expect(result).toEqual({ status: 'rejected', reason: expect.stringContaining(advice) });
  expect(result.reason).not.toContain('wrong-token');
});

test('a server that quotes the URL does not put the token in the log', async () => {
  const { telegram, send } = await start();
  telegram.failNext({ status: 400, description: `No route to /bot${encodeURIComponent(telegram.token)}/sendMessage` });
  expect((await send()).reason).toContain('/bot123456789%3A<token>/sendMessage');
});

test('a message can be edited, also to the same words, until it is deleted', async () => {
  const { telegram, send, edit } = await start();
  const { messageId } = await send();
  for (const _ of 'ab') expect(await edit(messageId, { title: 'Down' })).toMatchObject(SENT);
  expect(telegram.messages).toMatchObject([{ text: 'Down' }]);
  telegram.messages[0].deleted = true;
  expect(await edit(messageId)).toMatchObject({ status: 'rejected' });
  expect(await send({}, messageId)).toMatchObject(SENT);
});
