import { expect, test } from 'vitest';
import { BlindSpots } from '../../src/dialects/blind-spots.ts';
import { chat, readerWith, spanOf } from '../support/facts.ts';

const UNKNOWN = { 'acme.model': 'gpt-4o', 'acme.vendor': 'openai', 'acme.room': 'c1', 'acme.prompt': 'a secret' };

function watch(style?: 'flag', options = {}) {
  const reader = readerWith(options);
  const blind = new BlindSpots(reader, style);
  function see(traceId, attributes, scope = 'acme', name = 'work') {
    const span = spanOf(scope, name, attributes, { traceId });
    if (reader.read(span).call) blind.sawCall(traceId);
    else if (blind.countOther()) blind.inspect(span);
  }
  return { blind, see };
}

test('unknown calls are told once, after three traces, with their scope and the settings to try', () => {
  const { blind, see } = watch();
  const told = ['t1', 't1', 't2', 't3', 't4'].map((traceId) => {
    see(traceId, UNKNOWN);
    return blind.takeLines();
  });
  expect(told.map((lines) => lines.length)).toEqual([0, 0, 0, 1, 0]);
  expect(told[3][0]).toBe(
    'Spans of the scope "acme" look like model calls, but no dialect knows them, so their fallbacks are missed. Try ' +
      'FALLBACK_ALERT_MODEL_KEYS=acme.model FALLBACK_ALERT_PROVIDER_KEYS=acme.vendor FALLBACK_ALERT_SESSION_KEYS=acme.room',
  );
  expect(blind.takeLines(true)).toEqual([]);
});

test('at the end one trace is enough, and the setting that it names ends the warning', () => {
  const attributes = { engine: 'in-house-7', 'usage.output_tokens': 5, 'session.id': 's1' };
  const before = watch('flag');
  before.see('t1', attributes);
  expect(before.blind.takeLines(true)).toEqual([expect.stringMatching(/Try --model-keys engine$/)]);
  const after = watch('flag', { modelKeys: ['engine'] });
  after.see('t1', attributes);
  expect(after.blind.takeLines(true)).toEqual([]);
});

test.each(['before', 'after'])('a span that repeats a known call, which ends %s it, is no blind spot', (order) => {
  const { blind, see } = watch();
  for (const traceId of ['t1', 't2', 't3', 't4']) {
    const spans = [chat('gpt-4o'), UNKNOWN];
    for (const attributes of order === 'before' ? spans : spans.toReversed()) see(traceId, attributes);
  }
  expect(blind.takeLines(true)).toEqual([]);
});

test.each([
  [{ 'device.model': 'Pixel 9', 'cloud.provider': 'gcp' }],
  [{ 'prisma.model': 'ChatMessage' }],
  [{ 'settings.model': 'gpt-4o' }],
  [{ 'gen_ai.operation.name': 'invoke_agent', 'gen_ai.request.model': 'gpt-4o', 'gen_ai.usage.input_tokens': 3 }],
])('a span with %j is not taken for an unknown call', (attributes) => {
  const { blind, see } = watch();
  see('t1', attributes);
  expect(blind.takeLines(true)).toEqual([]);
});

test('unknown calls are still found in a busy app, long after its start', () => {
  const { blind, see } = watch();
  see('t0', chat('gpt-4o'));
  for (let count = 1; count < 20_000; count++) see(`t${count}`, count > 10_000 && count % 10 === 0 ? UNKNOWN : {});
  expect(blind.takeLines()).toEqual([expect.stringContaining('acme.model')]);
});

test.each([
  [0, 1],
  [1, 0],
])('after many spans and %i calls, it says %i times that none was a call', (calls, times) => {
  const { blind, see } = watch();
  if (calls) see('t0', chat('gpt-4o'));
  const lines: string[] = [];
  for (let count = 0; count < 12_000; count++) {
    see('t1', {});
    lines.push(...blind.takeLines());
  }
  expect(lines).toEqual(Array(times).fill(expect.stringContaining('5,000 spans have passed')));
});

test('the scopes that it keeps are limited, and their names are made printable', () => {
  const { blind, see } = watch();
  for (let count = 0; count < 100; count++) see('t1', UNKNOWN, `scope\u001b${count}`);
  const lines = blind.takeLines(true);
  expect(lines).toHaveLength(20);
  expect(lines[0]).toContain('"scope 0"');
});
