import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { resolveConfig } from '../../src/config/resolve.ts';
import { createReplay } from '../../src/engine/replay.ts';
import { createStage } from '../../src/engine/stage.ts';
import { readJsonSpans } from '../../src/otlp/json.ts';
import { ANTHROPIC, newId, OPENAI, request, span } from '../support/otlp.mjs';

const SECOND = 1_000;
const HOUR = 3_600_000;
const SESSION = { 'session.id': 's1' };

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

/** A span from `fromMs` to `toMs` after now. */
function at(fromMs, toMs, attributes = {}, parent = undefined, fields = {}) {
  const where = { traceId: parent?.traceId ?? newId(16), parentSpanId: parent?.spanId };
  return span({ startMs: Date.now() + fromMs, endMs: Date.now() + toMs, attributes, ...where, ...fields });
}
const failed = (fromMs, toMs, route, parent) => at(fromMs, toMs, { ...route, 'error.type': '429' }, parent);
const agent = (name) => ({ 'gen_ai.operation.name': 'invoke_agent', 'gen_ai.agent.name': name });

function start() {
  const findings = [];
  const alerts = [];
  const channels = [{ name: 'own', send: (alert) => void alerts.push(alert) }];
  const config = resolveConfig({ onFinding: (finding) => findings.push(finding), channels, throttleSeconds: 1 }, {});
  const stage = createStage(config, () => {});
  onTestFinished(() => stage.shutdown());
  const post = (spans, origin) => stage.ingest(readJsonSpans(request(spans, origin), stage.interest));
  return { stage, post, findings, alerts, kinds: () => findings.map(({ kind }) => kind) };
}

/** A turn that fails over, and ended `agoMs` ago: its calls, and its root. */
function failoverTurn(agoMs = 0, session = SESSION) {
  const root = at(-agoMs - 300, -agoMs, session);
  return [[failed(-agoMs - 300, -agoMs - 200, OPENAI, root), at(-agoMs - 200, -agoMs - 10, ANTHROPIC, root)], root];
}

function healthyTurn(agoMs = 0, route = OPENAI) {
  const root = at(-agoMs - 300, -agoMs, SESSION);
  return [at(-agoMs - 300, -agoMs - 10, route, root), root];
}

describe('when each root comes later than its calls', () => {
  async function play({ post }, [calls, root]) {
    post(calls);
    await vi.advanceTimersByTimeAsync(SECOND);
    post([root]);
    await vi.advanceTimersByTimeAsync(SECOND);
  }

  test('a session that fails over on every turn makes one finding', async () => {
    const stage = start();
    for (let turn = 0; turn < 4; turn++) await play(stage, failoverTurn());
    expect(stage.kinds()).toEqual(['failover']);
  });

  test('a second session’s failover comes with its root', async () => {
    const stage = start();
    await play(stage, failoverTurn());
    await play(stage, failoverTurn(0, { 'session.id': 's2' }));
    expect(stage.findings).toMatchObject([{ kind: 'failover' }, { kind: 'failover', session: 's2' }]);
  });

  test('after a recovery, the next failover is told within ten seconds, though its root never comes', async () => {
    const stage = start();
    await play(stage, failoverTurn());
    stage.post(healthyTurn());
    await vi.advanceTimersByTimeAsync(10 * SECOND);
    stage.post(failoverTurn()[0]);
    await vi.advanceTimersByTimeAsync(10.5 * SECOND);
    expect(stage.kinds()).toEqual(['failover', 'recovery', 'failover']);
  });

  test('agents that run side by side are not blamed for each other', async () => {
    const stage = start();
    const root = at(-9_000, 0, SESSION);
    const [research, writer] = ['research', 'writer'].map((name) => at(-9_000, -100, agent(name), root));
    stage.post([failed(-8_900, -8_600, OPENAI, research), at(-8_500, -6_000, ANTHROPIC, writer)]);
    await vi.advanceTimersByTimeAsync(2 * SECOND);
    stage.post([at(-9_500, -3_000, OPENAI, research), research, writer, root]);
    await vi.advanceTimersByTimeAsync(2 * SECOND);
    expect(stage.findings).toEqual([]);
  });
});

test('a request that is retried after its trace is long forgotten alerts once', async () => {
  const { post, alerts } = start();
  const spans = failoverTurn().flat();
  post(spans);
  for (let count = 0; count < 3; count++) {
    await vi.advanceTimersByTimeAsync(11 * 60 * SECOND);
    post([at(-1, 0)]);
  }
  const before = alerts.length;
  post(spans);
  await vi.advanceTimersByTimeAsync(15 * SECOND);
  expect(alerts.slice(before)).toEqual([]);
});

