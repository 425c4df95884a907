// Prints the longest block of the event loop, in milliseconds, while 10,000 failed turns come due
// together and 2,000 calls hang.
import { setImmediate as yieldToLoop } from 'node:timers/promises';
import { ANTHROPIC, createApp, newId, OPENAI } from './app.mjs';

const TURNS = 10_000;
const realNow = Date.now;
let skippedMs = 0;
Date.now = () => realNow() + skippedMs;

let exhausted = 0;
const app = createApp({
  onFinding({ kind }) {
    if (kind === 'exhausted') exhausted++;
  },
});
await app.repeat(TURNS, () => {
  const session = newId();
  for (const route of [OPENAI, ANTHROPIC]) app.fail(route, session);
});
const hanging = Array.from({ length: 2_000 }, () => app.startCall(OPENAI, newId()));
if (exhausted > 0) throw new Error('Some turns ended before they were due.');

skippedMs = 3 * 60_000;
const deadlineMs = performance.now() + 60_000;
let longestMs = 0;
for (let lastMs = performance.now(); exhausted < TURNS; lastMs = performance.now()) {
  if (lastMs > deadlineMs) throw new Error(`Only ${exhausted} turns were reported.`);
  await yieldToLoop();
  longestMs = Math.max(longestMs, performance.now() - lastMs);
}
for (const span of hanging) app.end(span);
await app.provider.shutdown();
console.log(JSON.stringify(longestMs));
