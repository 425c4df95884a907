import { parseArgs } from 'node:util';
import { testAlert } from '../channels/alertmanager/alerts.ts';
import { AlertmanagerApi } from '../channels/alertmanager/api.ts';
import { createChannels } from '../channels/index.ts';
import { printable } from '../common/text.ts';
import { within } from '../common/within.ts';
import { resolveConfig } from '../config/resolve.ts';
import { SEND_TIMEOUT_MS } from '../incidents/timings.ts';
import type { Alert, SendResult } from '../model/channel.ts';
import type { RedisSettings } from '../model/settings.ts';
import { attempt } from '../notify/attempt.ts';
import { redisProblem } from '../store/redis.ts';

export const usage = `Usage: fallback-alert test

Sends one test alert to each Telegram chat, webhook and Alertmanager, or says what is wrong with the settings.
Exits with 0 if every alert was accepted and every setting is valid, and with 1 otherwise.

  FALLBACK_ALERT_TELEGRAM_BOT_TOKEN  the token from @BotFather
  FALLBACK_ALERT_TELEGRAM_CHAT_ID    a chat's number or @channel; several are comma-separated
  FALLBACK_ALERT_WEBHOOK_URL         Slack's, Discord's or your own; several are comma-separated
  FALLBACK_ALERT_ALERTMANAGER_URL    Alertmanager's base URL; the members of a cluster are comma-separated
  FALLBACK_ALERT_REDIS_URL           if set, it checks that replicas can share their state there`;

const NO_CHANNEL =
  'There is nowhere to send alerts. Set FALLBACK_ALERT_TELEGRAM_BOT_TOKEN and FALLBACK_ALERT_TELEGRAM_CHAT_ID, or FALLBACK_ALERT_WEBHOOK_URL, or FALLBACK_ALERT_ALERTMANAGER_URL.';

const TEST_ALERT: Alert = {
  type: 'test',
  title: '🔔 Test alert: fallback alerts will arrive here',
  fields: [{ label: 'Sent by', value: 'fallback-alert test' }],
  traces: [],
  count: 1,
  silent: false,
};

export async function run(args: string[]): Promise<number> {
  parseArgs({ args, options: {} });
  const config = resolveConfig();
  const problems = [...config.problems];
  const report = async (name: string, sending: Promise<SendResult>): Promise<void> => {
    const result = await sending;
    if (result.status === 'sent') process.stdout.write(`Sent a test alert to ${printable(name)}.\n`);
    else problems.push(`${name}: ${result.reason}`);
  };
  const alertmanagers = config.alertmanagerUrls.map((url) => new AlertmanagerApi(url));
  const attempts = [
    ...createChannels(config, config.log).map((channel) => report(channel.name, attempt(channel, TEST_ALERT))),
    ...alertmanagers.map((api) => report(api.name, api.post([testAlert(Date.now())]))),
  ];
  if (attempts.length === 0) problems.push(NO_CHANNEL);

  const checkRedis = async (redis: RedisSettings): Promise<void> => {
    const problem = await redisProblem(redis);
    if (problem) problems.push(problem);
    else process.stdout.write(`Redis at ${new URL(redis.url).host} works.\n`);
  };
  if (config.redis) attempts.push(checkRedis(config.redis));
  // An attempt ends by itself, but does not keep the process alive until then.
  await within(2 * SEND_TIMEOUT_MS, Promise.all(attempts));

  for (const line of [...config.warnings, ...problems]) process.stderr.write(`${printable(line, 1000)}\n`);
  return problems.length === 0 ? 0 : 1;
}
