import { expect, onTestFinished, test } from 'vitest';
import { startScript } from '../support/alerts.ts';
import { newFolder } from '../support/state-folder.ts';
import { startTelegram } from '../support/telegram.ts';

test('an alert outlives process.exit, and then kill -9 in mid-send', async () => {
  const telegram = await startTelegram();
  onTestFinished(telegram.close);
  const env = { ...telegram.env, FALLBACK_ALERT_STATE_DIR: newFolder() };
  expect(await startScript(['failover', 'exit'], env).ended).toMatchObject({ code: 0, stderr: '' });

  telegram.failNext('hang');
  const { child, ended } = startScript(['wait'], env);
  await telegram.waitForRequests(1, 20_000);
  child.kill('SIGKILL');
  await ended;

  expect(await startScript(['failover', 'shutdown'], env).ended).toMatchObject({ code: 0, stderr: '' });
  expect(telegram.messages.map(({ text }) => text)).toEqual([expect.stringContaining('Failover')]);
});
