import { expect, test, vi } from 'vitest';
import { FallbackAlertProcessor } from '../../src/sdk/processor.ts';
import { createRedisState } from '../../src/store/redis.ts';
import { FAILOVER, startAgent } from '../support/agent.mjs';
import { append, listSpec } from '../support/state-contract.ts';
import { recordingLog } from '../support/state-folder.ts';

vi.mock('redis', () => Promise.reject(new Error("Cannot find package 'redis'")));

test('without the redis package there is one warning, and alerts go out from local state', async () => {
  const [warn, send] = [vi.fn(), vi.fn()];
  const options = { redisUrl: 'redis://127.0.0.1:1', logger: { warn }, channels: [{ name: 'recorder', send }] };
  const { turn, provider } = startAgent(FallbackAlertProcessor, options);
  turn('s1', FAILOVER);
  turn('s1', FAILOVER);
  await provider.forceFlush();
  expect(send).toHaveBeenCalledOnce();
  expect(warn.mock.calls).toEqual([[expect.stringContaining('npm install redis')]]);
  await provider.shutdown();
});

test('the log says when a replica drops changes that never reached Redis', async () => {
  const { log, warnings } = recordingLog();
  const state = createRedisState({ url: 'redis://127.0.0.1:1', prefix: 'test' }, log);
  const table = state.table({ ...listSpec, limit: 2 });
  for (const key of 'abcd') await append(table, key, 1);
  expect(warnings.slice(1)).toEqual([expect.stringContaining('Over 2 list records')]);
  await state.close();
});

test('a redis package from before version 5 is named as the cause, and is not used', async () => {
  const createClient = vi.fn();
  vi.resetModules();
  vi.doMock('redis', () => ({ createClient }));
  const { redisProblem } = await import('../../src/store/redis.ts');
  expect(await redisProblem({ url: 'redis://127.0.0.1:1', prefix: 'test' })).toMatch(/version 5 or 6.*is older/);
  expect(createClient).not.toHaveBeenCalled();
});
