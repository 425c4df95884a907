// The built package in a process of its own, set up by the environment. Each argument is a step.
import { text } from 'node:stream/consumers';
import { FallbackAlertProcessor } from '../../dist/index.mjs';
import { FAILOVER, startAgent } from './agent.mjs';

const { provider, turn } = startAgent(FallbackAlertProcessor);
const steps = {
  failover: () => turn('s1', FAILOVER),
  flush: () => provider.forceFlush(),
  shutdown: () => provider.shutdown(),
  exit: () => process.exit(),
  /** Until standard input closes. */
  wait: () => text(process.stdin),
};
for (const step of process.argv.slice(2)) await steps[step]();
