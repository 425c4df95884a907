import { once } from 'node:events';
import { expect, test } from 'vitest';
import { startNode } from '../support/alerts.ts';

/** An app with two SDKs, whose shutdowns take a moment. */
function startApp(body) {
  const script = `
    import { shutdownOnExit } from './dist/index.mjs';
    const sdk = (name) => ({ shutdown: () => new Promise((done) => setTimeout(() => done(console.log(name)), 20)) });
    const stop = shutdownOnExit(sdk('first'));
    shutdownOnExit(sdk('second'));
    ${body}`;
  return startNode(['--input-type=module', '-e', script]);
}

test.each([
  ['runs out of work', 'process.exitCode = 3', 3, ''],
  ['throws', 'setTimeout(() => { throw new Error("broken") })', 1, 'broken'],
  ['leaves a rejection unhandled', 'Promise.reject(new Error("broken"))', 1, 'broken'],
])('when the app %s, each SDK is shut down once, and the exit code is as it would be', async (_, body, code, error) => {
  const stderr = expect.stringContaining(error);
  expect(await startApp(body).ended).toEqual({ code, stdout: 'first\nsecond\n', stderr });
});

test.skipIf(process.platform === 'win32').each(['SIGINT', 'SIGTERM'])('%s ends the app afterwards', async (name) => {
  const { child, ended } = startApp(`setInterval(() => {}, 1000); process.kill(process.pid, '${name}')`);
  const [, signal] = await once(child, 'exit');
  expect([signal, (await ended).stdout]).toEqual([name, 'first\nsecond\n']);
});

test.skipIf(process.platform === 'win32')("the app's own handler decides when to stop", async () => {
  const { ended } = startApp(`
    process.once('SIGTERM', () => setTimeout(async () => {
      console.log('own');
      await Promise.all([stop(), stop()]);
      process.exit(9);
    }, 100));
    setInterval(() => {}, 1000);
    process.kill(process.pid, 'SIGTERM')`);
  expect(await ended).toMatchObject({ code: 9, stdout: 'own\nfirst\n' });
});
