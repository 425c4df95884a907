import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { startApp } from '../support/app.ts';

const GPT = 'openai/gpt-4o';
const MINI = 'openai/gpt-4o-mini';
const FLASH = 'gcp.gemini/gemini-2.5-flash';
const CLAUDE = 'anthropic/claude-sonnet-4-5';
const GEMINI = 'gcp.gemini/gemini-2.5-pro';
const failing = (route, fails = 429) => [route, { fails }];
const says = (route, tokens) => [route, { attributes: { 'gen_ai.usage.output_tokens': tokens } }];
const wantsTool = (route) => [route, { finish: 'tool_calls' }];

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

function told(turns, options) {
  const app = startApp(options);
  for (const calls of turns) app.turn('s1', ...calls);
  return app.told();
}

describe('a healthy turn with several models is no finding', () => {
  test.each([
    [
      'a router first',
      [
        [FLASH, GPT],
        [FLASH, GPT],
        [FLASH, GPT],
      ],
    ],
    [
      'a router that answers through a tool',
      [
        [wantsTool(FLASH), GPT],
        [wantsTool(FLASH), GPT],
      ],
    ],
    ['a router in the first turn only', [[FLASH, GPT], [GPT], [FLASH, GPT]]],
    ['a summariser now and then', [[GPT], [CLAUDE, GPT], [GPT], [GPT, CLAUDE]]],
    ['a title, and later a summariser', [[says(GPT, 300), says(MINI, 6)], [GPT, FLASH], [GPT]]],
    ['a summariser before a main model that fails', [[GPT], [CLAUDE, failing(GPT)], [GPT]]],
    ['a title after an answer that was given through a tool', [[wantsTool(GPT), MINI], [wantsTool(GPT)]]],
    ['a subtask in the middle of a tool loop', [[GPT], [wantsTool(GPT), CLAUDE, GPT]]],
    [
      'a router that fails, and is done without',
      [
        [FLASH, GPT],
        [FLASH, GPT],
        [failing(FLASH), GPT],
        [FLASH, GPT],
      ],
    ],
    ['a subtask that fails in a tool loop', [[GPT], [wantsTool(GPT), failing(CLAUDE), GPT]]],
    ['a title on another provider that fails', [[CLAUDE, failing(MINI, 500)], [CLAUDE]]],
    [
      'a router and a main model that fail, with no fallback',
      [
        [FLASH, GPT],
        [FLASH, GPT],
        [failing(FLASH), failing(GPT)],
        [FLASH, GPT],
      ],
    ],
  ])('with %s', (_, turns) => {
    expect(told(turns)).toEqual([]);
  });
});

describe('beside a router', () => {
  const healthy = [FLASH, GPT];

  test('a failover is from the route that failed, and only that route’s answer is a recovery', () => {
    const turns = [healthy, [FLASH, failing(GPT), CLAUDE], [FLASH, CLAUDE], [FLASH], healthy];
    expect(told(turns.slice(0, -1))).toEqual(['failover gpt-4o>claude-sonnet-4-5']);
    expect(told(turns).at(-1)).toBe('recovery claude-sonnet-4-5>gpt-4o');
  });

  test('the router’s own failover is found, and the main model goes on', () => {
    expect(told([healthy, [failing(FLASH), MINI, GPT], healthy])).toEqual([
      'failover gemini-2.5-flash>gpt-4o-mini',
      'recovery gpt-4o-mini>gemini-2.5-flash',
    ]);
  });

  test('the router’s model may be the fallback too', () => {
    expect(told([healthy, [FLASH, failing(GPT), FLASH]])).toEqual(['failover gpt-4o>gemini-2.5-flash']);
  });

  test('a new route in the place of a missing one is a switch', () => {
    expect(told([healthy, [FLASH, GEMINI], [FLASH, GEMINI], healthy])).toEqual([
      'switch gpt-4o>gemini-2.5-pro',
      'recovery gemini-2.5-pro>gpt-4o',
    ]);
  });

  test('a main model whose fallback fails too is exhausted, though the router answered', () => {
    expect(told([healthy, [FLASH, failing(GPT), failing(CLAUDE, 529)]])).toEqual([
      'exhausted gpt-4o>claude-sonnet-4-5',
    ]);
  });
});

test('the model that writes the titles may be the fallback', () => {
  expect(
    told([
      [GPT, MINI],
      [failing(GPT), MINI],
    ]),
  ).toEqual(['failover gpt-4o>gpt-4o-mini']);
});

test('a router that fails in the second turn is known by its short answers', () => {
  expect(
    told([
      [says(FLASH, 4), says(GPT, 300)],
      [failing(FLASH), GPT],
    ]),
  ).toEqual([]);
});

test('a small primary fails over to a large model that the session has used before', () => {
  expect(told([[MINI], [MINI, CLAUDE], [MINI], [failing(MINI), CLAUDE]])).toEqual([
    'failover gpt-4o-mini>claude-sonnet-4-5',
  ]);
});

test('a new route that finishes another’s tool loop is a switch', () => {
  expect(told([[GPT], [wantsTool(GPT), CLAUDE]])).toEqual(['switch gpt-4o>claude-sonnet-4-5']);
});

