import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { expect, onTestFinished, test, vi } from 'vitest';
import { holdFolder } from '../../src/store/folder.ts';
import { newFolder, recordingLog } from '../support/state-folder.ts';

function hold(stateDir, use = 'records') {
  const { log, warnings } = recordingLog();
  const folder = holdFolder(stateDir, use, log);
  onTestFinished(() => folder?.release());
  return { folder, warnings, lock: join(stateDir, 'lock') };
}

/** A folder with a lock like this process's but for `change`, last touched `silentMs` ago. */
function lockedBy(change, silentMs = 0) {
  const own = JSON.parse(readFileSync(hold(newFolder()).lock, 'utf8'));
  const stateDir = newFolder();
  mkdirSync(stateDir);
  const lock = join(stateDir, 'lock');
  writeFileSync(lock, typeof change === 'string' ? change : JSON.stringify({ ...own, ...change }));
  utimesSync(lock, new Date(), new Date(Date.now() - silentMs));
  return stateDir;
}

test('the records and the spool share one lock, which goes with the last of them', () => {
  const stateDir = newFolder();
  const [records, spool] = [hold(stateDir), hold(stateDir, 'spool')];
  records.folder.release();
  expect([records.folder.held, spool.folder.held, existsSync(spool.lock)]).toEqual([false, true, true]);
  spool.folder.release();
  expect(existsSync(spool.lock)).toBe(false);
});

test.each([
  ['an earlier process with this pid', { started: 'earlier' }, process.platform === 'linux' ? 0 : 5000],
  ['a process from before a reboot', { place: 'another boot' }, 60_000],
  ['a container that was killed a moment ago', { place: 'another container' }, 3900],
  ['a process that died before it wrote its pid', '', 5000],
])('the lock of %s is taken over', (_, change, silentMs) => {
  const { folder, warnings } = hold(lockedBy(change, silentMs));
  expect([folder.held, warnings]).toEqual([true, []]);
});

test('the lock of a process that was killed is taken over', async () => {
  const child = spawn(process.execPath, ['-e', 'setInterval(() => {}, 1000)']);
  child.kill('SIGKILL');
  await once(child, 'exit');
  expect(hold(lockedBy({ pid: child.pid })).folder.held).toBe(true);
});

test('a running holder keeps its lock, however long its event loop has been blocked', () => {
  const { folder, warnings } = hold(lockedBy({}, 60_000));
  expect([folder, warnings]).toEqual([undefined, [expect.stringContaining(`in use by process ${process.pid}`)]]);
});

test('a holder in another container keeps its lock by touching it', async () => {
  const stateDir = lockedBy({ place: 'another container' });
  const touch = `
    const { workerData, parentPort } = require('node:worker_threads');
    const touch = () => require('node:fs').utimesSync(workerData, new Date(), new Date());
    touch();
    setInterval(touch, 10);
    parentPort.postMessage('touching');`;
  const holder = new Worker(touch, { eval: true, workerData: join(stateDir, 'lock') });
  await once(holder, 'message');
  const { folder, warnings } = hold(stateDir);
  await holder.terminate();
  expect([folder, warnings]).toEqual([undefined, [expect.stringContaining('in use')]]);
});

test('a holder whose lock is taken steps down with a warning, and leaves the new lock alone', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  const { folder, lock, warnings } = hold(newFolder());
  rmSync(lock);
  writeFileSync(lock, 'theirs');
  vi.advanceTimersByTime(1000);
  await vi.waitUntil(() => !folder.held, { timeout: 20_000 });
  folder.release();
  expect([readFileSync(lock, 'utf8'), warnings]).toEqual(['theirs', [expect.stringContaining('another process')]]);
});
