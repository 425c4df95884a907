import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { propagation, ROOT_CONTEXT } from '@opentelemetry/api';
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { startApp } from '../support/app.ts';

const GPT = 'openai/gpt-4o';
const MINI = 'openai/gpt-4o-mini';
const CLAUDE = 'anthropic/claude-sonnet-4-5';
const GEMINI = 'gcp.gemini/gemini-2.5-pro';
const failing = (route, fails = 429) => [route, { fails }];
const MINUTE = 60_000;

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

/** Plays one session's turns, and returns the findings in short. */
function told(turns, options) {
  const app = startApp(options);
  for (const calls of turns) app.turn('s1', ...calls);
  return app.told();
}

describe('failover', () => {
  test('is one finding, however many turns fail over again', () => {
    const turn = [failing(GPT), CLAUDE];
    expect(told([turn, turn, [CLAUDE]])).toEqual(['failover gpt-4o>claude-sonnet-4-5']);
  });

  test('down a chain starts from the lane’s route, with that route’s reason', () => {
    const app = startApp();
    app.turn('s1', failing(GPT, 429), failing(CLAUDE, 529), GEMINI);
    expect(app.findings).toMatchObject([
      { from: { model: 'gpt-4o' }, to: { model: 'gemini-2.5-pro' }, reason: 'rate_limit' },
    ]);
  });

  test('from one fallback to the next is a new finding', () => {
    expect(told([[failing(GPT), CLAUDE], [failing(CLAUDE), GEMINI], [GPT]])).toEqual([
      'failover gpt-4o>claude-sonnet-4-5',
      'failover claude-sonnet-4-5>gemini-2.5-pro',
      'recovery gemini-2.5-pro>gpt-4o',
    ]);
  });

  test('is not claimed after the failed route has answered again', () => {
    expect(told([[failing(GPT), GPT], [CLAUDE]])).toEqual(['switch gpt-4o>claude-sonnet-4-5']);
  });

  test('is not claimed for a call that was under way before the failure', () => {
    const app = startApp();
    const first = app.startCall(GPT, { session: 's1' });
    const hedge = app.startCall(CLAUDE, { session: 's1' });
    app.end(first, { fails: 500 });
    app.end(hedge);
    expect(app.told()).toEqual([]);
  });

  test('is not claimed for a turn long after the failure', () => {
    const app = startApp();
    app.turn('s1', failing(GPT));
    app.tick(60 * MINUTE);
    app.turn('s1', CLAUDE);
    expect(app.told()).toEqual(['switch gpt-4o>claude-sonnet-4-5']);
  });

  test('is not claimed for the primary when only a title call failed', () => {
    expect(told([[GPT, failing(MINI)], [CLAUDE]])).toEqual(['switch gpt-4o>claude-sonnet-4-5']);
  });

  test('stands when another request of the session answers during the back-off', () => {
    const app = startApp();
    const parent = app.start('turn', { 'session.id': 's1' });
    app.call(GPT, { parent, fails: 429 });
    app.turn('s1', GPT);
    app.call(CLAUDE, { parent });
    expect(app.told()).toEqual(['failover gpt-4o>claude-sonnet-4-5']);
  });

  test('to the primary’s model on another provider is no recovery, even after a reroute', () => {
    const turns = [[[GPT, { answeredAs: 'claude-sonnet-4-5' }]], [failing(GPT), 'azure/gpt-4o']];
    expect(told(turns)).toEqual(['reroute gpt-4o>claude-sonnet-4-5', 'failover claude-sonnet-4-5>gpt-4o']);
  });

  test.each([
    [0, { kind: 'failover', reason: 'timeout' }],
    [10_000, { kind: 'switch' }],
  ])('with another route %i ms after an abort in the same turn is %j', (pauseMs, finding) => {
    const app = startApp();
    const parent = app.start('turn', { 'session.id': 's1' });
    app.call(GPT, { parent, fails: 'The operation was aborted' });
    app.tick(pauseMs);
    app.call(CLAUDE, { parent });
    app.end(parent);
    expect(app.findings).toMatchObject([finding]);
  });

  test('is not claimed for the turn after an abort', () => {
    expect(told([[failing(GPT, 'The operation was aborted')], [CLAUDE]])).toEqual(['switch gpt-4o>claude-sonnet-4-5']);
  });

  test('is not undone by a slow answer from before it', () => {
    const app = startApp();
    const slow = app.startCall(GPT, { session: 's1' });
    app.turn('s1', failing(GPT), CLAUDE);
    app.end(slow);
    expect(app.told()).toEqual(['failover gpt-4o>claude-sonnet-4-5']);
  });

  test('between two ports of one host shows the ports', () => {
    const app = startApp();
    const on = (port) => ({ 'server.address': 'localhost', 'server.port': port });
    app.turn('s1', [GPT, { fails: 503, attributes: on(8000) }], [GPT, { attributes: on(8001) }]);
    expect(app.findings).toMatchObject([{ from: { address: 'localhost:8000' }, to: { address: 'localhost:8001' } }]);
  });
});

