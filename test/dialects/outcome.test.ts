import { expect, test } from 'vitest';
import { chat, factsOf, readerWith, spanOf } from '../support/facts.ts';

function ending(finish, output, more = {}) {
  const usage = output === undefined ? {} : { 'gen_ai.usage.input_tokens': 900, 'gen_ai.usage.output_tokens': output };
  const attributes = chat('m-1', { 'gen_ai.response.finish_reasons': finish && [finish], ...usage, ...more });
  const { outcome, reason } = factsOf('app', 'chat', attributes).call;
  return [outcome, reason].filter(Boolean).join(' ');
}

test.each([
  ['stop', 12, 'answered'],
  ['stop', undefined, 'answered'],
  ['tool_calls', 0, 'answered'],
  ['max_tokens', 0, 'answered'],
  ['other', 12, 'answered'],
  ['stop', 0, 'failed server_error'],
  [undefined, 0, 'failed server_error'],
  ['network_error', 0, 'failed network'],
  ['timeout', undefined, 'failed timeout'],
  ['error', 12, 'failed server_error'],
  ['error', undefined, 'aborted server_error'],
  ['other', undefined, 'aborted server_error'],
  ['refusal', 3, 'aborted content_filter'],
  ['SAFETY', 0, 'aborted content_filter'],
  ['cancelled', 0, 'aborted'],
])('a call with no error that finishes with %s and %s output tokens is %s', (finish, output, expected) => {
  expect(ending(finish, output)).toBe(expected);
});

test.each([undefined, 'stop'])(
  'a library that counts only the input shows no empty answer, with finish reason %s',
  (finish) => {
    expect(ending(finish, undefined, { 'gen_ai.usage.input_tokens': 900 })).toBe('answered');
  },
);

test('only text needs output tokens', () => {
  expect(ending('stop', 0, { 'gen_ai.operation.name': 'embeddings' })).toBe('answered');
});

test("the same goes for a user's dialect", () => {
  const call = { outcome: 'answered', requestModel: 'm-1', finishReason: 'stop', usage: { input: 9, output: 0 } };
  const reader = readerWith({ dialects: [{ name: 'acme', spanNames: ['ask'], read: () => ({ call }) }] });
  expect(reader.read(spanOf('app', 'ask')).call?.outcome).toBe('failed');
});
