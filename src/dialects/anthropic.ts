import type { LibraryDialect } from '../model/dialect.ts';
import { text } from './attributes.ts';
import { readGenAi } from './gen-ai.ts';

/** The spans that Anthropic's SDK emits by itself, beside or below any other instrumentation. */
export const anthropic: LibraryDialect = {
  name: 'anthropic-sdk',
  onlyScopes: /^com\.anthropic\.sdk/,
  keys: ['anthropic.message.stop_reason'],
  spanNames: ['anthropic.messages.create'],
  read(span) {
    const call = span.name.includes('count') ? undefined : readGenAi(span)?.call;
    if (!call) return {};
    call.finishReason ??= text(span, 'anthropic.message.stop_reason');
    // It sets OK on every answer, and nothing on an abort.
    if (span.status === 'unset' && call.outcome === 'answered' && !call.finishReason) call.outcome = 'aborted';
    return { call };
  },
};
