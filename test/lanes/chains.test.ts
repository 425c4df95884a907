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

  test('does not postpone it beyond two minutes, however quickly', async () => {
    const app = startApp();
    const parent = startRoot(app);
    await retry(app, parent, [GPT], 0);
    for (let count = 0; count < 32; count++) await retry(app, parent, [CLAUDE], 4_000);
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
