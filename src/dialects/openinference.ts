import type { CallFacts, Dialect, SpanFacts } from '../model/dialect.ts';
import type { SpanView } from '../model/span.ts';
import { findIn, modelIn, text, textInJson } from './attributes.ts';
import { outcomeOf } from './failure.ts';
import { genAiCall } from './gen-ai.ts';
import { langChainAgent, langChainResponseModel, langChainStep } from './langchain.ts';
import { costOf, usageKeys, usageOf } from './usage.ts';
import { workOf } from './work.ts';

const LANGCHAIN = '@arizeai/openinference-instrumentation-langchain';
const LANGCHAIN_PYTHON = 'openinference.instrumentation.langchain';
const REQUEST_MODEL = /"model(?:_name|_id)?": ?"([^"\\]+)"/;
/** LlamaIndex and Haystack give the kind `LLM` to steps that only build a request. */
const BUILDS_REQUEST = /\._prepare_|PromptBuilder/;
/** An agent's span is named after the method that ran, and one agent has several. */
const METHOD = /\.(?:a?run|a?continue_run|run_stream|_execute_core|on_messages(?:_stream)?)$/;
const COST_KEYS = ['llm.cost.total'];
export const OPEN_INFERENCE_USAGE = usageKeys('llm.token_count.', {
  input: ['prompt'],
  output: ['completion'],
  cacheRead: ['prompt_details.cache_read'],
  cacheWrite: ['prompt_details.cache_write'],
});

function readCall(span: SpanView, isLangChain: boolean): CallFacts {
  const provider = text(span, 'llm.provider') ?? text(span, 'llm.system');
  // Agno passes Anthropic's counts on as they are.
  const cacheApart = span.scope === 'openinference.instrumentation.agno' && /anthropic/i.test(provider ?? '');
  const call = genAiCall(span, 'chat', usageOf(span, OPEN_INFERENCE_USAGE, cacheApart));
  // Some instrumentations write the model asked for here, and some overwrite it with the one that answered.
  const named = modelIn(span, 'llm.model_name');
  call.provider = provider ?? call.provider;
  call.requestModel ??=
    text(span, 'llm.request.model_name') ?? findIn(span, 'llm.invocation_parameters', REQUEST_MODEL) ?? named;
  call.responseModel ??=
    text(span, 'llm.response.model_name') ??
    (isLangChain ? langChainResponseModel(span, 'output.value') : undefined) ??
    (named === call.requestModel ? undefined : named);
  call.finishReason ??= text(span, 'llm.finish_reason');
  call.work = workOf('chat', call.requestModel);
  call.costUsd ??= call.usage && costOf(span, COST_KEYS);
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

function isLangChainRun(span: SpanView): boolean {
  if (span.scope !== '') return span.scope === LANGCHAIN || span.scope === LANGCHAIN_PYTHON;
  // In a file that keeps no scopes.
  return span.name.startsWith('Runnable') || /"(?:ls_|langgraph_)/.test(text(span, 'metadata') ?? '');
}

function readModelSpan(span: SpanView, isLangChain: boolean): SpanFacts {
  if (!isLangChain) return BUILDS_REQUEST.test(span.name) ? {} : { call: readCall(span, false) };
  const metadata = text(span, 'metadata');
  return { call: readCall(span, true), agent: langChainAgent((key) => textInJson(metadata, key)) };
}

function agentOf(span: SpanView): string {
  // CrewAI's name goes on with the task's description, which is a prompt.
  if (span.scope.endsWith('.crewai')) return text(span, 'graph.node.id') ?? span.name.split('.', 1).join();
  return text(span, 'agent.name') ?? text(span, 'gen_ai.agent.name') ?? span.name.replace(METHOD, '');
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
    const kind = text(span, 'openinference.span.kind');
    const isLangChain = isLangChainRun(span);
    if (kind === 'LLM') return readModelSpan(span, isLangChain);
    if (kind === 'EMBEDDING') return { call: readOtherWork(span, 'embeddings', 'embedding.model_name') };
    if (kind === 'RERANKER') return { call: readOtherWork(span, 'rerank', 'reranker.model_name') };
    if (isLangChain) return langChainStep(span.name);
    if (kind === 'AGENT') return { agent: agentOf(span) };
    if (kind === 'TOOL' || kind === 'GUARDRAIL') return { role: 'step', agent: text(span, 'tool.name') ?? span.name };
    return kind === undefined ? undefined : {};
  },
};
