import { ROOT_CONTEXT, trace } from '@opentelemetry/api';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { startApp } from '../support/app.ts';

const GPT = 'openai/gpt-4o';
const CLAUDE = 'anthropic/claude-sonnet-4-5';
const GEMINI = 'gcp.gemini/gemini-2.5-pro';
const FAILOVER = 'failover gpt-4o>claude-sonnet-4-5';
const EXHAUSTED = 'exhausted gpt-4o>claude-sonnet-4-5';

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

const startAgent = (app, name, parent) =>
  app.start(
    `invoke_agent ${name}`,
    { 'gen_ai.operation.name': 'invoke_agent', 'gen_ai.agent.name': name, 'session.id': 's1' },
    { parent },
  );

function runAgent(app, name, route, { parent, fails } = {}) {
  const agent = startAgent(app, name, parent);
  app.call(route, { parent: agent, fails });
  app.end(agent, { fails });
}

describe.each([
  ['in one turn', (app) => app.start('turn')],
  ['each a trace of its own', () => undefined],
])('two agent objects, %s', (_, startTurn) => {
  function play(...turns) {
    const app = startApp();
    for (const runs of turns) {
      const parent = startTurn(app);
      for (const [name, route, fails, pauseMs = 0] of runs) {
        app.tick(pauseMs);
        runAgent(app, name, route, { parent, fails });
      }
      if (parent) app.end(parent);
      app.tick(20_000);
    }
    return app;
  }
  const fallsBack = [
    ['main', GPT, 429],
    ['backup', CLAUDE],
  ];

  test('fail over once, stay, recover, and fail over again', () => {
    expect(play(fallsBack, fallsBack, [['backup', CLAUDE]], [['main', GPT]], fallsBack).told()).toEqual([
      FAILOVER,
      'recovery claude-sonnet-4-5>gpt-4o',
      FAILOVER,
    ]);
  });

  test('are exhausted when both fail', async () => {
    const app = play([
      ['main', GPT, 429],
      ['backup', CLAUDE, 529],
    ]);
    await vi.advanceTimersByTimeAsync(121_000);
    expect(app.told()).toEqual([EXHAUSTED]);
  });

  test('are no failover if the second is on its usual route', () => {
    expect(
      play(
        [
          ['main', GPT],
          ['backup', CLAUDE],
        ],
        fallsBack,
      ).told(),
    ).toEqual([]);
  });

  test('are no failover if the second starts much later', () => {
    expect(
      play([
        ['main', GPT, 429],
        ['backup', CLAUDE, undefined, 20_000],
      ]).told(),
    ).toEqual([]);
  });
});

test('an agent that is still running is not replaced by the one beside it', () => {
  const app = startApp();
  const parent = app.start('turn');
  const research = startAgent(app, 'research', parent);
  app.call(GPT, { parent: research, fails: 429 });
  runAgent(app, 'writer', CLAUDE, { parent });
  app.call(GPT, { parent: research });
  for (const span of [research, parent]) app.end(span);
  expect(app.told()).toEqual([]);
});

test('a failure does not explain a call of another turn while its own turn goes on', () => {
  const app = startApp();
  const parent = app.start('turn', { 'session.id': 's1' });
  app.call(GPT, { parent, fails: 429 });
  app.turn('s1', CLAUDE);
  app.call(GPT, { parent });
  app.end(parent);
  expect(app.findings.map(({ kind }) => kind)).not.toContain('failover');
});

describe.each([
  ['with no root span', () => undefined],
  ['below a root that never ends', (app) => app.start('turn')],
])('a user who keeps retrying %s', (_, startRoot) => {
  async function retry(app, parent, routes, pauseMs) {
    for (const route of routes) app.call(route, { parent, session: 's1', fails: 503 });
    await vi.advanceTimersByTimeAsync(pauseMs);
  }

  test('does not postpone exhausted', async () => {
    const app = startApp();
    const parent = startRoot(app);
    for (let count = 0; count < 2; count++) await retry(app, parent, [GPT, CLAUDE], 45_000);
    expect(app.told()).toEqual([EXHAUSTED]);
  });

  test('does not erase it', async () => {
    const app = startApp();
    const parent = startRoot(app);
    await retry(app, parent, [GPT, CLAUDE], 45_000);
    app.call(GPT, { parent, session: 's1' });
    expect(app.told()).toEqual([EXHAUSTED, 'recovery claude-sonnet-4-5>gpt-4o']);
  });
});

test('quick retries below roots that never end do not push out the first one’s exhausted', async () => {
  const app = startApp();
  for (let count = 0; count < 32; count++) {
    const parent = app.start('turn', { 'session.id': 's1' });
    for (const route of [GPT, CLAUDE]) app.call(route, { parent, fails: 503 });
    await vi.advanceTimersByTimeAsync(4_000);
  }
  expect(app.told()).toEqual([EXHAUSTED]);
});

