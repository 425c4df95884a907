// Real processes, with nothing set but Telegram, so each uses its default folder.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { stateHome } from '../../src/config/state-folder.ts';
import { foldersIn, readFolder } from '../../src/store/folder-reader.ts';
import { CLAUDE, FAILOVER, GPT } from '../support/agent.mjs';
import { startScript } from '../support/alerts.ts';
import { newFolder } from '../support/state-folder.ts';
import { startTelegram } from '../support/telegram.ts';

let telegram;
beforeEach(async () => {
  telegram = await startTelegram();
  return telegram.close;
});

const firstWords = () => telegram.messages.map(({ text }) => /\w+/.exec(text)[0]);
const slots = () => foldersIn(stateHome()).flatMap(readFolder);
const untilSlots = (count) => vi.waitUntil(() => slots().length === count, { timeout: 40_000, interval: 200 });

async function startApp(env = {}) {
  const child = fork('test/interop/state-app.mjs', { env: { ...process.env, ...telegram.env, ...env }, silent: true });
  let log = '';
  child.stderr.on('data', (text) => (log += text));
  const exited = once(child, 'exit');
  const kill = () => {
    child.kill('SIGKILL');
    return exited;
  };
  onTestFinished(kill);
  await once(child, 'message');
  const ask = async (message) => {
    child.send(message);
    return (await once(child, 'message'))[0];
  };
  return {
    pid: child.pid,
    ask,
    kill,
    log: () => log,
    turn: (session, calls, worker) => ask({ session, calls, worker }),
  };
}

test('an alert outlives process.exit, and then kill -9 in mid-send', async () => {
  expect(await startScript(['failover', 'exit'], telegram.env).ended).toMatchObject({ code: 0, stderr: '' });

  telegram.failNext('hang');
  const { child, ended } = startScript(['wait'], telegram.env);
  await telegram.waitForRequests(1, 20_000);
  child.kill('SIGKILL');
  await ended;

  expect(await startScript(['failover', 'shutdown'], telegram.env).ended).toMatchObject({ code: 0, stderr: '' });
  expect(firstWords()).toEqual(['Failover']);
});

test('kill -9 in mid-incident loses no alert, and the all-clear arrives after the restart', async () => {
  const first = await startApp();
  await first.turn('s1', FAILOVER);
  telegram.failAll('hang');
  await first.ask({ session: 's2', calls: FAILOVER, flush: false });
  await telegram.waitForRequests(2);
  await first.kill();
  await telegram.heal();

  const second = await startApp();
  await telegram.waitFor(2, 30_000);
  expect(telegram.messages[1].text).toContain('s2');
  expect([await second.turn('s1', [GPT]), await second.turn('s2', [GPT])]).toEqual([['recovery'], ['recovery']]);
  await telegram.waitFor(4, 30_000);
  expect([firstWords(), second.log()]).toEqual([['Failover', 'Failover', 'Recovery', 'Recovery'], '']);
});

test('a process that overlaps the old one takes over when that ends, and the next start is not stale', async () => {
  const old = await startApp();
  await old.turn('s1', FAILOVER);
  const next = await startApp();
  await next.turn('s2', [GPT]);
  expect(slots().map(({ pid }) => pid)).toEqual([old.pid, next.pid]);
  await old.kill();
  await untilSlots(1);
  expect([await next.turn('s1', [GPT]), await next.turn('s2', [GPT]), next.log()]).toEqual([['recovery'], [], '']);
  await next.kill();

  const third = await startApp();
  expect(await third.turn('s1', [GPT])).toEqual([]);
  expect(firstWords()).toEqual(['Failover', 'Recovery']);
  expect(slots()).toMatchObject([{ program: expect.stringMatching(/state-app\.mjs$/), pid: third.pid }]);
});

describe.each(['processes', 'threads'])('with workers that are %s', (WORKERS) => {
  test('each has a slot, which the worker that replaces it finds', async () => {
    const app = await startApp({ WORKERS });
    await app.turn('s1', FAILOVER, 'one');
    await app.turn('s2', FAILOVER, 'two');
    await app.ask({ worker: 'two', kill: true });
    expect(await app.turn('s2', [GPT], 'three')).toEqual(['recovery']);
    expect([slots().map(({ running }) => running), app.log()]).toEqual([[true, true, true], '']);

    for (const worker of ['one', 'three']) await app.ask({ worker, kill: true });
    await app.kill();
    const next = await startApp({ WORKERS });
    expect([await next.turn('s1', [CLAUDE], 'one'), await next.turn('s1', [GPT], 'one')]).toEqual([[], ['recovery']]);
  });

  test('one that started before the old one ended takes over its records', async () => {
    const app = await startApp({ WORKERS });
    await app.turn('s1', FAILOVER, 'old');
    await app.turn('s2', [GPT], 'new');
    await app.ask({ worker: 'old', kill: true });
    await untilSlots(2);
    expect([await app.turn('s1', [GPT], 'new'), app.log()]).toEqual([['recovery'], '']);
  });
});

test('where the default cannot be written, alerts go out from memory with no warning', async () => {
  const XDG_STATE_HOME = newFolder();
  writeFileSync(XDG_STATE_HOME, '');
  const app = await startApp({ XDG_STATE_HOME });
  await app.turn('s1', FAILOVER);
  expect([firstWords(), app.log()]).toEqual([['Failover'], '']);
});

test('`off` keeps no folder', async () => {
  const app = await startApp({ FALLBACK_ALERT_STATE_DIR: 'off' });
  await app.turn('s1', FAILOVER);
  expect([firstWords(), foldersIn(stateHome())]).toEqual([['Failover'], []]);
});
