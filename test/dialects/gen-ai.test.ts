import { expect, test } from 'vitest';
import { chat, factsOf } from '../support/facts.ts';

const callOf = (attributes, more = {}, scope = 'app') => factsOf(scope, 'call', attributes, more).call;
const tokens = (input, output, more = {}) =>
  chat('m-1', { 'gen_ai.usage.input_tokens': input, 'gen_ai.usage.output_tokens': output, ...more });
const CACHED = { 'gen_ai.usage.cache_read.input_tokens': 100, 'gen_ai.usage.cache_creation.input_tokens': 20 };

test.each(['fetch_response', 'invoke_agent', 'framework', 'orchestrate_tools', 'count_tokens', 'cancel_response'])(
  'the operation %s asks no model, though its span names one',
  (operation) => {
    expect(callOf(chat('gpt-4o', { 'gen_ai.operation.name': operation }))).toBeUndefined();
  },
);

test("with no operation, the span's name tells an agent from a call", () => {
  const model = { 'gen_ai.request.model': 'gpt-4o' };
  expect(factsOf('app', 'invoke_agent helper', model).call).toBeUndefined();
  expect(factsOf('app', 'ask', model).call).toMatchObject({ requestModel: 'gpt-4o', work: 'text' });
});

test.each([
  [{ 'gen_ai.request.model': 'cohere.embed-english-v3' }, 'embeddings'],
  [{ 'gen_ai.request.model': 'stability.stable-diffusion-xl-v1' }, 'images'],
  [{ 'gen_ai.request.model': 'bge-reranker-v2' }, 'rerank'],
  [chat('m-1', { 'gen_ai.operation.name': 'generate_content', 'gen_ai.output.type': 'image' }), 'images'],
  [chat('m-1', { 'gen_ai.operation.name': 'generate_content', 'gen_ai.output.type': 'json' }), 'text'],
  [chat('m-1', { 'gen_ai.operation.name': 'embeddings' }), 'embeddings'],
])('%j is work of the type %s', (attributes, work) => {
  expect(callOf(attributes)?.work).toBe(work);
});

test.each(['error', 'interrupted'])('a stream with the finish reason %s and no error was stopped', (reason) => {
  expect(callOf(chat('m-1', { 'gen_ai.response.finish_reasons': [reason] }))?.outcome).toBe('aborted');
});

test('what a library writes for want of a model is no model', () => {
  expect(callOf(chat('gpt-4o', { 'gen_ai.response.model': 'unknown' }))?.responseModel).toBeUndefined();
});

test('a failure broke off only if its answer had begun', () => {
  const fails = { statusMessage: 'No words that tell' };
  expect(callOf(chat('m-1', { 'gen_ai.response.id': 'r1' }), fails)).toMatchObject({
    brokeOff: false,
    reason: 'unknown',
  });
  expect(callOf(tokens(10, 2), fails)?.brokeOff).toBe(true);
  const begun = chat('m-1', { 'gen_ai.response.time_to_first_chunk': 0.2 });
  expect(callOf(begun, fails)).toMatchObject({ brokeOff: true, reason: 'server_error' });
});

test.each([
  ['app', 500, 500],
  ['app', 30, 150],
  ['opentelemetry.instrumentation.botocore.bedrock-runtime', 500, 620],
  ['openlit.instrumentation.anthropic', 500, 620],
  ['openlit.instrumentation.openai', 500, 500],
])('under %s, %i input tokens beside 120 cached ones are %i in all', (scope, counted, input) => {
  expect(callOf(tokens(counted, 7, CACHED), {}, scope)?.usage).toEqual({
    input,
    output: 7,
    cacheRead: 100,
    cacheWrite: 20,
  });
});

test('counts written as text are read, and those that cannot be counts are left out', () => {
  expect(callOf(tokens('12', '3'))?.usage).toMatchObject({ input: 12, output: 3 });
  expect(callOf(tokens(-1, Number.NaN))?.usage).toBeUndefined();
});

test('a cost of zero is an unknown cost', () => {
  expect(callOf(tokens(1, 1, { 'gen_ai.usage.cost': 0.25 }))?.costUsd).toBe(0.25);
  expect(callOf(tokens(1, 1, { 'gen_ai.usage.cost': 0 }))?.costUsd).toBeUndefined();
});

test.each(["[Scrubbed due to 'session']", '[REDACTED]', '****'])('%s is no session, so the next key counts', (id) => {
  expect(factsOf('app', 'turn', { 'session.id': id }).session).toBeUndefined();
  expect(factsOf('app', 'turn', { 'session.id': id, session_id: 's1' }).session).toBe('s1');
});

test.each([
  ['lmnr.association.properties.session_id', 's1'],
  ['acme.conversation.id', 's1'],
  ['metadata.threadId', 's1'],
  ['mcp.session.id', undefined],
  ['thread.id', undefined],
  ['session.previous_id', undefined],
  ['obsession_id', undefined],
])('by its name, the key %s gives the session %s', (key, session) => {
  expect(factsOf('app', 'turn', { [key]: 's1' }).session).toBe(session);
});

test('a span that only repeats a call’s tokens is no call', () => {
  expect(factsOf('app', 'record_usage', { 'gen_ai.response.model': 'm-1' }).call).toBeUndefined();
});
