import type { LibraryDialect, SpanFacts } from '../model/dialect.ts';
import type { SpanView } from '../model/span.ts';
import { text } from './attributes.ts';
import { readGenAi } from './gen-ai.ts';
import { GEN_AI_USAGE, usageOf } from './usage.ts';

function readCall(span: SpanView): SpanFacts | undefined {
  const facts = readGenAi(span);
  // It passes Anthropic's counts on as they are.
  if (facts?.call?.provider === 'anthropic') facts.call.usage = usageOf(span, GEN_AI_USAGE, true);
  return facts;
}

/** Spring AI. Its calls follow the GenAI conventions, and the session is on the chat client's span above them. */
export const springAi: LibraryDialect = {
  name: 'spring-ai',
  onlyScopes: /spring|micrometer/,
  keys: ['spring.ai.kind'],
  read(span) {
    const kind = text(span, 'spring.ai.kind');
    if (kind === undefined) return readCall(span);
    if (kind === 'tool_call') return { role: 'step', agent: text(span, 'spring.ai.tool.definition.name') ?? span.name };
    return { session: text(span, 'spring.ai.chat.client.conversation.id'), role: 'wrapper' };
  },
};
