import { beforeEach, expect, test } from 'vitest';
import { startScript } from '../support/alerts.ts';
import { startTelegram } from '../support/telegram.ts';

let telegram;
beforeEach(async () => {
  telegram = await startTelegram();
  return telegram.close;
});

test('a script that ends with shutdown() delivers its alert, though the first try fails', async () => {
  telegram.failNext({ status: 502 });
  expect(await startScript(['failover', 'shutdown'], telegram.env).ended).toMatchObject({ code: 0 });
  expect(telegram.messages).toHaveLength(1);
});

test('with Telegram hanging, that script ends at its time limit and says what was lost', async () => {
  telegram.failAll('hang');
  const env = { ...telegram.env, FALLBACK_ALERT_FLUSH_TIMEOUT_MS: '1500' };
  const { code, stderr } = await startScript(['failover', 'shutdown'], env).ended;
  expect(code).toBe(0);
  // Had it lived until the attempt timed out, it would have said that too.
  expect(stderr).toMatch(/^[^\n]*1 message unsent at shutdown[^\n]*\n$/);
});

test('a script that never shuts down still sends its alert, and does not wait for the answer', async () => {
  telegram.failAll('hang');
  expect(await startScript(['failover'], { ...telegram.env, FALLBACK_ALERT_STATE_DIR: 'off' }).ended).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('The process exited'),
  });
  expect(await telegram.waitForRequests(1)).toHaveLength(1);
});
