import type { CallFacts, LibraryDialect } from '../model/dialect.ts';
import type { SpanView } from '../model/span.ts';
import { modelIn, text } from './attributes.ts';
import { outcomeOf } from './failure.ts';
import { usageKeys, usageOf } from './usage.ts';

const USAGE = usageKeys('llm.usage.', {
  input: ['prompt_tokens'],
  output: ['completion_tokens'],
  cacheRead: ['cached_tokens'],
  cacheWrite: [],
});

function readCall(span: SpanView): CallFacts {
  return {
    outcome: outcomeOf(span),
    provider: text(span, 'llm.provider'),
    requestModel: modelIn(span, 'llm.model'),
    finishReason: text(span, 'llm.finish_reason'),
    usage: usageOf(span, USAGE),
  };
}

/** VoltAgent. One `llm` span covers all the steps that one model takes in a turn. */
export const voltAgent: LibraryDialect = {
  name: 'voltagent',
  onlyScopes: /^@voltagent\//,
  everySpan: true,
  keys: ['entity.type'],
  read(span) {
    if (span.get('entity.type') === undefined) return undefined;
    const session = text(span, 'conversation.id');
    const type = span.get('span.type');
    if (type === 'tool') return { session, role: 'step', agent: text(span, 'tool.name') };
    // A subagent's spans keep the entity of the agent that called it.
    const agent = text(span, 'subagent.name') ?? text(span, 'entity.name');
    return { session, agent, call: type === 'llm' ? readCall(span) : undefined };
  },
};
