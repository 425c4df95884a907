import type { LibraryDialect } from '../model/dialect.ts';
import { text } from './attributes.ts';
import { outcomeOf } from './failure.ts';
import { genAiCall, readGenAi } from './gen-ai.ts';

/** Mastra's OpenTelemetry bridge and exporter. Its one `chat` span is rewritten to the last model tried. */
export const mastra: LibraryDialect = {
  name: 'mastra',
  onlyScopes: /mastra/,
  keys: ['mastra.span.type'],
  read(span) {
    const type = text(span, 'mastra.span.type');
    if (type === undefined) return undefined;
    const session = text(span, 'gen_ai.conversation.id') ?? text(span, 'mastra.metadata.threadId');
    switch (type) {
      case 'model_generation':
        return { session, call: genAiCall(span, 'chat') };
      case 'model_inference':
        // An attempt names no model. A failed one still explains why the `chat` span names another than before.
        return outcomeOf(span) === 'failed' ? { session, call: { outcome: 'failed' } } : { session };
      case 'tool_call':
      case 'mcp_tool_call':
        return { session, ...readGenAi(span) };
      default:
        return { session };
    }
  },
};
