// One side of a comparison, in a process of its own, so that neither side pays for the other's garbage.
// Arguments: the load, "ours" or "baseline", the number of live sessions, and for a recording the number of calls in flight.
// Each message runs one round.
import { ANTHROPIC, createApp, newId, OPENAI } from './app.mjs';
import { recordedTurns } from './recorded.mjs';

const [load, side, sessionCount, inFlight] = process.argv.slice(2);
const SPANS_PER_ROUND = 50_000;
const FAILOVER_EVERY = 1_000;

const SMALL = { ...OPENAI, model: 'gpt-4o-mini', served: 'gpt-4o-mini-2024-07-18' };

const app = createApp(side === 'ours' ? { maxSessions: 200_000 } : undefined);
const sessions = [newId()];
let calls = 0;

/** A stride that is prime to the count visits every session, in no order that a cache would like. */
const nextSession = () => sessions[(calls++ * 7_919) % sessions.length];

function modelCall(context) {
  const session = nextSession();
  if (calls % FAILOVER_EVERY === 0) {
    app.fail(OPENAI, session, context);
    app.call(ANTHROPIC, session, context);
  }
  app.call(OPENAI, session, context);
}

/** A call that waits for the framework's span around it, in a trace that goes on. */
function waitingTrace() {
  const context = app.within(app.startCall(OPENAI, sessions[0], app.within(app.startRequest())));
  for (let count = 0; count < 100; count++) app.call(OPENAI, sessions[0], context);
  return context;
}

const LOADS = {
  /** The children of one request, which has a hundred calls waiting. */
  waiting: {
    spans: 1,
    step() {
      LOADS.waiting.context ??= waitingTrace();
      app.end(app.startRequest(LOADS.waiting.context));
    },
  },
  /** A request with nine children. */
  plain: {
    spans: 10,
    step() {
      const root = app.startRequest();
      const context = app.within(root);
      for (let child = 0; child < 9; child++) app.end(app.startRequest(context));
      app.end(root);
    },
  },
  /** A call that is a trace of its own. */
  call: { spans: 1, step: () => modelCall() },
  /** A request that asks a small model first, and then the main one. */
  router: {
    spans: 3,
    step() {
      const root = app.startRequest();
      const context = app.within(root);
      const session = nextSession();
      for (const route of [SMALL, OPENAI]) app.call(route, session, context);
      app.end(root);
    },
  },
  /** A request with three calls below it. */
  turn: {
    spans: 4,
    step() {
      const root = app.startRequest();
      const context = app.within(root);
      for (let child = 0; child < 3; child++) modelCall(context);
      app.end(root);
    },
  },
};

LOADS[load] ??= {
  spans: 10,
  step: recordedTurns(app, load, Number(inFlight), nextSession),
};

async function round() {
  const { spans, step } = LOADS[load];
  const [ended, cpu] = [app.counts.ended, process.cpuUsage()];
  await app.repeat(SPANS_PER_ROUND / spans, step);
  const { user, system } = process.cpuUsage(cpu);
  app.check();
  return (user + system) / (app.counts.ended - ended);
}

// Every session is live, and the code is compiled, before a round counts. Sessions come one by one, as real ones do. Made
// in bulk before the first span, they mislead V8 into allocating the SDK's objects as long-lived for the rest of the run.
await app.repeat(Number(sessionCount) - 1, () => {
  sessions.push(newId());
  app.call(OPENAI, sessions.at(-1));
});
for (let warmUp = 0; warmUp < 3; warmUp++) await round();
process.on('message', async () => process.send(await round()));
process.on('disconnect', () => process.exit());
process.send('ready');
