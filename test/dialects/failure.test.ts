import { expect, test } from 'vitest';
import { chat, factsOf } from '../support/facts.ts';

/** `fails` is a status code, a message, or both. */
function failure(fails, type?: string) {
  const [status, statusMessage = ''] = typeof fails === 'string' ? [undefined, fails] : [fails].flat();
  const attributes = chat('gpt-4o', { 'error.type': type, 'http.response.status_code': status });
  return factsOf('app', 'chat', attributes, { statusMessage }).call;
}

const QUOTA = 'You exceeded your current quota, please check your plan and billing details.';
const FILLER = 'See the documentation for more. '.repeat(40);

test.each([
  [429, undefined, 'rate_limit'],
  [529, undefined, 'overloaded'],
  [502, undefined, 'server_error'],
  [401, undefined, 'auth'],
  [402, undefined, 'billing'],
  [404, undefined, 'not_found'],
  [400, undefined, 'unknown'],
  [429, 'insufficient_quota', 'billing'],
  [429, 'usage_limit_reached', 'billing'],
  [[403, 'You have reached your weekly (7-day) usage limit.'], undefined, 'billing'],
  [[400, 'Unexpected name m-9. The supported models are m-1 and m-2.'], undefined, 'not_found'],
  [[400, "'temperature' is not supported with this model."], undefined, 'unknown'],
  [200, 'overloaded_error', 'overloaded'],
  ['', '429', 'rate_limit'],
  ['', 'ThrottlingException', 'rate_limit'],
  ['', 'APIConnectionTimeoutError', 'timeout'],
  ['', 'APIConnectionError', 'network'],
  ['The operation was aborted due to timeout', 'TimeoutError', 'timeout'],
  ["('Connection aborted.', RemoteDisconnected())", undefined, 'network'],
  ['Error: 502 Nothing here', undefined, 'server_error'],
  ['Error fetching from the API: [503 Try Later] x', undefined, 'overloaded'],
  ['{"error":{"code":500}}', undefined, 'server_error'],
  ['500 tokens were left unread', undefined, 'unknown'],

  ['Rate limit reached for gpt-4o. Add a payment method at /account/billing', undefined, 'rate_limit'],
  [[429, QUOTA], undefined, 'billing'],
  [[429, `${QUOTA} ${FILLER} Please retry in 20s`], undefined, 'rate_limit'],
  [[429, 'RESOURCE_EXHAUSTED: the project has hit its spending cap'], undefined, 'billing'],
  [[400, 'Budget has been exceeded! Current cost: 11.2'], undefined, 'billing'],
  [[402, 'Limit hit, try again in 40 seconds'], undefined, 'rate_limit'],
  [[413, 'Request too large on tokens per minute (TPM)'], undefined, 'rate_limit'],
  [[429, 'Too many tokens.'], undefined, 'rate_limit'],
  [[503, 'Down for now, retry after 30s'], undefined, 'overloaded'],
  ['400 Your credit balance is too low', undefined, 'billing'],

  ["400 This model's maximum context length is 128000 tokens", undefined, 'context_length'],
  [[400, 'The input token count (2000000) exceeds what is allowed'], undefined, 'context_length'],
  [[500, 'the prompt was too large'], undefined, 'context_length'],
  ['400 The prompt triggered the content management policy', undefined, 'content_filter'],

  [[400, 'The model `old-1` has been decommissioned'], undefined, 'not_found'],
  [[400, 'The provided model identifier is invalid'], undefined, 'not_found'],
  [[400, 'File file-1 not found'], undefined, 'unknown'],
  [[400, "'top_k' is not supported with this model"], undefined, 'unknown'],
  ['Incorrect API key provided', undefined, 'auth'],
  [[400, 'API key expired'], undefined, 'auth'],

  ['We are experiencing high demand', undefined, 'overloaded'],
  ['The server is busy', undefined, 'overloaded'],
  ['The server had an error while processing your request', undefined, 'server_error'],
  ['499 CANCELLED. The operation was cancelled.', 'ClientError', 'server_error'],

  ['Nope\n    at connect (timeout.js:1:1)', undefined, 'unknown'],
  ['Traceback:\n  File "billing.py", line 1\n    call(timeout=5)\nError: Overloaded', undefined, 'overloaded'],
  ['Traceback:\n  File "billing.py", line 1\n    call(timeout=5)\nValueError', undefined, 'unknown'],
])('a failure with %j and type %s is put down to %s', (fails, type, reason) => {
  expect(failure(fails, type)).toMatchObject({ outcome: 'failed', reason });
});

test.each([
  ['This operation was aborted', 'AbortError'],
  ['Request was aborted.', undefined],
  ['', 'asyncio.exceptions.CancelledError'],
  ['context canceled', undefined],
  [[499, 'Client disconnected'], undefined],
])('%j of type %s is the caller’s abort, and no failure', (fails, type) => {
  expect(failure(fails, type)).toMatchObject({ outcome: 'aborted', reason: undefined });
});

test.each(['model ', 'exceed ', ' ', '\n ', 'a.'])('the deciding words are found after megabytes of %j', (filler) => {
  expect(failure(`${filler.repeat(1_000_000)}\nOverloaded`)?.reason).toBe('overloaded');
});