test('a sessionless failover is found when other workers’ batches come between its two calls', () => {
  const { post, kinds } = start();
  post([at(-9_000, -8_000, OPENAI), failed(-7_000, -6_800, OPENAI)]);
  post([at(-6_000, -5_000, OPENAI), at(-4_000, -3_000, OPENAI)]);
  post([at(-6_799, -4_500, ANTHROPIC)]);
  expect(kinds()).toEqual(['failover', 'recovery']);
});

test('a slow answer that comes late is no recovery', () => {
  const { post, kinds } = start();
  post(failoverTurn(SECOND).flat());
  post(healthyTurn(5 * 60 * SECOND));
  expect(kinds()).toEqual(['failover']);
});

describe('when a session’s first turn comes after its second', () => {
  const moves = (findings) => findings.map(({ kind, from, to }) => `${kind} ${from.provider}>${to.provider}`);

  test('the switch is told the way that it went, with the next turn', async () => {
    const { post, findings } = start();
    post(healthyTurn(SECOND, ANTHROPIC));
    post(healthyTurn(60 * SECOND));
    await vi.advanceTimersByTimeAsync(20 * SECOND);
    post(healthyTurn(0, ANTHROPIC));
    expect(moves(findings)).toEqual(['switch openai>anthropic']);
  });

  test('a failure of the second that comes later still makes it a failover', () => {
    const { post, findings } = start();
    const [[failure, answer], root] = failoverTurn(SECOND);
    post([answer, root]);
    post(healthyTurn(60 * SECOND));
    post([failure]);
    expect(moves(findings)).toEqual(['failover openai>anthropic']);
  });

  test('it is no switch away from the second’s fallback', () => {
    const { post, findings } = start();
    post(failoverTurn(SECOND).flat());
    post(healthyTurn(60 * SECOND, { ...OPENAI, 'gen_ai.provider.name': 'groq', 'gen_ai.request.model': 'llama-4' }));
    post(healthyTurn(0, ANTHROPIC));
    expect(moves(findings)).toEqual(['failover openai>anthropic']);
  });

  test('in an agent’s one loop, it is not counted as a move', () => {
    const { stage, post, findings } = start();
    const [chat, hermes] = [{ 'gen_ai.operation.name': 'chat' }, { scope: 'fallback-alert.hermes' }];
    post(healthyTurn(SECOND, { ...ANTHROPIC, ...chat }), hermes);
    post(healthyTurn(60 * SECOND, { ...OPENAI, ...chat }), hermes);
    const { points } = stage.metrics().find(({ name }) => name === 'fallback_alert.requests');
    const fates = points.filter(({ value }) => value > 0).map(({ labels }) => labels.fate);
    expect([findings, fates]).toEqual([[], ['answered', 'answered']]);
  });

  test('a first turn on a fast clock is not taken for the second', () => {
    const { post, findings } = start();
    post(healthyTurn(-60 * SECOND));
    post(healthyTurn(0, ANTHROPIC));
    expect(moves(findings)).toEqual(['switch openai>anthropic']);
  });
});

test.each([60 * SECOND, HOUR])(
  'one worker whose clock is %i ms fast hides nothing that the others do',
  async (fastMs) => {
    const { post, kinds } = start();
    for (const turn of [
      () => healthyTurn(-fastMs),
      () => failoverTurn().flat(),
      () => failoverTurn(-fastMs).flat(),
      healthyTurn,
    ]) {
      post(turn());
      await vi.advanceTimersByTimeAsync(5 * SECOND);
    }
    expect(kinds()).toEqual(['failover', 'recovery']);
  },
);