test.each([
  [0, FAILOVER],
  [10_000, 'switch gpt-4o>claude-sonnet-4-5'],
])('with no span around them, another route %i ms after an abort is a %s', (pauseMs, finding) => {
  const app = startApp();
  app.call(GPT, { session: 's1' });
  app.call(GPT, { session: 's1', fails: 'The operation was aborted' });
  app.tick(pauseMs);
  app.call(CLAUDE, { session: 's1' });
  expect(app.told()).toEqual([finding]);
});

test.each([
  ['answers', undefined],
  ['fails', 529],
])('a request that was under way at the recovery is no news when its fallback %s', (_, fails) => {
  const app = startApp();
  app.turn('s1', [GPT, { fails: 504 }], CLAUDE);
  const parent = app.start('turn', { 'session.id': 's1' });
  const slow = app.startCall(GPT, { parent });
  app.tick(20_000);
  app.turn('s1', GPT);
  app.end(slow, { fails: 504 });
  app.call(CLAUDE, { parent, fails });
  app.end(parent);
  expect(app.told()).toEqual([FAILOVER, 'recovery claude-sonnet-4-5>gpt-4o']);
});

describe('among sessionless requests to one agent', () => {
  function ask(app, route, fails) {
    const parent = app.start('invoke_agent', { 'gen_ai.operation.name': 'invoke_agent', 'gen_ai.agent.name': 'main' });
    app.call(route, { parent, fails });
    return parent;
  }

  test('one’s fallback is found while another is still retrying the primary', () => {
    const app = startApp();
    app.end(ask(app, GPT, 429), { fails: 429 });
    ask(app, GPT, 429);
    app.end(ask(app, CLAUDE));
    expect(app.told()).toEqual([FAILOVER]);
  });

  test('a fallback’s answer just after the recovery does not hide the next failover', () => {
    const app = startApp();
    for (const [route, fails] of [[GPT, 429], [CLAUDE], [GPT], [CLAUDE], [GPT, 429], [CLAUDE]])
      app.end(ask(app, route, fails), { fails });
    expect(app.told()).toEqual([FAILOVER, 'recovery claude-sonnet-4-5>gpt-4o', FAILOVER]);
  });
});

test('an app that goes round its chain again at once, and gets an answer, is not exhausted', () => {
  const app = startApp();
  app.turn('s1', [GPT, { fails: 429 }], [CLAUDE, { fails: 529 }], [GPT, { fails: 429 }], CLAUDE);
  expect(app.told()).toEqual([FAILOVER]);
});

test.each(['s1', undefined])(
  'calls right below a parent in another process are one turn, in session %s',
  async (session) => {
    const app = startApp();
    const context = trace.setSpanContext(ROOT_CONTEXT, {
      traceId: 'a'.repeat(32),
      spanId: 'b'.repeat(16),
      traceFlags: 1,
      isRemote: true,
    });
    app.call(GPT, { context, session, fails: 429 });
    app.call(CLAUDE, { context, session, fails: 529 });
    app.call(GEMINI, { context, session });
    await app.processor.shutdown();
    expect(app.told()).toEqual(['failover gpt-4o>gemini-2.5-pro']);
  },
);

test('a parent that is passed on as a copy of its ids is found all the same', () => {
  const app = startApp();
  const root = app.start('turn', { 'session.id': 's1' });
  const context = trace.setSpanContext(ROOT_CONTEXT, { ...root.spanContext() });
  app.call(GPT, { context, fails: 429 });
  app.call(CLAUDE, { context, fails: 529 });
  app.end(root);
  expect(app.findings).toMatchObject([{ kind: 'exhausted', session: 's1' }]);
});

test('an agent with a fallback of its own does not stand in for the router that failed before it', () => {
  const app = startApp();
  const parent = app.start('turn');
  runAgent(app, 'router', GEMINI, { parent, fails: 503 });
  runAgent(app, 'answer', GPT, { parent, fails: 429 });
  runAgent(app, 'answer', CLAUDE, { parent });
  app.end(parent);
  expect(app.told()).toEqual([FAILOVER]);
  expect(app.findings).toMatchObject([{ reason: 'rate_limit' }]);
});

describe.each([
  ['below a root', (app) => app.start('turn', { 'session.id': 's1' })],
  ['with no root', () => undefined],
])('calls side by side %s', (_, startTurn) => {
  test.each([
    ['a race', { fails: 'AbortError' }],
    ['a hedge whose first call fails', { fails: 503 }],
  ])('are no switch in %s', (_, ending) => {
    const app = startApp();
    app.turn('s1', GPT);
    const where = { session: 's1', parent: startTurn(app) };
    const [loser, winner] = [GPT, CLAUDE].map((route) => app.startCall(route, where));
    app.end(winner, { attributes: { 'gen_ai.response.finish_reasons': ['stop'] } });
    app.end(loser, ending);
    if (where.parent) app.end(where.parent);
    app.turn('s1', GPT);
    expect(app.told()).toEqual([]);
  });
});

test('a shutdown in the middle of a turn is not its end', async () => {
  const app = startApp();
  const parent = app.start('turn', { 'session.id': 's1' });
  for (const route of [GPT, CLAUDE]) app.call(route, { parent, fails: 503 });
  await app.processor.shutdown();
  expect(app.told()).toEqual([]);
});
