import { JsonTraceSerializer } from '@opentelemetry/otlp-transformer';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { resolveConfig } from '../../src/config/resolve.ts';
import { createStage } from '../../src/engine/stage.ts';
import { readJsonSpans } from '../../src/otlp/json.ts';
import { startApp } from '../support/app.ts';

const GPT = 'openai/gpt-4o';
const CLAUDE = 'anthropic/claude-sonnet-4-5';
const failover = [[GPT, { fails: 429 }], CLAUDE];
const MINUTE = 60_000;

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

function start() {
  const app = startApp();
  // Only the stage is to detect anything.
  void app.processor.shutdown();
  const findings = [];
  const markers = [];
  const texts = [];
  const channels = [{ name: 'own', send: (_, { text }) => void texts.push(text) }];
  const config = resolveConfig({ onFinding: (finding) => findings.push(finding), channels }, {});
  const stage = createStage(config, (marker) => markers.push(marker));
  /** One turn's spans as they would arrive, with the root last. */
  async function turn(session, ...calls) {
    app.turn(session, ...calls);
    const request = JsonTraceSerializer.serializeRequest((await app.exported()).splice(0));
    return readJsonSpans(JSON.parse(Buffer.from(request).toString()));
  }
  const kinds = (annotations) =>
    [...annotations].map(([index, { attributes }]) => [index, attributes['fallback.kind']]);
  return { stage, turn, findings, markers, texts, kinds };
}

test('a verdict waits for the root that names the session, and comes as a marker', async () => {
  const { stage, turn, findings, markers } = start();
  stage.ingest(await turn('s1', GPT));
  const [call, root] = await turn('s1', CLAUDE);
  expect(stage.ingest([call]).size).toBe(0);
  await vi.advanceTimersByTimeAsync(9 * MINUTE);
  expect(findings).toEqual([]);
  expect(stage.ingest([root]).size).toBe(0);
  expect(findings).toMatchObject([{ kind: 'switch', session: 's1' }]);
  expect(markers).toMatchObject([{ spanId: call.spanId, attributes: { 'fallback.kind': 'switch' } }]);
});

test('it waits no longer than ten minutes', async () => {
  const { stage, turn, findings } = start();
  stage.ingest((await turn('s1', [GPT, { answeredAs: 'claude-sonnet-4-5' }])).slice(0, 1));
  await vi.advanceTimersByTimeAsync(10 * MINUTE + 1_000);
  expect(findings).toMatchObject([{ kind: 'reroute' }]);
});

test('a failover within a trace is annotated as it passes and alerts within ten seconds, once, and its session recovers', async () => {
  const { stage, turn, findings, markers, texts, kinds } = start();
  const [failed, answered, root] = await turn('s1', ...failover);
  stage.ingest([failed]);
  expect(kinds(stage.ingest([answered]))).toEqual([[0, 'failover']]);
  await vi.advanceTimersByTimeAsync(11_000);
  expect(texts).toHaveLength(1);

  stage.ingest([root]);
  stage.ingest(await turn('s1', GPT));
  await vi.advanceTimersByTimeAsync(3 * MINUTE);
  expect(findings.map(({ kind }) => kind)).toEqual(['failover', 'recovery']);
  expect(texts).toHaveLength(2);
  expect(markers).toEqual([]);
});

test('a retried request gets the same annotations and no new finding, even after its trace is forgotten', async () => {
  const { stage, turn, findings } = start();
  const spans = await turn('s1', ...failover);
  const annotations = stage.ingest(spans);
  expect(annotations.size).toBe(1);
  for (const later of [GPT, GPT, GPT]) {
    await vi.advanceTimersByTimeAsync(11 * MINUTE);
    stage.ingest(await turn('s1', later));
  }
  expect(stage.ingest(spans)).toEqual(annotations);
  expect(findings.map(({ kind }) => kind)).toEqual(['failover', 'recovery']);
});

test('a turn’s end in the same batch annotates the call itself', async () => {
  const { stage, turn, markers, kinds } = start();
  expect(kinds(stage.ingest(await turn('s1', [GPT, { fails: 429 }], [CLAUDE, { fails: 529 }])))).toEqual([
    [1, 'exhausted'],
  ]);
  expect(markers).toEqual([]);
});

test('calls that trail their root are still one turn', async () => {
  const { stage, turn, findings } = start();
  for (const calls of [
    [GPT, 'openai/gpt-4o-mini', GPT],
    [
      [GPT, { fails: 429 }],
      [CLAUDE, { fails: 529 }],
    ],
  ]) {
    const spans = await turn('s1', ...calls);
    for (const span of [spans.pop(), ...spans]) stage.ingest([span]);
  }
  await vi.advanceTimersByTimeAsync(11_000);
  expect(findings).toMatchObject([{ kind: 'exhausted' }]);
});

test('a failover that arrives after its session’s later turns is told with its recovery', async () => {
  const { stage, turn, findings } = start();
  const late = await turn('s1', ...failover);
  await vi.advanceTimersByTimeAsync(MINUTE);
  stage.ingest(await turn('s1', GPT));
  stage.ingest(late);
  stage.ingest(await turn('s1', GPT));
  expect(findings).toMatchObject([{ kind: 'failover', session: 's1' }, { kind: 'recovery' }]);
});

test('a reroute that arrives after its session’s later turns is still told', async () => {
  const { stage, turn, findings } = start();
  const late = await turn('s1', [GPT, { answeredAs: 'claude-sonnet-4-5' }]);
  await vi.advanceTimersByTimeAsync(MINUTE);
  stage.ingest(await turn('s1', GPT));
  stage.ingest(late);
  expect(findings).toMatchObject([{ kind: 'reroute', session: 's1' }, { kind: 'recovery' }]);
});

test('spans that name one another as parents are judged all the same', async () => {
  const { stage, turn, findings } = start();
  const [first, second, root] = await turn('s1', ...failover);
  stage.ingest([first, second, Object.assign(root, { parentId: root.spanId, isLocalRoot: false })]);
  expect(findings).toMatchObject([{ kind: 'failover', session: 's1' }]);
});