describe('a switch within one provider', () => {
  test('waits for the turn to end', () => {
    const app = startApp();
    app.turn('s1', GPT);
    const root = app.start('turn', { 'session.id': 's1' });
    app.call(MINI, { parent: root });
    expect(app.told()).toEqual([]);
    app.end(root);
    expect(app.told()).toEqual(['switch gpt-4o>gpt-4o-mini']);
  });

  test('is a side call if the turn goes back to the primary', () => {
    expect(told([[GPT, MINI, GPT]])).toEqual([]);
  });

  test.each([
    ['first', (app, main, side) => [side, main].map((span) => app.end(span))],
    ['last', (app, main, side) => [main, side].map((span) => app.end(span))],
  ])('is a side call if it ran beside the primary and ended %s', (_, endBoth) => {
    const app = startApp();
    const parent = app.start('turn', { 'session.id': 's1' });
    const main = app.startCall(GPT, { parent });
    app.tick(20);
    endBoth(app, main, app.startCall(MINI, { parent }));
    app.end(parent);
    app.turn('s1', GPT);
    expect(app.told()).toEqual([]);
  });
});

describe('exhausted', () => {
  const both = [failing(GPT), failing(CLAUDE, 529)];

  test('is told once, and ends with the primary’s recovery', () => {
    expect(told([both, both, [GPT]])).toEqual([
      'exhausted gpt-4o>claude-sonnet-4-5',
      'recovery claude-sonnet-4-5>gpt-4o',
    ]);
  });

  test('is not a turn that only failed on the primary', () => {
    expect(told([[GPT], [failing(GPT)], [GPT]])).toEqual([]);
  });

  test('is not a title call that failed after the turn was answered', () => {
    expect(told([[GPT, failing(MINI)], [GPT]])).toEqual([]);
  });

  test('is not a turn that the user cancelled mid-chain', () => {
    expect(told([[...both, failing(GEMINI, 'AbortError')]])).toEqual([]);
  });

  test('comes two minutes after the last call if the root stays open, and a flush does not hasten it', async () => {
    const app = startApp();
    const parent = app.start('turn', { 'session.id': 's1' });
    app.call(GPT, { parent, fails: 429 });
    app.call(CLAUDE, { parent, fails: 529 });
    await vi.advanceTimersByTimeAsync(2 * MINUTE - 1_000);
    await app.processor.forceFlush();
    expect(app.told()).toEqual([]);
    await vi.advanceTimersByTimeAsync(2_000);
    expect(app.findings).toMatchObject([{ kind: 'exhausted', reason: 'rate_limit' }]);
  });

  test.each([
    ['in its trace', true],
    ['that is a trace of its own', false],
  ])('does not come while a retry %s is in flight', async (_, hasRoot) => {
    const app = startApp();
    const where = { session: 's1', parent: hasRoot ? app.start('turn') : undefined };
    app.call(GPT, { ...where, fails: 429 });
    app.call(CLAUDE, { ...where, fails: 529 });
    const retry = app.startCall(GEMINI, where);
    await vi.advanceTimersByTimeAsync(5 * MINUTE);
    app.end(retry);
    expect(app.told()).toEqual(['failover gpt-4o>gemini-2.5-pro']);
  });

  test('waits the two minutes for a call that is its own root', async () => {
    const app = startApp();
    app.call(GPT, { session: 's1', fails: 429 });
    app.call(CLAUDE, { session: 's1', fails: 529 });
    await vi.advanceTimersByTimeAsync(MINUTE);
    expect(app.told()).toEqual([]);
    await vi.advanceTimersByTimeAsync(MINUTE + 1_000);
    expect(app.told()).toEqual(['exhausted gpt-4o>claude-sonnet-4-5']);
  });

  test('is settled by shutdown', async () => {
    const app = startApp();
    app.call(GPT, { session: 's1', fails: 429 });
    app.call(CLAUDE, { session: 's1', fails: 529 });
    await app.processor.shutdown();
    expect(app.told()).toEqual(['exhausted gpt-4o>claude-sonnet-4-5']);
  });
});

