import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { run as runTest } from '../../src/cli/test.ts';
import { startNode } from '../support/alerts.ts';
import { freeAddresses } from '../support/process.mjs';
import { startReceiver } from '../support/receiver.ts';
import { startTelegram } from '../support/telegram.ts';

let telegram;
beforeEach(async () => {
  telegram = await startTelegram({ chats: { 7: {}, 8: { blocked: true } } });
  return telegram.close;
});

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

async function run(env) {
  for (const [name, value] of Object.entries({ ...telegram.env, ...env })) vi.stubEnv(name, value);
  const writes = [process.stdout, process.stderr].map((stream) => vi.spyOn(stream, 'write').mockReturnValue(true));
  const code = await runTest([]);
  const [stdout, stderr] = writes.map(({ mock }) => mock.calls.map(([text]) => text).join(''));
  return { code, stdout, stderr };
}

test('the built command sends one test alert to each chat', async () => {
  const env = { ...telegram.env, FALLBACK_ALERT_TELEGRAM_CHAT_ID: `7,${telegram.chatId}` };
  const { code, stdout, stderr } = await startNode(['dist/cli.mjs', 'test'], env).ended;
  expect([code, stderr]).toEqual([0, '']);
  expect(stdout).toContain('Sent a test alert to Telegram chat 7.');
  expect(telegram.messages.map(({ text }) => text)).toEqual(Array(2).fill(expect.stringContaining('Test alert')));
});

test.each([
  ['no settings', { BOT_TOKEN: '', CHAT_ID: '' }, 'There is nowhere to send alerts'],
  ['half a setting', { CHAT_ID: '' }, 'is not set, though a token is'],
  ['a bad token', { BOT_TOKEN: '1:wrong-token' }, '@BotFather'],
  ['an unknown chat', { CHAT_ID: '9' }, 'add the bot to that chat'],
  ['a blocked bot in one of two chats', { CHAT_ID: '7,8' }, 'unblock it'],
])('with %s it says what to do and exits with 1', async (_, settings, advice) => {
  const env = Object.entries(settings).map(([name, value]) => [`FALLBACK_ALERT_TELEGRAM_${name}`, value]);
  const { code, stderr } = await run(Object.fromEntries(env));
  expect(code).toBe(1);
  expect(stderr).toContain(advice);
  expect(stderr).not.toMatch(/wrong-token|stand-in-token/);
});

test('with the server out of reach it says so and exits with 1', async () => {
  await telegram.refuse();
  expect(await run()).toMatchObject({ code: 1, stderr: expect.stringContaining('ECONNREFUSED') });
});

test('with Redis out of reach it still sends, says so without the password, and exits with 1', async () => {
  const [address] = await freeAddresses(1);
  const { code, stderr } = await run({ FALLBACK_ALERT_REDIS_URL: `redis://:hush@${address}` });
  expect([code, telegram.messages.length]).toEqual([1, 1]);
  expect(stderr).toContain(`Redis at ${address} is out of reach`);
  expect(stderr).not.toContain('hush');
});

test('it tries every webhook and Alertmanager, and names the one that refuses', async () => {
  const { url, host, posts } = await startReceiver((post) => post.url === '/gone' && [404, {}, 'no_service']);
  const { code, stdout, stderr } = await run({
    FALLBACK_ALERT_WEBHOOK_URL: `${url}/gone,${url}/api/webhooks/1/token`,
    FALLBACK_ALERT_ALERTMANAGER_URL: url,
  });
  const bodies = Object.fromEntries(posts.map((post) => [post.url, post.body]));
  expect(bodies['/api/webhooks/1/token'].content).toContain('Test alert');
  expect(bodies['/api/v2/alerts']).toMatchObject([{ labels: { alertname: 'FallbackAlertTest', severity: 'info' } }]);
  expect(stdout).toContain(`Sent a test alert to Alertmanager ${host}.`);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/^webhook .*HTTP 404: "no_service".*\n$/)]);
});

test('a misspelt variable is named, and is no failure', async () => {
  const { code, stderr } = await run({ FALLBACK_ALERT_JAGER_URL: 'http://jaeger.example' });
  expect([code, stderr]).toEqual([0, expect.stringContaining('The nearest is FALLBACK_ALERT_JAEGER_URL.')]);
});
