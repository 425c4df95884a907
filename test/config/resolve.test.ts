import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { resolveConfig } from '../../src/config/resolve.ts';

const TOKEN = '123456:ABC-secret';

function resolve(variables, options = {}) {
  const env = Object.fromEntries(Object.entries(variables).map(([name, value]) => [`FALLBACK_ALERT_${name}`, value]));
  return resolveConfig(options, env);
}

function fileWith(content) {
  const folder = mkdtempSync(join(tmpdir(), 'config-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'token'), content);
  return join(folder, 'token');
}

test('with nothing set there is nothing to send to, and no problem', () => {
  expect(resolve({ TELEGRAM_CHAT_ID: ' ' })).toMatchObject({ telegram: undefined, throttleMs: 300_000, problems: [] });
});

test('options beat variables', () => {
  const variables = { TELEGRAM_BOT_TOKEN_FILE: '/missing', TELEGRAM_CHAT_ID: '1', THROTTLE_SECONDS: '60', DEBUG: '1' };
  const config = resolve(variables, { telegram: { botToken: TOKEN, chatId: -5 }, throttleSeconds: 10, debug: false });
  expect(config).toMatchObject({
    telegram: { botToken: TOKEN, chats: [{ id: '-5' }] },
    throttleMs: 10_000,
    problems: [],
  });
  expect(config.log.debug).toBeUndefined();
});

test.each([
  [' 60 ', 60_000, 0],
  ['0', 1_000, 0],
  ['-5', 1_000, 0],
  ['5m', 300_000, 1],
])('a throttle of "%s" is %i ms, with %i problems', (THROTTLE_SECONDS, throttleMs, problems) => {
  expect(resolve({ THROTTLE_SECONDS })).toMatchObject({ throttleMs, problems: { length: problems } });
});

test.each([
  ['1', true],
  ['TRUE', true],
  [' yes', true],
  ['on', true],
  ['0', false],
])('DEBUG=%s is %s', (DEBUG, on) => {
  expect(resolve({ DEBUG }).log.debug !== undefined).toBe(on);
});

test('several chats and forum topics are read from one list', () => {
  const { telegram } = resolve({ TELEGRAM_BOT_TOKEN: TOKEN, TELEGRAM_CHAT_ID: '-100123:42, @ops_room,7,7' });
  expect(telegram.chats).toEqual([{ id: '-100123', threadId: 42 }, { id: '@ops_room' }, { id: '7' }]);
});

test.each([
  ['a newline', `${TOKEN}\n`],
  ['a byte-order mark and CRLF', `\ufeff${TOKEN}\r\n`],
  ['UTF-16', Buffer.from(`\ufeff${TOKEN}\r\n`, 'utf16le')],
])('a token file with %s is read', (_, content) => {
  expect(resolve({ TELEGRAM_BOT_TOKEN_FILE: fileWith(content), TELEGRAM_CHAT_ID: '1' }).telegram.botToken).toBe(TOKEN);
});

test.each([
  [{ TELEGRAM_BOT_TOKEN: TOKEN }, 'TELEGRAM_CHAT_ID'],
  [{ TELEGRAM_CHAT_ID: '1' }, 'TELEGRAM_BOT_TOKEN'],
  [{ TELEGRAM_BOT_TOKEN: '1', TELEGRAM_CHAT_ID: TOKEN }, 'TELEGRAM_CHAT_ID'],
  [{ TELEGRAM_BOT_TOKEN: `"${TOKEN}"`, TELEGRAM_CHAT_ID: '1' }, 'quotes'],
  [{ TELEGRAM_BOT_TOKEN_FILE: TOKEN, TELEGRAM_CHAT_ID: '1' }, 'ENOENT'],
  [{ TELEGRAM_BOT_TOKEN: TOKEN, TELEGRAM_CHAT_ID: '1', TELEGRAM_API_URL: `localhost:8081/${TOKEN}` }, 'API_URL'],
  [{ REDIS_URL: `user:${TOKEN}@localhost` }, 'redis://'],
  [{ WEBHOOK_URL: `hooks/${TOKEN}` }, 'WEBHOOK_URL'],
  [{ PRIMARY: 'bot=' }, 'provider/model'],
  [{ EXPECTED_ROUTES: 'openai/gpt-*' }, 'provider/*'],
])('%j is one problem that names %s, and holds no secret', (variables, cause) => {
  const { telegram, problems } = resolve(variables);
  expect(telegram).toBeUndefined();
  expect(problems).toEqual([expect.stringContaining(cause)]);
  expect(problems[0]).not.toContain('secret');
});

test('a misspelt kind is named, and never turns every alert off', () => {
  expect([...resolve({ ON: 'Failover, exhausted' }).alertOn]).toEqual(['failover', 'exhausted']);
  expect(resolve({ ON: 'failovers' })).toMatchObject({
    alertOn: { size: 6 },
    problems: [expect.stringContaining('failovers')],
  });
});

test('primaries are read from a variable, the most specific first', () => {
  expect(resolve({ PRIMARY: 'gpt-4o, bot=openrouter/openai/gpt-5, bot/writer=xai/grok-4' }).primaries).toEqual([
    { service: 'bot', agent: 'writer', route: { provider: 'xai', model: 'grok-4' } },
    { service: 'bot', route: { provider: 'openrouter', model: 'openai/gpt-5' } },
    { route: { model: 'gpt-4o' } },
  ]);
});

test('a channel or dialect of the wrong shape is left out, with a problem', () => {
  expect(resolve({}, { channels: [{ name: 'x' }], dialects: [undefined] })).toMatchObject({
    channels: [],
    dialects: [],
    problems: { length: 2 },
  });
});

const [A, B] = ['https://a.example/x', 'http://b.example/y'];

test.each([
  [`${A},${B}`, [A, B]],
  [` ${A} , ${B}, `, [A, B]],
  [`${A} ${B};${A}`, [A, B]],
  [`${A}?tags=one,two`, [`${A}?tags=one,two`]],
  [`${A}/one,two,,${B}`, [`${A}/one,two`, B]],
  [`${A},`, [`${A},`]],
  [`${A}?to=${A},${B}`, [`${A}?to=${A},${B}`]],
  [`${A}?to=${A}, ${B}`, [`${A}?to=${A}`, B]],
  [
    [`${A},${B}`, B],
    [`${A},${B}`, B],
  ],
])('the URLs in %j are %j', (given, urls) => {
  const config = resolve({}, { webhookUrl: given, alertmanagerUrl: given });
  expect(config).toMatchObject({ webhookUrls: urls, alertmanagerUrls: urls, problems: [] });
});

test.each([
  ['a line each', `${A}\n${B}\n`],
  ['commas, comments and empty lines', `\ufeff# Ours\r\n${A},\r\n\r\n  ${B}\r\n`],
  ['UTF-16', Buffer.from(`\ufeff${A}\r\n${B}\r\n`, 'utf16le')],
  ['big-endian UTF-16', Buffer.from(`\ufeff${A}\r\n${B}\r\n`, 'utf16le').swap16()],
])('a file of URLs with %s is read', (_, content) => {
  expect(resolve({ ALERTMANAGER_URL_FILE: fileWith(content) })).toMatchObject({
    alertmanagerUrls: [A, B],
    problems: [],
  });
});

test('a bad URL in a list is named by its place, and the others are kept', () => {
  const { webhookUrls, problems } = resolve({ WEBHOOK_URL: `${A},htps://c.example/secret,${B}` });
  expect([webhookUrls, problems]).toEqual([[A, B], [expect.stringContaining('number 2')]]);
  expect(problems[0]).not.toContain('secret');
});
