import type { CallFacts, LibraryDialect, TokenUsage } from '../model/dialect.ts';
import type { SpanView } from '../model/span.ts';
import { firstText, numberInJson, text, textInJson } from './attributes.ts';
import { outcomeOf } from './failure.ts';
import { workOf } from './work.ts';

const SESSION_KEYS = ['genkit:metadata:agent:sessionId', 'genkit:sessionId'];

function usageIn(output: string): TokenUsage | undefined {
  // The counts follow the answer, which may be long.
  const from = output.lastIndexOf('"inputTokens":');
  if (from < 0) return undefined;
  const count = (key: string): number | undefined => numberInJson(output, key, from);
  return {
    input: count('inputTokens') ?? 0,
    output: (count('outputTokens') ?? 0) + (count('thoughtsTokens') ?? 0),
    cacheRead: count('cachedContentTokens') ?? count('cached_tokens'),
  };
}

/** An action is named `plugin/model`. */
function readCall(span: SpanView, subtype: string, name: string): CallFacts {
  const slash = name.indexOf('/');
  const requestModel = name.slice(slash + 1);
  const output = (subtype === 'model' && text(span, 'genkit:output')) || '';
  const finishReason = textInJson(output, 'finishReason');
  // Only an OpenAI-compatible plugin passes on the model that answered. Elsewhere `model` may be a tool's argument.
  const raw = output.startsWith('{"candidates"') ? -1 : output.indexOf('"raw":{');
  const hasModel = raw >= 0 && output.includes('"object":"chat.completion"', raw);
  return {
    outcome: outcomeOf(span),
    provider: slash > 0 ? name.slice(0, slash) : undefined,
    requestModel,
    responseModel: hasModel ? textInJson(output, 'model', raw) : undefined,
    work: workOf(subtype, requestModel),
    // Its `interrupted` is an answer that waits for a tool.
    finishReason: finishReason === 'interrupted' ? 'tool_calls' : finishReason,
    usage: usageIn(output),
  };
}

/** Genkit, which sets a span's attributes as the span ends. */
export const genkit: LibraryDialect = {
  name: 'genkit',
  onlyScopes: /^genkit/,
  everySpan: true,
  keys: ['genkit:type'],
  read(span) {
    const session = firstText(span, SESSION_KEYS);
    const subtype = text(span, 'genkit:metadata:subtype');
    const name = text(span, 'genkit:name') ?? span.name;
    switch (subtype) {
      case 'model':
      case 'embedder':
      case 'reranker':
        return { session, call: readCall(span, subtype, name) };
      case 'agent':
      case 'flow':
        return { session, agent: name };
      case 'tool':
        return { session, role: 'step', agent: name };
      default:
        return { session, role: name === 'generate' ? 'wrapper' : undefined };
    }
  },
};