describe('aliases', () => {
  const deployed = (answeredAs, name = 'prod-chat') => [[`azure/${name}`, { answeredAs }]];

  test('a new snapshot behind one is no finding, and another model is a reroute', () => {
    const turns = ['gpt-4o-2024-08-06', 'gpt-4o-2024-11-20', 'gpt-4o-mini', 'gpt-4o-mini', 'gpt-4o'];
    expect(told(turns.map((model) => deployed(model)))).toEqual([
      'reroute gpt-4o-2024-11-20>gpt-4o-mini',
      'recovery gpt-4o-mini>gpt-4o',
    ]);
  });

  test('a failure of one explains a move to another with the same model behind it', () => {
    const turn = [failing('azure/prod-chat'), ...deployed('gpt-4o', 'backup-chat')];
    expect(told([deployed('gpt-4o'), turn])).toEqual(['failover prod-chat>backup-chat']);
  });

  test('an Azure deployment may be named after an older model', () => {
    expect(told([deployed('gpt-4.1-2025-04-14', 'gpt-4')])).toEqual([]);
  });

  test('any Azure name outside the known families is one, and may serve the named primary', () => {
    expect(told([deployed('gpt-4o', 'contoso-2')], { primary: 'azure/gpt-4o' })).toEqual([]);
  });

  test('an expected model behind a name makes that name one', () => {
    const answer = ['openai/contoso-2', { answeredAs: 'gpt-4o' }];
    expect(told([[answer], [failing('openai/contoso-2'), answer]], { expectedRoutes: ['gpt-4o'] })).toEqual([]);
  });

  test('a router may answer with anything', () => {
    const turns = ['gpt-4o', 'claude-sonnet-4-5'].map((answeredAs) => [['openrouter/openrouter/auto', { answeredAs }]]);
    expect(told(turns)).toEqual([]);
  });

  test('a gateway that sometimes answers with its group’s name changes nothing', () => {
    expect(told(['primary', 'gpt-4o-2024-08-06', 'primary'].map((answeredAs) => [[GPT, { answeredAs }]]))).toEqual([]);
  });
});

