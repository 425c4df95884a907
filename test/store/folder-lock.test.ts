import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { FolderLock, holderOf, waitForLock } from '../../src/store/folder-lock.ts';
import { newFolder } from '../support/state-folder.ts';

const newPath = () => join(newFolder(), 'lock');

function take(path) {
  const lock = FolderLock.take(path);
  onTestFinished(() => lock?.release());
  return lock;
}

/** A lock like this process's but for `change`, last touched `silentMs` ago. */
function lockedBy(change, silentMs = 0) {
  const [own, path] = [newPath(), newPath()];
  take(own);
  mkdirSync(dirname(path));
  const said = JSON.parse(readFileSync(own, 'utf8'));
  writeFileSync(path, typeof change === 'string' ? change : JSON.stringify({ ...said, ...change }));
  utimesSync(path, new Date(), new Date(Date.now() - silentMs));
  return path;
}

test.each([
  ['an earlier process with this pid', {}, 0],
  ['a process from before a reboot', { place: 'another boot' }, 60_000],
  ['a process whose pid another has now', { pid: process.ppid }, process.platform === 'linux' ? 0 : 5000],
  ['a process that died before it wrote its pid', '', 5000],
  ['a container, from before the clock was set back', { place: 'another container' }, -60_000],
])('the lock of %s is taken over', (_, change, silentMs) => {
  expect(take(lockedBy(change, silentMs)).held).toBe(true);
});

test('the lock of a process that was killed is taken over', async () => {
  const child = spawn(process.execPath, ['-e', 'setInterval(() => {}, 1000)']);
  child.kill('SIGKILL');
  await once(child, 'exit');
  expect(take(lockedBy({ pid: child.pid })).held).toBe(true);
});

test('a running holder keeps its lock, however long its event loop has been blocked', () => {
  const path = newPath();
  take(path);
  utimesSync(path, new Date(), new Date(Date.now() - 60_000));
  expect([take(path), holderOf(path)]).toEqual([undefined, { status: 'running', pid: process.pid }]);
});

test("another container's lock is taken once it has gone untouched for four seconds", async () => {
  const path = lockedBy({ place: 'another container' });
  const waiting = waitForLock(path, new AbortController().signal);
  expect(holderOf(path)).toEqual({ status: 'unsure' });
  utimesSync(path, new Date(), new Date(Date.now() - 4000));
  (await waiting).release();
  expect(existsSync(path)).toBe(false);
});

test('a holder touches its lock, steps down when it is taken, and leaves the new one alone', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  const path = newPath();
  const lock = take(path);
  writeFileSync(path, '');
  utimesSync(path, new Date(), new Date(Date.now() - 60_000));
  await vi.waitUntil(() => holderOf(path).status === 'unsure', { timeout: 20_000, interval: 100 });
  rmSync(path);
  writeFileSync(path, 'theirs');
  await vi.waitUntil(() => !lock.held, { timeout: 20_000, interval: 100 });
  lock.release();
  expect(readFileSync(path, 'utf8')).toBe('theirs');
});
