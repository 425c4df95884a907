import { AsyncLocalStorage } from 'node:async_hooks';
import { expect, test } from 'vitest';
import { detached } from '../../src/common/detached.ts';

const requests = new AsyncLocalStorage();
const storeOfTimer = () => new Promise((resolve) => setTimeout(() => resolve(requests.getStore())));

test("work and its timers have no store, and the caller's is put back", async () => {
  const seen = requests.run('alice', () => [detached(storeOfTimer), requests.getStore()]);
  expect(await Promise.all(seen)).toEqual([undefined, 'alice']);
});

test('a store that one piece of work enters does not reach the next', async () => {
  detached(() => requests.enterWith('alice'));
  expect(await detached(storeOfTimer)).toBeUndefined();
});
