import type { LibraryDialect } from '../model/dialect.ts';
import { text } from './attributes.ts';

/** The spans that Spring AI puts around its calls. The calls themselves follow the GenAI conventions. */
export const springAi: LibraryDialect = {
  name: 'spring-ai',
  onlyScopes: /spring|micrometer/,
  keys: ['spring.ai.kind'],
  read(span) {
    const kind = text(span, 'spring.ai.kind');
    if (kind === undefined) return undefined;
    if (kind === 'tool_call') return { role: 'step', agent: text(span, 'spring.ai.tool.definition.name') ?? span.name };
    return { session: text(span, 'spring.ai.chat.client.conversation.id'), role: 'wrapper' };
  },
};
