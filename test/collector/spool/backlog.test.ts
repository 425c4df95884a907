import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { Refusal } from '../../../src/collector/exchange.ts';
import { Backlog } from '../../../src/collector/spool/backlog.ts';
import { createLog } from '../../../src/config/log.ts';

/** Each request's body is its name and a space, so that a joined one shows its parts. */
function setUp(names: string, { telemetry = 'traces', latencyMs = 10 } = {}) {
  const warn = vi.fn();
  const world = {
    onDisk: new Set<string>(),
    setAside: [] as string[],
    accepted: [] as string[],
    attempts: [] as { atMs: number; names: string[] }[],
    refuse: (_names: string[]): Refusal | number | false => false,
    read: async ({ name }) => ({ telemetry, format: 'protobuf', gzip: false, body: Buffer.from(`${name} `) }),
  };
  const folder = {
    read: (file) => world.read(file),
    remove: async ({ name }) => void world.onDisk.delete(name),
    setAside: async ({ name }) => void world.setAside.push(name),
  };
  const send = async ({ body }) => {
    const parts = String(body).trim().split(' ');
    world.attempts.push({ atMs: Date.now(), names: parts });
    await new Promise((resolve) => setTimeout(resolve, latencyMs));
    const refusal = world.refuse(parts);
    if (refusal) throw typeof refusal === 'number' ? new Refusal(refusal, 'quotes a prompt') : refusal;
    world.accepted.push(...parts);
  };
  const backlog = new Backlog({ folder, upstream: { send }, log: createLog({ warn }, false) });
  const add = (name, ...rest) => {
    world.onDisk.add(name);
    backlog.add({ name, telemetry, bytes: 1 }, ...rest);
  };
  for (const name of names) add(name);
  return Object.assign(world, { backlog, add, warn });
}

beforeEach(() => void vi.useFakeTimers({ now: 0 }));
afterEach(() => void vi.useRealTimers());

it('retries at gaps that double to five seconds, or when the upstream says', async () => {
  const world = setUp('a', { latencyMs: 0 });
  const refusals = [503, 503, 502, 504, 503, 503, 503, new Refusal(429, '', '60')];
  world.refuse = () => refusals.shift();
  await vi.runAllTimersAsync();
  const gaps = world.attempts
    .slice(1)
    .map(({ atMs }, index) => Math.round((atMs - world.attempts[index].atMs) / 50) * 50);
  expect(gaps).toEqual([250, 500, 1_000, 2_000, 4_000, 5_000, 5_000, 60_000]);
});

it.each([401, 403, 404, 429, 500, 503])('keeps all, in order, through a quarter of an hour of %i', async (status) => {
  const world = setUp('abcd', { latencyMs: 0 });
  world.refuse = () => status;
  await vi.advanceTimersByTimeAsync(902_000);
  world.refuse = () => false;
  await vi.advanceTimersByTimeAsync(6_000);
  expect([world.accepted.join(''), world.onDisk.size]).toEqual(['abcd', 0]);
});

it.each([
  [400, 'traces'],
  [413, 'traces'],
  [404, 'metrics'],
  [501, 'logs'],
])('sets aside what is refused with %i for %s, says so, and goes on at once', async (status, telemetry) => {
  const world = setUp('abc', { telemetry });
  world.refuse = ([name]) => name === 'b' && status;
  await vi.advanceTimersByTimeAsync(30);
  expect([world.accepted.join(''), [...world.onDisk], world.setAside]).toEqual(['ac', ['b'], ['b']]);
  expect(world.warn.mock.calls).toEqual([[expect.stringContaining(`with ${status}`)]]);
  expect(world.warn.mock.calls[0][0]).not.toContain('a prompt');
});