test('a small model’s tool loop may be finished by a large one, once it is known not to be a router', () => {
  expect(told([[wantsTool(MINI), CLAUDE]])).toEqual([]);
  expect(told([[MINI], [wantsTool(MINI), CLAUDE]])).toEqual(['switch gpt-4o-mini>claude-sonnet-4-5']);
});

test('a primary that recovers within a tool loop may fail over again', () => {
  expect(told([[failing(GPT), wantsTool(CLAUDE), wantsTool(GPT), failing(GPT), CLAUDE]])).toEqual([
    'failover gpt-4o>claude-sonnet-4-5',
    'recovery claude-sonnet-4-5>gpt-4o',
    'failover gpt-4o>claude-sonnet-4-5',
  ]);
});

test('a switch in the second turn is from the main model, and not from the one that wrote the title', () => {
  expect(told([[MINI, FLASH], [CLAUDE]])).toEqual(['switch gpt-4o-mini>claude-sonnet-4-5']);
});

test('a check that failed after the answer does not explain the next turn', () => {
  expect(
    told([
      [GPT, MINI],
      [GPT, failing(MINI)],
      [CLAUDE, MINI],
    ]),
  ).toEqual(['switch gpt-4o>claude-sonnet-4-5']);
});

test.each([GPT, 'openai/gpt-4.1-nano'])('a small main model and its fallback are exhausted behind %s', (router) => {
  expect(told([[router, failing(MINI), failing(FLASH)]])).toEqual(['exhausted gpt-4o-mini>gemini-2.5-flash']);
});

describe('a guardrail that runs beside the main model', () => {
  /** Both start together, and end in the order given. */
  function play(endings, ...afterwards) {
    const app = startApp();
    const parent = app.start('turn', { 'session.id': 's1' });
    const spans = endings.map(([route]) => app.startCall(route, { parent }));
    for (const [index, [, options]] of endings.entries()) app.end(spans[index], options);
    for (const route of afterwards) app.call(route, { parent });
    app.end(parent);
    return app.told();
  }

  test('does not replace the main model by its own retry when both fail', () => {
    expect(play([failing(MINI), failing(GPT)], MINI, GPT)).toEqual([]);
  });

  test('does not replace a main model that fails', () => {
    expect(play([failing(MINI), [FLASH]])).toEqual([]);
  });
});

test('a model that the user picked fails over from itself, and may recover', () => {
  const turns = [[GPT], [GEMINI], [failing(GEMINI), CLAUDE]];
  expect(told([...turns, [GEMINI]]).slice(1)).toEqual([
    'failover gemini-2.5-pro>claude-sonnet-4-5',
    'recovery claude-sonnet-4-5>gemini-2.5-pro',
  ]);
});

test('in a lane that its dialect calls one loop, any change is a switch at once', () => {
  const dialects = [
    {
      name: 'loop',
      spanNames: ['step'],
      read: (span) =>
        span.get('uses') && { call: { outcome: 'answered', requestModel: span.get('uses'), oneLoop: true } },
    },
  ];
  const app = startApp({ dialects });
  const parent = app.start('turn', { 'session.id': 's1' });
  for (const uses of ['zephyr-9', 'aurora-2']) app.end(app.start('step', { uses }, { parent }));
  expect(app.told()).toEqual(['switch zephyr-9>aurora-2']);
});

describe('fallback.primary', () => {
  function play(turns) {
    const app = startApp();
    for (const [primary, ...calls] of turns) {
      const parent = app.start('turn', { 'session.id': 's1', 'fallback.primary': primary });
      for (const [route, options] of calls.map((one) => [one].flat())) app.call(route, { parent, ...options });
      app.end(parent);
    }
    return app.told();
  }

  test('a change of it is the user’s choice, and a failover after that is from the new primary', () => {
    expect(
      play([
        [GPT, GPT],
        [CLAUDE, CLAUDE],
        [CLAUDE, failing(CLAUDE), GPT],
        [CLAUDE, CLAUDE],
      ]),
    ).toEqual(['failover claude-sonnet-4-5>gpt-4o', 'recovery gpt-4o>claude-sonnet-4-5']);
  });

  test('catches a session that starts on its fallback', () => {
    expect(play([[GPT, CLAUDE]])).toEqual(['switch gpt-4o>claude-sonnet-4-5']);
  });

  test('picking the fallback ends the trouble with no finding', () => {
    expect(
      play([
        [GPT, failing(GPT), CLAUDE],
        [CLAUDE, CLAUDE],
        [GPT, GPT],
      ]),
    ).toEqual(['failover gpt-4o>claude-sonnet-4-5']);
  });

  test('does not bind a router, or another agent of the turn', () => {
    const critic = [CLAUDE, { attributes: { 'gen_ai.agent.name': 'critic' } }];
    expect(
      play([
        [GPT, FLASH, GPT, critic],
        [GPT, FLASH, GPT, critic],
      ]),
    ).toEqual([]);
  });
});

test('each environment has its own lanes', () => {
  const production = startApp({}, { environment: 'production' });
  const staging = startApp({}, { environment: 'staging', spanProcessors: [production.processor] });
  production.turn('s1', failing(GPT), CLAUDE);
  staging.tick(1_000);
  staging.turn('s1', GPT);
  expect(production.findings).toMatchObject([{ kind: 'failover', environment: 'production' }]);
});
