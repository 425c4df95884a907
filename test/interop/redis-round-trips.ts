import { subscribe } from 'node:diagnostics_channel';

const underWay = new Set();
for (const type of ['connect', 'command']) {
  subscribe(`tracing:node-redis:${type}:start`, (work) => underWay.add(work));
  subscribe(`tracing:node-redis:${type}:asyncEnd`, (work) => underWay.delete(work));
}

/** Waits until no client is connecting or has a command on its way. Fake time that ran on meanwhile would time it out. */
export async function roundTrips() {
  for (let calm = 0; calm < 3; calm = underWay.size > 0 ? 0 : calm + 1) await new Promise(setImmediate);
}