it.each([
  [403, 10_000],
  [429, 10_000],
  [500, 10_000],
  [503, 900_000],
])('lets the rest pass requests that alone get %i, and sets those aside only hours later', async (status, withinMs) => {
  const world = setUp('abcde');
  world.refuse = (names) => names.some((name) => name <= 'b') && status;
  await vi.advanceTimersByTimeAsync(withinMs);
  expect([world.accepted.toSorted().join(''), [...world.onDisk]]).toEqual(['cde', ['a', 'b']]);

  let minutes = 0;
  for (; !world.setAside.includes('a') && minutes < 24 * 60; minutes++) {
    world.add(`later${minutes}`);
    await vi.advanceTimersByTimeAsync(60_000);
  }
  expect(Math.floor(minutes / 60)).toBe(8);
  expect(world.accepted.length).toBeGreaterThanOrEqual(3 + minutes - 2);
});

it('lets the rest pass a request that always gets 429 with a delay, and never waits for it again', async () => {
  const world = setUp('abc');
  world.refuse = (names) => names.includes('a') && new Refusal(429, '', '20');
  await vi.advanceTimersByTimeAsync(61_000);
  expect(world.attempts.slice(0, 4).map(({ atMs }) => Math.floor(atMs / 1000))).toEqual([0, 20, 40, 60]);
  expect(world.accepted.toSorted()).toEqual(['b', 'c']);
  for (let second = 0; second < 120; second++) {
    world.add('later');
    await vi.advanceTimersByTimeAsync(1_000);
    expect(world.accepted).toHaveLength(3 + second);
  }
});

it('still delivers a request that others have passed, once the upstream takes it', async () => {
  const world = setUp('ab');
  world.refuse = ([name]) => name === 'a' && Date.now() < 5_000 && 500;
  await vi.advanceTimersByTimeAsync(20_000);
  expect([world.accepted.join(''), world.onDisk.size]).toEqual(['ba', 0]);
});

it('sends each request as it came while nothing new arrives', async () => {
  const world = setUp('abcdef');
  await vi.runAllTimersAsync();
  expect(world.attempts.map(({ names }) => names.join(''))).toEqual([...'abcdef']);
});

it.each([
  ['takes all', () => false, []],
  ['refuses one for good', (names) => names.includes('77') && 400, ['77']],
  ['refuses large requests', (names) => names.length > 100 && 413, []],
])('catches up, in order, with clients ten times quicker than an upstream that %s', async (_, refuse, lost) => {
  const world = setUp('', { latencyMs: 200 });
  world.refuse = refuse;
  const names = Array.from({ length: 1_000 }, (__, index) => String(index));
  for (const name of names) {
    world.add(name);
    await vi.advanceTimersByTimeAsync(20);
  }
  expect(world.onDisk.size).toBeLessThan(200);
  await vi.runAllTimersAsync();
  expect(world.accepted).toEqual(names.filter((name) => !lost.includes(name)));
});

it('keeps the place of a request that is being written, and forgets one whose write fails', async () => {
  const world = setUp('');
  world.add('a', new Promise((resolve) => setTimeout(resolve, 500)));
  world.add('b', Promise.reject(new Error('ENOSPC')));
  world.add('c');
  await vi.runAllTimersAsync();
  expect([world.accepted.join(''), world.backlog.empty]).toEqual(['ac', true]);
});

it('waits once, and not once each, for requests that failed together as the outage began', async () => {
  const world = setUp('');
  for (const name of 'abcd') world.add(name, undefined, Promise.reject(new Refusal(503, '')));
  await vi.runAllTimersAsync();
  expect(world.attempts.map(({ atMs }) => atMs)).toEqual([250, 260, 270, 280]);
});

it('loses nothing to a read that fails for a while', async () => {
  const world = setUp('');
  const { read } = world;
  world.read = (file) => (Date.now() < 10_000 ? Promise.reject(new Error('EMFILE')) : read(file));
  for (const name of 'ab') world.add(name);
  await vi.runAllTimersAsync();
  expect([world.accepted.join(''), world.warn.mock.calls]).toEqual(['ab', [[expect.stringContaining('EMFILE')]]]);
});

it('leaves no timer, and all its files, when it is stopped', async () => {
  const world = setUp('ab');
  world.refuse = () => 503;
  await vi.advanceTimersByTimeAsync(100);
  world.backlog.stop();
  expect([vi.getTimerCount(), world.onDisk.size]).toEqual([0, 2]);
});
