import { expect, onTestFinished, test } from 'vitest';
import { resolveConfig } from '../../src/config/resolve.ts';
import { FallbackAlertProcessor } from '../../src/sdk/processor.ts';
import { FAILOVER, startAgent } from '../support/agent.mjs';
import { startReceiver } from '../support/receiver.ts';

const VARIABLES =
  `TELEGRAM_BOT_TOKEN TELEGRAM_BOT_TOKEN_FILE TELEGRAM_CHAT_ID TELEGRAM_API_URL WEBHOOK_URL ALERTMANAGER_URL
  REDIS_URL THROTTLE_SECONDS ON JAEGER_URL PRIMARY EXPECTED_ROUTES MAX_SESSIONS FLUSH_TIMEOUT_MS DEBUG`.split(/\s+/);
const MISPLACED = ['123456:hunter2hunter2', 'ftp://user:hunter2@127.0.0.1/m', '3FALLBACK_ALERT_BEARER_TOKEN=hunter2'];

test.each(VARIABLES)('a secret that is put in %s by mistake is not quoted, and names no route', (name) => {
  for (const value of MISPLACED) {
    const { problems, warnings, primaries, jaegerUrl } = resolveConfig({}, { [`FALLBACK_ALERT_${name}`]: value });
    expect(JSON.stringify([problems, warnings, primaries, jaegerUrl])).not.toContain('hunter2');
  }
});

test.each(['JAEGER_URL', 'ALERTMANAGER_URL', 'TELEGRAM_API_URL', 'REDIS_URL'])(
  'a password that would pass for the port and path of %s is refused',
  (name) => {
    const url = `${name === 'REDIS_URL' ? 'redis' : 'http'}://user:1234/hunter2@127.0.0.1`;
    const config = resolveConfig({}, { [`FALLBACK_ALERT_${name}`]: url });
    expect(config.problems).toEqual([expect.stringContaining('%2F')]);
    expect(JSON.stringify(config)).not.toMatch(/hunter2|:1234/);
  },
);

test("a Sentinel's URL is refused by name", () => {
  const { redis, problems } = resolveConfig({ redisUrl: 'redis+sentinel://127.0.0.1:26379/main' }, {});
  expect([redis, problems]).toEqual([undefined, [expect.stringContaining('Sentinel, which is not supported')]]);
});

test.each([200, 401, 503])('with servers that answer %i, no alert or log line holds a secret', async (status) => {
  const server = await startReceiver(() => [status, {}, '{"ok":true,"result":{"message_id":1}}']);
  const [lines, own] = [[], []];
  const login = `http://user:hunter2@${server.host}`;
  const { turn, provider } = startAgent(FallbackAlertProcessor, {
    telegram: { botToken: '123456:hunter2hunter2', chatId: 42, apiUrl: login },
    webhookUrl: `${login}/hooks/hunter2?key=hunter2`,
    alertmanagerUrl: login,
    jaegerUrl: 'https://user:hunter2@jaeger.example.com/ui/?token=hunter2',
    channels: [{ name: 'own', send: (alert) => void own.push(alert) }],
    logger: { warn: (line) => lines.push(line), debug: (line) => lines.push(line) },
    debug: true,
    flushTimeoutMs: 1000,
  });
  onTestFinished(() => provider.shutdown());
  turn('s1', FAILOVER);
  await expect.poll(() => new Set(server.posts.map(({ url }) => url)).size, { timeout: 20_000 }).toBeGreaterThan(2);
  await provider.shutdown();
  expect(own[0].traces[0].url).toMatch(/^https:\/\/jaeger\.example\.com\/ui\/trace\//);
  expect(lines).toContainEqual(expect.stringContaining('JAEGER_URL'));
  expect(JSON.stringify([lines, own, server.posts.map(({ body }) => body)])).not.toContain('hunter2');
});
