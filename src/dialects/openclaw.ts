import type { LibraryDialect, SpanFacts } from '../model/dialect.ts';
import type { SpanView } from '../model/span.ts';
import { text } from './attributes.ts';
import { genAiCall } from './gen-ai.ts';
import { reasonFrom } from './reasons.ts';

const FAILOVER = 'openclaw.model.failover';

/** It is written between the two calls, perhaps in a trace of its own, and alone says why the first one failed. */
function readFailover(span: SpanView): SpanFacts {
  const reason = reasonFrom((text(span, 'openclaw.failover.reason') ?? '').replace(/^auth_.*/, 'auth'));
  return { cause: { provider: text(span, 'openclaw.provider'), model: text(span, 'openclaw.model'), reason } };
}

/** OpenClaw's `diagnostics-otel` plugin. `openclaw.model.usage` looks like a call, but is a turn's total. */
export const openClaw: LibraryDialect = {
  name: 'openclaw',
  onlyScopes: /^openclaw$/,
  keys: ['openclaw.model', 'openclaw.channel'],
  read(span) {
    if (span.name === FAILOVER) return readFailover(span);
    const platform = text(span, 'openclaw.channel');
    // Under the latest conventions a call is named `chat MODEL`.
    const isCall = span.name === 'openclaw.model.call' || /^(chat|text_completion|generate_content) /.test(span.name);
    if (!isCall) {
      // A run is one model's try at a turn, and the next model gets another.
      return { platform, role: span.name.endsWith('.run') ? 'wrapper' : undefined };
    }
    return { platform, call: genAiCall(span, 'chat') };
  },
};
