import type { CallFacts, LibraryDialect } from '../model/dialect.ts';
import type { SpanView } from '../model/span.ts';
import { numberInJson, text, unquoted } from './attributes.ts';
import { outcomeOf } from './failure.ts';
import { workOf } from './work.ts';

const TYPE = 'mlflow.spanType';

function readCall(span: SpanView, type: string): CallFacts {
  const outcome = outcomeOf(span);
  // Its OpenAI and Anthropic integrations copy the request's arguments, `model` among them.
  const asked = unquoted(span, 'model');
  const named = unquoted(span, 'mlflow.llm.model');
  const counts = text(span, 'mlflow.chat.tokenUsage');
  const input = numberInJson(counts, 'input_tokens');
  return {
    outcome,
    provider: unquoted(span, 'mlflow.llm.provider'),
    requestModel: asked ?? (outcome === 'answered' ? undefined : named),
    responseModel: outcome === 'answered' ? named : undefined,
    work: workOf(type, asked ?? named),
    usage: input === undefined ? undefined : { input, output: numberInJson(counts, 'output_tokens') ?? 0 },
  };
}

/** MLflow Tracing, which writes every value as JSON. */
export const mlflow: LibraryDialect = {
  name: 'mlflow',
  onlyScopes: /^mlflow/,
  keys: [TYPE],
  read(span) {
    const type = unquoted(span, TYPE);
    if (type === undefined) return undefined;
    const session = unquoted(span, 'session.id');
    if (type === 'CHAT_MODEL' || type === 'LLM' || type === 'EMBEDDING') return { session, call: readCall(span, type) };
    if (type === 'TOOL') return { session, role: 'step', agent: span.name };
    return { session, agent: type === 'AGENT' ? span.name : undefined };
  },
};
