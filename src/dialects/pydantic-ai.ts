import type { LibraryDialect } from '../model/dialect.ts';
import { text } from './attributes.ts';
import { readGenAi } from './gen-ai.ts';

const CHAIN = 'fallback:';
/** What it makes up for each run that was given no conversation id. */
const UUID_7 = /^[\da-f]{8}-[\da-f]{4}-7[\da-f]{3}-/;

/** A `FallbackModel` goes by `fallback:first,second`, for its models and for their providers. */
function chainOf(name: string | undefined): string[] | undefined {
  return name?.startsWith(CHAIN) ? name.replaceAll(CHAIN, '').split(',') : undefined;
}

/** Pydantic AI. The `chat` span is rewritten to the model that won. From version 2 the failed attempts are below it. */
export const pydanticAi: LibraryDialect = {
  name: 'pydantic-ai',
  onlyScopes: /^pydantic-ai$/,
  everySpan: true,
  keys: ['model_request_parameters', 'pydantic_ai.all_messages', 'gen_ai.agent.call.id'],
  read(span) {
    const weakSession = UUID_7.test(text(span, 'gen_ai.conversation.id') ?? '');
    const chain = chainOf(text(span, 'model_name'));
    if (chain) return { weakSession, role: 'alternatives', wanted: { model: chain[0] } };

    const facts = { weakSession, ...readGenAi(span) };
    if (!facts.call) return facts;
    const { outcome, provider, requestModel } = facts.call;
    const models = chainOf(requestModel);
    if (!models) return { ...facts, call: { ...facts.call, needsParent: true } };
    // No model has won, so the span still names them all.
    if (outcome !== 'failed') return { weakSession, call: { outcome: 'aborted' } };
    const providers = chainOf(provider);
    const after = { provider: providers?.[0], model: models[0] };
    return { weakSession, call: { outcome, provider: providers?.at(-1), requestModel: models.at(-1), after } };
  },
};