describe('an app and its gateway', () => {
  const gateway = { service: 'gateway', scope: 'gateway' };
  const REMOTE_PARENT = { flags: 0x300 };

  /** The app's spans and the gateway's, for a request that the gateway answers under the name that was asked for. */
  function viaGateway(failsOver) {
    const root = at(-500, 0, { ...SESSION, ...agent('assistant') });
    const call = at(-490, -10, { ...OPENAI, 'gen_ai.response.model': 'gpt-4o' }, root);
    const http = at(-480, -20, {}, call);
    const server = at(-470, -30, {}, http, REMOTE_PARENT);
    const attempts = failsOver
      ? [failed(-460, -300, OPENAI, server), at(-290, -40, ANTHROPIC, server)]
      : [at(-460, -40, OPENAI, server)];
    return { app: [http, call, root], gateway: [...attempts, server] };
  }

  test.each(['app', 'gateway'])(
    'make one finding, in the app’s session, when the %s’s spans come first',
    async (first) => {
      const { post, findings } = start();
      for (const failsOver of [false, true, true, false]) {
        const spans = viaGateway(failsOver);
        const posts = [() => post(spans.app), () => post(spans.gateway, gateway)];
        for (const send of first === 'app' ? posts : posts.reverse()) {
          send();
          await vi.advanceTimersByTimeAsync(3 * SECOND);
        }
      }
      expect(findings).toMatchObject([
        {
          kind: 'failover',
          reason: 'rate_limit',
          service: 'support-bot',
          session: 's1',
          to: { provider: 'anthropic' },
        },
        { kind: 'recovery', service: 'support-bot' },
      ]);
    },
  );
});

test('a scan forgets a session by the spans’ own time', () => {
  const findings = [];
  const replay = createReplay(resolveConfig({}, {}), (finding) => findings.push(finding));
  const call = (hours, route) => at(hours * HOUR, hours * HOUR + 100, { ...route, ...SESSION });
  replay.ingest(readJsonSpans(request([call(-100, OPENAI), call(-60, ANTHROPIC), call(-59, OPENAI)])));
  replay.finish();
  expect(findings).toMatchObject([{ kind: 'switch', from: { provider: 'anthropic' } }]);
});

test('when thousands of turns come due together, each tick ends only a few', async () => {
  const { post, findings } = start();
  const calls = (session) =>
    [OPENAI, ANTHROPIC].map((route, index) =>
      failed(index * 100 - 200, index * 100 - 100, { ...route, 'session.id': session }),
    );
  post(Array.from({ length: 500 }, (_, index) => calls(`s${index}`)).flat());
  while (findings.length === 0) await vi.advanceTimersToNextTimerAsync();
  expect(findings.length).toBeLessThanOrEqual(50);
  await vi.advanceTimersByTimeAsync(SECOND);
  expect(findings).toHaveLength(500);
});

test('a failover that was judged before its agent’s span came is not found again, and that agent recovers', async () => {
  const { post, kinds } = start();
  const turn = (agoMs) => {
    const root = at(-agoMs, 20 * SECOND - agoMs, SESSION);
    return [root, at(-agoMs, 20 * SECOND - agoMs, agent('main'), root)];
  };
  const [root, main] = turn(300);
  post([failed(-300, -200, OPENAI, main), at(-200, -10, ANTHROPIC, main)]);
  await vi.advanceTimersByTimeAsync(20 * SECOND);
  expect(kinds()).toEqual(['failover']);
  post([at(-2_000, -1_000, ANTHROPIC, main), main, root]);
  await vi.advanceTimersByTimeAsync(30 * SECOND);
  const next = turn(20 * SECOND);
  post([at(-2_000, -1_000, OPENAI, next[1]), ...next]);
  expect(kinds()).toEqual(['failover', 'recovery']);
});

test('a session under a key that nobody has declared is found on an ancestor', () => {
  const { post, findings } = start();
  post(failoverTurn(0, { 'acme.support.conversationId': 'c-9' }).flat().reverse());
  expect(findings).toMatchObject([{ kind: 'failover', session: 'c-9' }]);
});

test('the turns of a conversation in one trace are judged as they end', () => {
  const { post, kinds } = start();
  const conversation = at(-9_000, HOUR);
  for (const [index, route] of [OPENAI, ANTHROPIC].entries()) {
    const fromMs = index * 3_000 - 9_000;
    const turn = at(fromMs, fromMs + 2_000, { 'conversation.id': 'c', 'turn.number': index }, conversation, {
      name: 'turn',
    });
    post([at(fromMs, fromMs + 1_000, route, turn), turn]);
  }
  expect(kinds()).toEqual(['switch']);
});

test('a shutdown between the batches of a turn does not make it exhausted', async () => {
  const { stage, post, kinds } = start();
  const root = at(-300, 1_000);
  post(
    [OPENAI, ANTHROPIC].map((route, index) =>
      failed(index * 100 - 300, index * 100 - 210, { ...route, ...SESSION }, root),
    ),
  );
  await stage.shutdown();
  expect(kinds()).toEqual([]);
});
