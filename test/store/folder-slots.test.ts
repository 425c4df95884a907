import { mkdirSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { readFolder } from '../../src/store/folder-reader.ts';
import { append, listSpec } from '../support/state-contract.ts';
import { killedCopy, newFolder, openFolder } from '../support/state-folder.ts';

const merged = { ...listSpec, name: 'merged', merge: (theirs, ours) => void theirs.items.push(...ours.items) };

function useFakeTime() {
  vi.useFakeTimers({ toFake: ['Date', 'setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
}

function start(stateDir, settings) {
  const folder = openFolder(stateDir, settings);
  return { ...folder, list: folder.state.table(listSpec), merged: folder.state.table(merged) };
}

test('a process that overlaps another takes its records over when it ends, and moves into the folder', async () => {
  useFakeTime();
  const old = start();
  const next = start(old.stateDir);
  const heard = vi.fn();
  next.merged.watch('a', heard);
  for (const [{ list, merged }, key, item] of [
    [old, 'only old', 1],
    [old, 'new is later', 2],
    [next, 'new is later', 3],
    [next, 'old is later', 4],
    [old, 'old is later', 5],
  ]) {
    vi.advanceTimersByTime(10);
    await Promise.all([append(list, key, item), append(merged, 'a', item)]);
  }
  await old.state.close();
  await vi.advanceTimersByTimeAsync(1000);
  await next.state.settled();
  expect(heard).toHaveBeenCalledOnce();
  expect(next.warnings).toEqual([expect.stringContaining(`in use by process ${process.pid}`)]);
  expect(readFolder(old.stateDir).map(({ path, running }) => [path, running])).toEqual([[old.stateDir, true]]);

  for (const { list, merged } of [next, start(killedCopy(old.stateDir))]) {
    expect(['only old', 'new is later', 'old is later'].map((key) => list.peek(key).items)).toEqual([[1], [3], [5]]);
    expect(merged.peek('a').items).toEqual([1, 2, 5, 3, 4]);
  }
});

test('a watch that has ended hears of no takeover', async () => {
  useFakeTime();
  const old = start();
  const [next, heard] = [start(old.stateDir), vi.fn()];
  next.list.watch('a', heard)();
  await append(old.list, 'a', 1);
  await old.state.close();
  await vi.advanceTimersByTimeAsync(1000);
  await next.state.settled();
  expect([next.list.size, heard.mock.calls]).toEqual([1, []]);
});

test('when both are killed in the overlap, the next start has the records of both', async () => {
  const settings = { stateDirIsOptional: true };
  const old = start(newFolder(), settings);
  const next = start(old.stateDir, settings);
  await Promise.all([append(old.list, 'a', 1), append(next.list, 'b', 2)]);
  await Promise.all([old.state.settled(), next.state.settled()]);
  const third = start(killedCopy(old.stateDir), settings);
  await third.state.settled();
  expect([third.list.size, next.warnings, third.warnings]).toEqual([2, [], []]);
  expect(readFolder(third.stateDir)).toHaveLength(1);
});

test("updates wait for a killed container's lock to run out, and the app does not", async () => {
  const old = start();
  await append(old.list, 'a', 1);
  await old.state.close();
  const lock = join(old.stateDir, 'lock');
  writeFileSync(lock, JSON.stringify({ pid: 1, fd: 20, place: 'another container' }));
  const next = start(old.stateDir);
  const length = append(next.list, 'a', 2);
  expect(next.list.peek('a')).toBeUndefined();
  utimesSync(lock, new Date(), new Date(Date.now() - 4000));
  expect([await length, next.warnings]).toEqual([2, []]);
});

test("a slot in a later release's format is left as it is, with one warning", async () => {
  useFakeTime();
  const { stateDir, state, warnings } = start();
  const [slot, later] = [join(stateDir, 'copy-2'), '{"product":"otel-fallback-alert","format":9}\n'];
  mkdirSync(slot);
  writeFileSync(join(slot, 'records.jsonl'), later);
  await vi.advanceTimersByTimeAsync(3000);
  expect([warnings, state.durable]).toEqual([[expect.stringContaining('format 9')], true]);
  expect([readdirSync(slot), readFileSync(join(slot, 'records.jsonl'), 'utf8')]).toEqual([['records.jsonl'], later]);
  expect(readFolder(stateDir)[1].problem).toContain('format 9');
});

test('a folder can be read while it is in use and afterwards, and is not changed by that', async () => {
  const { stateDir, state, list, file } = start(newFolder(), { program: '/srv/bot/main.js' });
  await append(list, 'a', 1);
  await state.settled();
  const before = [readdirSync(stateDir), statSync(file).mtimeMs];
  const [slot] = readFolder(stateDir);
  expect(slot).toMatchObject({ program: '/srv/bot/main.js', running: true, pid: process.pid });
  expect(slot.tables.get('list').get('a').record).toEqual({ items: [1] });
  expect([readdirSync(stateDir), statSync(file).mtimeMs]).toEqual(before);
  await state.close();
  expect([readFolder(stateDir)[0].running, readFolder(newFolder())]).toEqual([false, []]);
});
