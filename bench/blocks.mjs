// Prints the longest block of the event loop, in milliseconds, in the situation that the first argument names. The app
// keeps a state folder in each, as it does by default. "store" only fills the folder that "start" then reads.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { setTimeout as sleep, setImmediate as yieldToLoop } from 'node:timers/promises';
import { ANTHROPIC, createApp, newId, OPENAI } from './app.mjs';
import { STATE_HOME } from './environment.mjs';
import { startTelegram } from './telegram.mjs';

const FAILED_TURNS = 10_000;
const HUNG_CALLS = 2_000;
const STORED_SESSIONS = 100_000;

/** Runs `step` in each turn of the event loop, until it returns true. */
async function longestBlock(step) {
  const deadlineMs = performance.now() + 60_000;
  let [lastMs, longestMs, isOver] = [performance.now(), 0, false];
  while (!isOver) {
    assert.ok(lastMs < deadlineMs, 'The work was not done in a minute.');
    isOver = step();
    await yieldToLoop();
    const nowMs = performance.now();
    [lastMs, longestMs] = [nowMs, Math.max(longestMs, nowMs - lastMs)];
  }
  return longestMs;
}

function failOver(app, session) {
  app.fail(OPENAI, session);
  app.call(ANTHROPIC, session);
}

/** The failed turns come due together while the calls hang. Meanwhile a fallback answers `standIns` other sessions. */
async function outage(standIns) {
  const realNow = Date.now;
  let skippedMs = 0;
  Date.now = () => realNow() + skippedMs;
  const found = { exhausted: 0, failover: 0 };
  const app = createApp({ stateDir: STATE_HOME, onFinding: ({ kind }) => found[kind]++ });
  // From these the route's pace is known, so that a call has hung after a minute.
  await app.repeat(100, () => app.call(OPENAI, newId()));
  await app.repeat(FAILED_TURNS, () => {
    const session = newId();
    for (const route of [OPENAI, ANTHROPIC]) app.fail(route, session);
  });
  for (let count = 0; count < HUNG_CALLS; count++) app.startCall(OPENAI, newId());
  assert.equal(found.exhausted, 0, 'Some turns ended before they were due.');

  skippedMs = 3 * 60_000;
  // Hung calls are looked for, and a busy folder is saved, every five seconds.
  const soonestEndMs = performance.now() + 5_500;
  return longestBlock(() => {
    for (let count = 0; count < 10 && found.failover < standIns; count++) failOver(app, newId());
    return found.exhausted >= FAILED_TURNS && found.failover >= standIns && performance.now() > soonestEndMs;
  });
}

async function store(stateDir) {
  const app = createApp({ stateDir, maxSessions: STORED_SESSIONS });
  await app.repeat(STORED_SESSIONS - 1, () => app.call(OPENAI, newId()));
  failOver(app, 'last');
  await app.provider.shutdown();
  return 0;
}

/** From the constructor until the session that was stored last is seen to recover, which takes its record. */
async function start(stateDir) {
  let app;
  let recovered = false;
  return longestBlock(() => {
    if (app) return recovered;
    app = createApp({
      stateDir,
      maxSessions: STORED_SESSIONS,
      onFinding: ({ kind }) => (recovered ||= kind === 'recovery'),
    });
    app.call(OPENAI, 'last');
    return false;
  });
}

/** The first failover loads the price list, and its alert loads the HTTP client. */
async function first() {
  const { server, options } = await startTelegram();
  const app = createApp(options);
  await sleep(300);
  let endMs = Number.POSITIVE_INFINITY;
  void once(server, 'alert').then(([arrivedMs]) => (endMs = arrivedMs + 300));
  const longestMs = await longestBlock(() => {
    if (app.counts.failovers === 0) failOver(app, 'first');
    return performance.now() > endMs;
  });
  server.close();
  assert.ok(app.status().incidents[0].cost, 'The price list had not been loaded.');
  return longestMs;
}

const SITUATIONS = { outage: () => outage(0), 'outage-with-fallback': () => outage(10_000), store, start, first };
const [situation, folder] = process.argv.slice(2);
console.log(JSON.stringify(await SITUATIONS[situation](folder)));
