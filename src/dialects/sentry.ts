import type { LibraryDialect } from '../model/dialect.ts';
import { text } from './attributes.ts';
import { readGenAi } from './gen-ai.ts';

const PREFIX = 'gen_ai.';

/** Sentry's AI integrations, and the spans that its users make by hand, which name their operation in `sentry.op`. */
export const sentry: LibraryDialect = {
  name: 'sentry',
  onlyScopes: /^@?sentry/,
  keys: ['gen_ai.tool.name', 'gen_ai.response.streaming'],
  read(span) {
    const op = text(span, 'sentry.op');
    // Sentry also stamps the AI SDK's spans, which have a dialect of their own.
    if (!op?.startsWith(PREFIX) || span.get('ai.operationId') !== undefined) return undefined;
    const facts = readGenAi(span, text(span, 'gen_ai.operation.name') ?? op.slice(PREFIX.length));
    const call = facts?.call;
    // A stream that breaks, or that its reader drops, ends with no error. Only a whole one has a finish reason or usage.
    if (call?.outcome === 'answered' && span.get('gen_ai.response.streaming') && !call.finishReason && !call.usage) {
      call.outcome = 'aborted';
      call.brokeOff = true;
      call.reason = 'server_error';
    }
    return facts;
  },
};
