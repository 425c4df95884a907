import { expect, test, vi } from 'vitest';
import { FallbackAlertProcessor } from '../../src/sdk/processor.ts';
import { FAILOVER, startAgent } from '../support/agent.mjs';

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
