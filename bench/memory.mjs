// Prints heap figures as JSON. Needs --expose-gc. The argument is "steady", "sliced", "fallback" or "soak".
import { ANTHROPIC, createApp, newId, OPENAI } from './app.mjs';

function heap() {
  globalThis.gc();
  globalThis.gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

/** An id that is cut out of a request's body points into that body. */
const slicedId = () =>
  /session=([^&]+)/.exec(Buffer.from(`session=${newId()}&prompt=${'p'.repeat(20_000)}`).toString())[1];

async function bytesPerSession(failsOver, makeId = newId) {
  const sessions = 100_000;
  const before = heap();
  const app = createApp({ maxSessions: sessions });
  await app.repeat(sessions, () => {
    const session = makeId();
    if (failsOver) app.fail(OPENAI, session);
    app.call(failsOver ? ANTHROPIC : OPENAI, session);
  });
  const bytes = (heap() - before) / sessions;
  app.check();
  await app.provider.shutdown();
  return bytes;
}

/** Every turn has a new session and trace, and every tenth a new model. Some fail over, and some leave a span unended. */
async function soak() {
  const app = createApp({ maxSessions: 10_000 });
  let turns = 0;
  function turn() {
    const session = newId();
    const model = `model-${Math.floor(turns / 10)}`;
    const route = { ...OPENAI, model, served: model };
    const root = app.startRequest();
    const context = app.within(root);
    if (++turns % 10 === 0) app.fail(ANTHROPIC, session, context);
    app.call(route, session, context);
    if (turns % 10 === 5) app.startCall(route, session, context);
    app.end(root);
  }
  const heapAt = async (spans) => {
    while (app.counts.ended < spans) await app.repeat(10_000, turn);
    app.check();
    return heap();
  };
  // Every table is full by the first of these.
  return { first: await heapAt(5e5), last: await heapAt(12e5) };
}

const measure = {
  steady: () => bytesPerSession(false),
  sliced: () => bytesPerSession(false, slicedId),
  fallback: () => bytesPerSession(true),
  soak,
};
console.log(JSON.stringify(await measure[process.argv[2]]()));