describe('lanes', () => {
  test.each([
    ['agent', { 'gen_ai.operation.name': 'invoke_agent', 'gen_ai.agent.name': 'researcher' }],
    ['tool', { 'gen_ai.operation.name': 'execute_tool', 'gen_ai.tool.name': 'summarise' }],
  ])('a call below another %s has its own', (_, attributes) => {
    const app = startApp();
    const root = app.start('turn', { 'session.id': 's1' });
    app.call(GPT, { parent: root });
    const inner = app.start('inner', attributes, { parent: root });
    app.call(CLAUDE, { parent: inner });
    app.end(inner);
    app.end(root);
    expect(app.told()).toEqual([]);
  });

  test('with no session, traces do not share one', () => {
    const app = startApp();
    app.turn(undefined, failing(GPT));
    app.turn(undefined, CLAUDE);
    expect(app.told()).toEqual([]);
  });

  test.each([
    [1_000, 'failover'],
    [30_000, 'switch'],
  ])('with no session and no parent, another route %i ms after a failure is a %s', (gapMs, kind) => {
    const app = startApp();
    app.call(GPT, { fails: 429 });
    app.tick(gapMs);
    app.call(CLAUDE);
    expect(app.told()).toEqual([`${kind} gpt-4o>claude-sonnet-4-5`]);
  });

  test('calls with only their library’s wrapper above them fail over across traces, and may use any model', () => {
    const app = startApp();
    const generate = (route, fails) => {
      const parent = app.start('ai.generateText', { 'ai.operationId': 'ai.generateText' });
      app.call(route, { parent, fails, attributes: { 'ai.operationId': 'ai.generateText.doGenerate' } });
      app.end(parent, { fails });
    };
    generate(GPT);
    generate(GEMINI);
    generate(GPT, 429);
    generate(CLAUDE);
    expect(app.told()).toEqual(['failover gpt-4o>claude-sonnet-4-5']);
  });

  test.each([
    [
      'baggage',
      (app, route) => {
        const baggage = propagation.createBaggage({ 'session.id': { value: 's1' } });
        app.call(route, { context: propagation.setBaggage(ROOT_CONTEXT, baggage) });
      },
    ],
    [
      'a sibling that ends later',
      (app, route) => {
        const parent = app.start('request');
        app.call(route, { parent });
        app.end(app.start('save', { 'session.id': 's1' }, { parent }));
        app.end(parent);
      },
    ],
    [
      'the root, set as it ends',
      (app, route) => {
        const parent = app.start('request');
        app.call(route, { parent });
        app.end(parent, { attributes: { session_id: 's1' } });
      },
    ],
    [
      'a parent that has already ended',
      (app, route) => app.call(route, { parent: app.end(app.start('request', { session_id: 's1' })) }),
    ],
  ])('the session may come from %s', async (_, request) => {
    const app = startApp();
    request(app, GPT);
    request(app, CLAUDE);
    await vi.advanceTimersByTimeAsync(11_000);
    expect(app.findings).toMatchObject([{ kind: 'switch', session: 's1' }]);
  });

  test('a failover told before its session was known is not told again, and its session recovers', () => {
    const app = startApp();
    const parent = app.start('request');
    app.call(GPT, { parent, fails: 429 });
    app.call(CLAUDE, { parent });
    app.end(parent, { attributes: { 'session.id': 's1' } });
    app.turn('s1', GPT);
    expect(app.told()).toEqual(['failover gpt-4o>claude-sonnet-4-5', 'recovery claude-sonnet-4-5>gpt-4o']);
  });

  test('the least recently used session is forgotten beyond the limit, and any after a day', async () => {
    const app = startApp({ maxSessions: 2 });
    for (const session of ['a', 'b', 'c']) app.turn(session, GPT);
    app.turn('c', CLAUDE);
    app.turn('a', CLAUDE);
    await vi.advanceTimersByTimeAsync(25 * 60 * MINUTE);
    app.turn('c', GPT);
    expect(app.findings).toMatchObject([{ kind: 'switch', session: 'c' }]);
  });
});

describe('the user’s own words', () => {
  test.each([GPT, 'gpt-4o', { 'support-bot': GPT }, { 'support-bot/': GPT, other: GEMINI }])(
    'a primary named as %j catches a session that starts on its fallback',
    (primary) => {
      expect(told([[CLAUDE], [GPT]], { primary })).toEqual([
        'switch gpt-4o>claude-sonnet-4-5',
        'recovery claude-sonnet-4-5>gpt-4o',
      ]);
    },
  );

  test('an agent’s primary beats its service’s, and neither applies to embeddings', () => {
    const primary = { 'support-bot': GPT, '/writer': CLAUDE };
    const embed = ['voyage/voyage-3', { attributes: { 'gen_ai.operation.name': 'embeddings' } }];
    expect(told([[[CLAUDE, { attributes: { 'gen_ai.agent.name': 'writer' } }], embed]], { primary })).toEqual([]);
  });

  test('an expected route is no switch, even when it runs first, but a failover to it still counts', () => {
    const turns = [
      [CLAUDE, GPT],
      [GPT, CLAUDE],
      [failing(GPT), CLAUDE],
    ];
    expect(told(turns, { expectedRoutes: ['anthropic/*'] })).toEqual(['failover gpt-4o>claude-sonnet-4-5']);
  });

  test('an expected route that failed first does not stay the primary', () => {
    expect(
      told(
        [
          [failing(MINI), MINI, GPT],
          [MINI, GPT],
        ],
        { expectedRoutes: [MINI] },
      ),
    ).toEqual([]);
  });

  test('own keys make a call of a span that follows no convention', () => {
    const app = startApp({
      sessionKeys: ['chat'],
      agentKeys: ['role'],
      providerKeys: ['vendor'],
      modelKeys: ['engine'],
    });
    const ask = (role, vendor, engine, fails) =>
      app.end(app.start('ask', { chat: 7, role, vendor, engine }), { fails });
    ask('critic', 'other', 'aurora-1');
    ask('main', 'acme', 'zephyr-9', 503);
    ask('critic', 'other', 'aurora-1');
    ask('main', 'globex', 'aurora-2');
    expect(app.findings).toMatchObject([
      { kind: 'failover', session: '7', from: { provider: 'acme' }, to: { provider: 'globex', model: 'aurora-2' } },
    ]);
  });

  test('a whole dialect is read first, and one that throws is passed over with one warning', () => {
    const broken = { name: 'broken', read: () => expect.unreachable('oops') };
    const own = {
      name: 'own',
      spanNames: ['ask'],
      read: (span) => ({
        session: 's1',
        call: { outcome: span.status === 'error' ? 'failed' : 'answered', requestModel: span.get('uses') },
      }),
    };
    const app = startApp({ dialects: [broken, own] });
    app.end(app.start('ask', { uses: 'zephyr-9' }), { fails: 429 });
    app.end(app.start('ask', { uses: 'aurora-2' }));
    expect(app.findings).toMatchObject([{ kind: 'failover', reason: 'rate_limit', to: { provider: 'unknown' } }]);
    expect(app.warnings).toEqual([expect.stringContaining('The dialect broken threw')]);
  });
});

