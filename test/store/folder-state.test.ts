import * as fs from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { append, listSpec, update } from '../support/state-contract.ts';
import { killedCopy, newFolder, openFolder } from '../support/state-folder.ts';

// The real module, with one function that a test can make fail as it does on a full disk.
vi.mock('node:fs', async (original) => {
  const real = await original();
  return { ...real, writeFileSync: vi.fn(real.writeFileSync) };
});

const urgentSpec = { ...listSpec, name: 'urgent', urgent: true };
const bigSpec = { ...listSpec, limit: 100_000, idleMs: 3_600_000 };
const afterKill = (stateDir, spec = listSpec) => openFolder(killedCopy(stateDir)).state.table(spec);
/** For a file that is too large to be read at once. */
async function loaded(stateDir, spec = listSpec) {
  const { state } = openFolder(killedCopy(stateDir));
  const table = state.table(spec);
  await state.settled();
  return table;
}
const sizeOf = (path) => fs.statSync(path).size;

function useFakeTime() {
  vi.useFakeTimers({ toFake: ['Date', 'setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
}

/** A closed folder whose `list` table holds each key with the one item 1. */
async function folderWith(keys, spec = listSpec) {
  const folder = openFolder();
  const table = folder.state.table(spec);
  for (const key of keys) void append(table, key, 1);
  await folder.state.close();
  return folder;
}

/** Each write stores a few bytes and then fails. Returns what frees the disk. */
function fillDisk() {
  fs.writeFileSync.mockImplementation((file, data) => {
    if (typeof file === 'number') fs.writeSync(file, data.slice(0, 5));
    throw Object.assign(new Error('ENOSPC: no space left on device, write'), { code: 'ENOSPC' });
  });
  const free = () => void fs.writeFileSync.mockReset();
  onTestFinished(free);
  return free;
}

test('records are there as soon as the folder is opened again, whatever their keys hold', async () => {
  const keys = ['', '__proto__', 'two\nlines\u2028', 'é😀\ud800'];
  const { state, warnings } = openFolder((await folderWith(keys)).stateDir);
  const table = state.table(listSpec);
  expect(keys.map((key) => table.peek(key))).toEqual(keys.map(() => ({ items: [1] })));
  expect([table.size, state.durable, warnings]).toEqual([4, true, []]);
});

test('an update writes nothing itself, and is saved within a second', async () => {
  useFakeTime();
  const { state, stateDir } = openFolder();
  await append(state.table(listSpec), 'a', 1);
  expect(afterKill(stateDir).peek('a')).toBeUndefined();
  vi.advanceTimersByTime(1000);
  expect(afterKill(stateDir).peek('a')).toEqual({ items: [1] });
});

test('an urgent record is saved after the hook and before the send, with the records that led to it', async () => {
  const { state, stateDir } = openFolder();
  const [list, urgent] = [state.table(listSpec), state.table(urgentSpec)];
  void append(list, 'cause', 1);
  const atSend = append(urgent, 'alert', 1).then(() => killedCopy(stateDir));
  expect(afterKill(stateDir, urgentSpec).size).toBe(0);
  const copy = await atSend;
  expect([afterKill(copy, urgentSpec).size, afterKill(copy).size]).toEqual([1, 1]);
});

test('saveAtExit writes everything at once', async () => {
  const { state, stateDir } = openFolder();
  const table = state.table(bigSpec);
  for (let n = 0; n < 5000; n++) void append(table, `k${n}`, n);
  expect(state.saveAtExit()).toBe(true);
  expect((await loaded(stateDir, bigSpec)).size).toBe(5000);
});

test('a large save is spread over turns of the event loop, and the next writes only what changed', async () => {
  const { state, file } = openFolder();
  const table = state.table(bigSpec);
  for (let n = 0; n < 5000; n++) void append(table, `k${n}`, 'x'.repeat(100));
  const saved = state.settled();
  const firstTurn = sizeOf(file);
  await saved;
  const whole = sizeOf(file);
  expect(firstTurn).toBeLessThan(whole / 8);
  await append(table, 'k7', 1);
  await state.settled();
  expect(sizeOf(file) - whole).toBeLessThan(200);
});

test('a kill at any moment, also in a rewrite, finds what was saved, and the file stays bounded', async () => {
  useFakeTime();
  const { state, stateDir, file, warnings } = openFolder();
  const table = state.table(listSpec);
  const steps = fc.sample(fc.tuple(fc.nat(11), fc.nat(9)), { seed: 15, numRuns: 120 });
  const keys = Array.from({ length: 12 }, (_, n) => `k${n}`);
  let killedInRewrite = 0;
  for (const [index, [n, dice]] of steps.entries()) {
    if (dice === 0) table.forget(keys[n]);
    else await update(table, keys[n], (record) => Object.assign(record, { items: [index, 'x'.repeat(40_000)] }));
    await state.settled();
    vi.advanceTimersByTime(100);
    await nextTurn();
    const rewriting = fs.existsSync(`${file}.new`);
    if (rewriting ? ++killedInRewrite > 12 : dice !== 1) continue;
    const restarted = await loaded(stateDir);
    expect(keys.map((key) => restarted.peek(key)?.items[0])).toEqual(keys.map((key) => table.peek(key)?.items[0]));
  }
  expect(killedInRewrite).toBeGreaterThan(0);
  expect(sizeOf(file)).toBeLessThan(2_500_000);
  const restarted = await loaded(stateDir);
  expect(keys.map((key) => restarted.peek(key)?.items[0])).toEqual(keys.map((key) => table.peek(key)?.items[0]));
  expect(warnings).toEqual([]);
});

test('a record goes on ageing while the process is down', async () => {
  useFakeTime();
  const { stateDir } = await folderWith(['a']);
  vi.advanceTimersByTime(listSpec.idleMs - 1000);
  const table = afterKill(stateDir);
  expect(table.size).toBe(1);
  vi.advanceTimersByTime(2000);
  expect([table.size, afterKill(stateDir).size]).toEqual([0, 0]);
});

test('with a lower limit, the latest records are kept', async () => {
  const table = afterKill((await folderWith('abcd')).stateDir, { ...listSpec, limit: 2 });
  expect([...'abcd'].filter((key) => table.peek(key))).toEqual(['c', 'd']);
});

test('a watcher hears of a record from before the restart, and of no other', async () => {
  const table = afterKill((await folderWith(['a'])).stateDir);
  const heard = [];
  for (const key of 'ab') table.watch(key, () => heard.push(key));
  await nextTurn();
  expect(heard).toEqual(['a']);
});

test.skipIf(process.platform === 'win32')('only the owner can read the folder and its files', () => {
  const { stateDir } = openFolder();
  const modeOf = (name) => (fs.statSync(join(stateDir, name)).mode & 0o777).toString(8);
  expect(['.', ...fs.readdirSync(stateDir)].map(modeOf)).toEqual(['700', '600', '600']);
});

test.each([
  ['is empty', () => '', []],
  ['is noise', () => '\0\0\xff{"a":', []],
  ['is cut short', (text) => text.slice(0, -6), ['a', 'b']],
  ['has lost its first line', (text) => text.slice(text.indexOf('\n')), ['a', 'b', 'c']],
  ['has a bad line', (text) => text.replace('"b"', '7'), ['a', 'c']],
])('a file that %s is set aside with one warning, and what can be read is kept', async (_, damage, kept) => {
  const { stateDir, file } = await folderWith('abc');
  const damaged = damage(fs.readFileSync(file, 'utf8'));
  fs.writeFileSync(file, damaged);
  const { state, warnings } = openFolder(stateDir);
  await append(state.table(listSpec), 'd', 1);
  await state.close();
  expect(warnings).toEqual([expect.stringContaining('set aside')]);
  expect(fs.readFileSync(`${file}.corrupt`, 'utf8')).toBe(damaged);
  const next = openFolder(stateDir);
  const table = next.state.table(listSpec);
  expect([[...'abcd'].filter((key) => table.peek(key)), next.warnings]).toEqual([[...kept, 'd'], []]);
});

test('damage to any byte of the first line costs no record', async () => {
  const { stateDir, file } = await folderWith('ab');
  const whole = fs.readFileSync(file);
  // A format's number that has become a later one's is another case, in which the file is left as it is.
  const places = [...whole.subarray(0, whole.indexOf('\n') + 1).keys()];
  const sizes = places.map((place) => {
    fs.writeFileSync(file, Buffer.from(whole).fill(whole[place] ^ 2, place, place + 1));
    return afterKill(stateDir).size;
  });
  expect(new Set(sizes)).toEqual(new Set([2]));
});

test('a large file is read between other work, and updates and watchers wait for it', async () => {
  const keys = Array.from({ length: 20_000 }, (_, n) => `k${n}`);
  const { state } = openFolder((await folderWith(keys, bigSpec)).stateDir);
  const table = state.table(bigSpec);
  const heard = [];
  table.watch('k19999', () => heard.push(table.size));
  const lengths = Promise.all([append(table, 'k19999', 2), append(table, 'k19999', 3)]);
  let [turns, isRead] = [0, false];
  for (void state.settled().then(() => (isRead = true)); !isRead; turns++) await nextTurn();
  expect(turns).toBeGreaterThan(50);
  expect([await lengths, heard]).toEqual([[2, 3], [20_000]]);
});

test('a process that exits while its file is being read still saves its updates', async () => {
  const keys = Array.from({ length: 5000 }, (_, n) => `k${n}`);
  const { state, stateDir } = openFolder((await folderWith(keys, bigSpec)).stateDir);
  void append(state.table(bigSpec), 'k4999', 2);
  expect(state.saveAtExit()).toBe(true);
  expect((await loaded(stateDir, bigSpec)).peek('k4999')).toEqual({ items: [1, 2] });
});

test('a file that an editor has saved reads like a clean one', async () => {
  const { stateDir, file } = await folderWith('ab');
  fs.writeFileSync(file, `\ufeff${fs.readFileSync(file, 'utf8').trim().replaceAll('\n', '\r\n\r\n')}`);
  const { state, warnings } = openFolder(stateDir);
  await append(state.table(listSpec), 'c', 1);
  await state.settled();
  expect([afterKill(stateDir).size, warnings]).toEqual([3, []]);
});

test('a record of the wrong shape gets a warning and starts afresh', async () => {
  const { stateDir, file } = await folderWith('a');
  fs.writeFileSync(file, fs.readFileSync(file, 'utf8').replace('[1]', '7'));
  const { state, warnings } = openFolder(stateDir);
  expect(await append(state.table(listSpec), 'a', 2)).toBe(1);
  expect(warnings).toEqual([expect.stringContaining('starts afresh')]);
});

test("a later release's file is left as it is", async () => {
  const { stateDir, file } = await folderWith('a');
  const later = fs.readFileSync(file, 'utf8').replace('"format":2', '"format":3');
  fs.writeFileSync(file, later);
  const { state, warnings } = openFolder(stateDir);
  await append(state.table(listSpec), 'b', 1);
  await state.close();
  expect(warnings).toEqual([expect.stringContaining('format 3')]);
  expect([fs.readdirSync(stateDir), fs.readFileSync(file, 'utf8')]).toEqual([['records.jsonl'], later]);
});

test('a disk that fills gets one warning, leaves the file whole, and is used again once it has room', async () => {
  useFakeTime();
  const { state, stateDir, warnings } = openFolder();
  const table = state.table(bigSpec);
  await append(table, 'a', 1);
  await state.settled();
  const free = fillDisk();
  for (const item of [2, 3]) {
    expect(await append(table, 'a', item)).toBe(item);
    await vi.advanceTimersByTimeAsync(61_000 / 2);
  }
  expect([state.durable, state.saveAtExit()]).toEqual([false, false]);
  free();
  const restarted = openFolder(killedCopy(stateDir));
  expect([restarted.state.table(bigSpec).peek('a'), restarted.warnings]).toEqual([{ items: [1] }, []]);

  await vi.advanceTimersByTimeAsync(30_000);
  await append(table, 'a', 4);
  await vi.advanceTimersByTimeAsync(31_000);
  await vi.waitUntil(() => state.durable, { timeout: 20_000 });
  expect(afterKill(stateDir, bigSpec).peek('a')).toEqual({ items: [1, 2, 3, 4] });
  expect(warnings).toEqual([expect.stringContaining('no space left')]);
});

test.each([
  ['is on a full disk', fillDisk, 'ENOSPC'],
  ['is a file', (path) => fs.writeFileSync(path, ''), 'ENOTDIR'],
])('a folder that %s at the start gets one warning, and the state is kept in memory', async (_, spoil, cause) => {
  const stateDir = newFolder();
  spoil(stateDir);
  const { state, warnings } = openFolder(stateDir);
  expect([await append(state.table(listSpec), 'a', 1), state.durable]).toEqual([1, false]);
  expect(warnings).toEqual([expect.stringMatching(new RegExp(`${cause}.*from memory`))]);
});

test('a default folder that cannot be written gets no warning', async () => {
  const stateDir = newFolder();
  fs.writeFileSync(stateDir, '');
  const { state, warnings } = openFolder(join(stateDir, 'default'), { stateDirIsOptional: true });
  expect([await append(state.table(listSpec), 'a', 1), state.durable, warnings]).toEqual([1, false, []]);
});

test.runIf(process.platform === 'linux')(
  'a folder below /proc, which Node would try to make for ever, is refused',
  () => {
    expect(openFolder('/proc/none/state').warnings).toEqual([expect.stringContaining('cannot be used')]);
  },
);
