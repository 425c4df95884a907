import type { CallFacts, Dialect } from '../model/dialect.ts';
import type { SpanView } from '../model/span.ts';
import { findIn, text } from './attributes.ts';
import { outcomeOf } from './failure.ts';
import { genAiCall } from './gen-ai.ts';
import { langChainResponseModel, langChainStep } from './langchain.ts';
import { costOf, usageKeys, usageOf } from './usage.ts';

const LANGCHAIN = '@arizeai/openinference-instrumentation-langchain';
const LANGCHAIN_PYTHON = 'openinference.instrumentation.langchain';
const REQUEST_MODEL = /"model(?:_name|_id)?": ?"([^"\\]+)"/;
const COST_KEYS = ['llm.cost.total'];
export const OPEN_INFERENCE_USAGE = usageKeys('llm.token_count.', {
  input: ['prompt'],
  output: ['completion'],
  cacheRead: ['prompt_details.cache_read'],
  cacheWrite: ['prompt_details.cache_write'],
});

function readCall(span: SpanView, isLangChain: boolean): CallFacts {
  const call = genAiCall(span, 'chat');
  // Some instrumentations write the model asked for here, and some overwrite it with the one that answered.
  const named = text(span, 'llm.model_name');
  call.provider = text(span, 'llm.provider') ?? text(span, 'llm.system') ?? call.provider;
  call.requestModel ??=
    text(span, 'llm.request.model_name') ?? findIn(span, 'llm.invocation_parameters', REQUEST_MODEL) ?? named;
  call.responseModel ??=
    text(span, 'llm.response.model_name') ??
    (isLangChain ? langChainResponseModel(span, 'output.value') : undefined) ??
    (named === call.requestModel ? undefined : named);
  call.finishReason ??= text(span, 'llm.finish_reason');
  call.usage ??= usageOf(span, OPEN_INFERENCE_USAGE);
  call.costUsd ??= costOf(span, COST_KEYS);
  // The JavaScript instrumentations set OK on every answer. A stream that the caller dropped gets no status.
  const dropped = span.status === 'unset' && !call.finishReason && span.scope.startsWith('@arizeai/');
  if (dropped && call.outcome === 'answered' && span.get('llm.token_count.total') === undefined)
    call.outcome = 'aborted';
  return call;
}

function readOtherWork(span: SpanView, work: string, modelKey: string): CallFacts | undefined {
  const requestModel = text(span, modelKey);
  if (requestModel === undefined) return undefined;
  return {
    outcome: outcomeOf(span),
    provider: text(span, 'llm.provider') ?? text(span, 'llm.system'),
    requestModel,
    work,
  };
}

/** Arize's OpenInference instrumentations. */
export const openInference: Dialect = {
  name: 'openinference',
  keys: ['openinference.span.kind'],
  // They set nothing at the start, so only the scope shows that a call is in flight.
  scopes: [
    LANGCHAIN,
    '@arizeai/openinference-instrumentation-openai',
    '@arizeai/openinference-instrumentation-anthropic',
  ],
  siblingScopes: [LANGCHAIN, LANGCHAIN_PYTHON],
  read(span) {
    const isLangChain = span.scope === LANGCHAIN || span.scope === LANGCHAIN_PYTHON;
    const kind = text(span, 'openinference.span.kind');
    if (kind === 'LLM') return { call: readCall(span, isLangChain) };
    if (kind === 'EMBEDDING') return { call: readOtherWork(span, 'embeddings', 'embedding.model_name') };
    if (kind === 'RERANKER') return { call: readOtherWork(span, 'rerank', 'reranker.model_name') };
    if (isLangChain) return langChainStep(span.name);
    if (kind === 'AGENT') return { agent: text(span, 'agent.name') ?? text(span, 'gen_ai.agent.name') ?? span.name };
    if (kind === 'TOOL') return { role: 'step', agent: text(span, 'tool.name') ?? span.name };
    return kind === undefined ? undefined : {};
  },
};