describe('a deploy', () => {
  const deployed = (app, version) => startApp({}, { version, spanProcessors: [app.processor] });

  test('of a new version may bring a new model, and a rollback the old one', () => {
    const app = startApp({}, { version: '1.0' });
    app.turn('s1', GPT);
    const next = deployed(app, '1.1');
    next.tick(1_000);
    next.turn('s1', CLAUDE);
    app.tick(2_000);
    app.turn('s1', GPT);
    next.tick(2_000);
    next.turn('s1', failing(CLAUDE), GPT);
    expect(app.told()).toEqual(['failover claude-sonnet-4-5>gpt-4o']);
  });

  test('that names a new primary starts its sessions afresh', async () => {
    const stateDir = mkdtempSync(join(tmpdir(), 'lanes-'));
    onTestFinished(() => rmSync(stateDir, { recursive: true }));
    vi.useRealTimers();
    const told = [];
    for (const [primary, ...routes] of [
      [GPT, GPT],
      [CLAUDE, CLAUDE, GPT],
    ]) {
      const app = startApp({ stateDir, primary });
      for (const route of routes) app.turn('s1', route);
      await app.processor.shutdown();
      told.push(...app.told());
    }
    expect(told).toEqual(['switch claude-sonnet-4-5>gpt-4o']);
  });
});

describe('a call that shows neither an error nor a response', () => {
  function play(healthy, silentTurn) {
    const app = startApp();
    app.end(app.startCall(GPT, { session: 's1' }), { attributes: healthy });
    const parent = app.start('turn', { 'session.id': 's1' });
    const silent = app.startCall(GPT, { parent });
    silentTurn?.(app, silent);
    app.end(silent);
    app.call(CLAUDE, { parent });
    app.end(parent);
    return app.findings;
  }

  test('did not answer, if its route’s answers have one', () => {
    expect(play({ 'gen_ai.response.model': 'gpt-4o' })).toMatchObject([{ kind: 'failover', reason: 'server_error' }]);
  });

  test('did, if its library never records one', () => {
    expect(play({})).toEqual([]);
  });

  test.each([
    ['an HTTP request', (app, parent) => app.start('POST', { 'http.request.method': 'POST' }, { parent })],
    ['a client’s call', (app, parent) => app.startCall(GPT, { parent, scope: 'client' })],
  ])('did not, if %s below it failed', (_, startChild) => {
    const findings = play({}, (app, parent) => app.end(startChild(app, parent), { fails: 401 }));
    expect(findings).toMatchObject([{ kind: 'failover', reason: 'auth' }]);
  });
});

test.each([
  [{ 'server.address': 'user:pass/word@a.example:8080' }],
  [{ 'server.address': 'https://password@a.example/v1?key=password' }],
  [{ 'server.address': `user:password${'x'.repeat(300)}@a.example` }],
  [{ 'gen_ai.provider.name': 'user:password@a.example' }],
  [{ 'gen_ai.request.model': 'https://user:password@a.example/m' }],
])('no login in %j reaches a finding or an annotation', async (attributes) => {
  const app = startApp();
  app.turn('s1', [GPT, { fails: 429, attributes }], CLAUDE);
  const written = JSON.stringify([app.findings, (await app.exported())[1].attributes]);
  expect(written).toContain('a.example');
  expect(written).not.toMatch(/user|pass/);
});
