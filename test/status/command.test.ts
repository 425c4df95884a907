import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { startApp } from '../support/app.ts';
import { failoverTurn, request } from '../support/otlp.mjs';
import { freeAddresses } from '../support/process.mjs';
import { makeStateDir, startTestServer } from '../support/server.ts';
import { fallbackAlert } from '../support/status.ts';

const GPT = 'openai/gpt-4o';
const failover = [[GPT, { fails: 429 }], 'anthropic/claude-sonnet-4-5'];
const defaultFolder = (name) => join(process.env.XDG_STATE_HOME, 'otel-fallback-alert', name);
const status = (...args) => fallbackAlert(['status', ...args]);
const statusJson = async (env = {}) => JSON.parse((await fallbackAlert(['status', '--json'], env)).stdout);

async function runApp(stateDir, ...calls) {
  const app = startApp({ stateDir, channels: [{ name: 'pager', send() {} }] });
  app.turn('s1', ...calls);
  await app.processor.forceFlush();
  return app.processor;
}

test('with no folder, it says what to do', async () => {
  expect(await status()).toMatchObject({ code: 0, stdout: expect.stringContaining('once it has a destination') });
  expect(await statusJson()).toMatchObject({ routes: [], processes: [] });
});

test.each([
  ['a default folder', () => ({ FALLBACK_ALERT_WEBHOOK_URL: 'http://127.0.0.1/never-called' })],
  ['a named folder and no destination', () => ({ FALLBACK_ALERT_STATE_DIR: makeStateDir() })],
])('a script with %s made one healthy call and ended, and that call shows', async (_, makeEnv) => {
  const env = makeEnv();
  const script = `import { FallbackAlertProcessor } from './dist/index.mjs';
    import { GPT, startAgent } from './test/support/agent.mjs';
    startAgent(FallbackAlertProcessor).turn('s1', [GPT]);`;
  spawnSync(process.execPath, ['--input-type=module', '-e', script], { env: { ...process.env, ...env } });
  const { stdout, code } = await fallbackAlert(['status'], env);
  expect(stdout).toMatch(/ok +bot +openai\/gpt-4o +1 answered.*no longer running .* bot\n$/s);
  expect(code).toBe(0);
});

test('processes are added up, Hermes among them, and trouble in any exits with 1', async () => {
  const HERMES_HOME = makeStateDir();
  await runApp(defaultFolder('one'), GPT);
  await (await runApp(join(HERMES_HOME, 'fallback-alert/state'), ...failover)).shutdown();
  const { stdout, code } = await fallbackAlert(['status', '--json'], { HERMES_HOME });
  expect(JSON.parse(stdout)).toMatchObject({
    routes: [{ level: 'fallback', lastHour: { answered: 1, stoodIn: 1 } }, { standsInFor: [{ model: 'gpt-4o' }] }],
    decisions: [{ told: true }],
    destinations: [{ name: 'pager', lastSentAt: expect.any(String) }],
    processes: [
      { running: true, pid: process.pid },
      { running: false, program: 'Hermes (default)' },
    ],
  });
  expect(code).toBe(1);
});

test('an incident that a process left open two days ago is over', async () => {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() - 2 * 86_400_000 });
  onTestFinished(() => vi.useRealTimers());
  await (await runApp(defaultFolder('old'), ...failover)).shutdown();
  expect(await status()).toMatchObject({ code: 0, stdout: expect.stringContaining('no request came for a day') });
});

test.each([
  ['a later format', (text) => text.replace(/"format":\d+/, '"format":99')],
  ['a record of the wrong shape', (text) => text.replaceAll('"hours":[', '"hours":null,"was":[')],
])('a folder with %s is named, and hides no other', async (_, spoil) => {
  await (await runApp(defaultFolder('good'), GPT)).shutdown();
  mkdirSync(defaultFolder('bad'));
  const records = (name) => join(defaultFolder(name), 'records.jsonl');
  writeFileSync(records('bad'), spoil(readFileSync(records('good'), 'utf8')));
  const { stdout, code } = await status();
  expect(stdout).toMatch(/1 answered.*unreadable .*bad: /s);
  expect(code).toBe(2);
});

test('with a URL it asks the stage, with the token from the variable or the URL', async () => {
  const server = await startTestServer({ env: { FALLBACK_ALERT_BEARER_TOKEN: 'se/same' } });
  await server.post(request(failoverTurn()), { authorization: 'Bearer se/same' });
  const trouble = { code: 1, stdout: expect.stringMatching(/^1 route is on a fallback/) };
  const address = server.url.replace('http://', '');
  expect(await fallbackAlert(['status', address], { FALLBACK_ALERT_BEARER_TOKEN: 'se/same' })).toMatchObject(trouble);
  expect(await status(`http://me:se%2Fsame@${address}/status`)).toMatchObject(trouble);
  expect(await status(`http://:se%2Fsame@${address}`, '--html')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('<h1>1 route'),
  });
  expect(await status(server.url)).toMatchObject({ code: 2, stderr: expect.stringContaining('BEARER_TOKEN') });
});

test('a URL with no stage behind it exits with 2, and its password is not quoted', async () => {
  const [[free], { url }] = await Promise.all([freeAddresses(1), startTestServer()]);
  for (const [given, why] of [
    [`http://me:hunter2@${free}`, 'ECONNREFUSED'],
    [`${url}/elsewhere`, 'HTTP 404'],
    ['ftp://me:hunter2@127.0.0.1', 'takes a URL such as'],
  ]) {
    const result = await status(given);
    expect(result).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(why) });
    expect(result.stderr).not.toContain('hunter2');
  }
});

test('scan --html prints a post-mortem that neither reloads nor speaks of alerts', async () => {
  const args = ['scan', '--html', 'test/corpus/traces/pydantic-ai/recovery.jsonl'];
  const { stdout, code } = await fallbackAlert(args, {
    FALLBACK_ALERT_JAEGER_URL: 'http://me:hunter2@127.0.0.1:16686',
  });
  expect(stdout).toMatch(/^<!doctype html>.*was on the fallback.*href="http:\/\/127\.0\.0\.1:16686\/trace\//s);
  expect(stdout).not.toMatch(/refresh|Destinations| ago|hunter2/);
  expect(code).toBe(0);
  expect(await fallbackAlert([...args, '--json'])).toMatchObject({ code: 2, stdout: '' });
});
