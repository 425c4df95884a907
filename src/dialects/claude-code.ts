import type { LibraryDialect } from '../model/dialect.ts';
import { amount, text } from './attributes.ts';
import { failureFrom } from './failure.ts';
import { genAiCall } from './gen-ai.ts';
import { usageKeys, usageOf } from './usage.ts';

const REQUEST = 'claude_code.llm_request';
const USAGE = usageKeys('', {
  input: ['input_tokens'],
  output: ['output_tokens'],
  cacheRead: ['cache_read_tokens'],
  cacheWrite: ['cache_creation_tokens'],
});

/** Claude Code and the Claude Agent SDK, which keep a request's outcome and usage under plain keys. */
export const claudeCode: LibraryDialect = {
  name: 'claude-code',
  onlyScopes: /^com\.anthropic\.claude_code/,
  spanNames: [REQUEST],
  read(span) {
    if (span.name !== REQUEST) return undefined;
    const call = genAiCall(span, 'chat');
    call.requestModel ??= text(span, 'model');
    call.usage ??= usageOf(span, USAGE, true);
    const error = text(span, 'error');
    if (span.get('success') !== false || (call.outcome !== 'answered' && error === undefined)) return { call };
    return { call: { ...call, ...failureFrom(error, amount(span.get('status_code'))) } };
  },
};
