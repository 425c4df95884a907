import type { Dialect, LibraryDialect, SpanFacts } from '../model/dialect.ts';
import type { SpanView } from '../model/span.ts';
import { amount, findIn, firstText, keysUnder, text } from './attributes.ts';
import { genAiCall, readGenAi } from './gen-ai.ts';
import { hasResponse } from './outcome.ts';
import { usageKeys, usageOf } from './usage.ts';
import { addGatewayRouting } from './vercel-gateway.ts';

/** The AI SDK names no session key. These are what people call it in their metadata or runtime context. */
const SESSION_KEYS = keysUnder(
  ['ai.telemetry.metadata.', 'ai.settings.context.'],
  ['sessionId', 'session_id', 'conversationId', 'threadId', 'chatId'],
);
const USAGE = usageKeys('ai.usage.', {
  input: ['inputTokens', 'promptTokens', 'tokens'],
  output: ['outputTokens', 'completionTokens'],
  cacheRead: ['cachedInputTokens', 'inputTokenDetails.cacheReadTokens'],
  cacheWrite: ['inputTokenDetails.cacheWriteTokens'],
});
const METADATA = 'ai.response.providerMetadata';

/** Providers that file their metadata under their own name. Others borrow the name of the API that they speak. */
const SELF_NAMING = /^(openai|anthropic|groq|mistral|xai|deepseek|cohere|azure|google(?=\.generative))\b/;

/** Under ai-fallback and ai-retry the span keeps the first model's provider, but the metadata is the answering one's. */
function answeringProvider(span: SpanView, asked = ''): string | undefined {
  const own = SELF_NAMING.exec(asked)?.[0];
  const metadata = own && text(span, METADATA);
  if (!metadata || metadata.includes(`"${own}":`) || (own === 'azure' && metadata.includes('"openai":')))
    return undefined;
  return findIn(span, METADATA, /^\{"([\w.-]+)"/);
}

/** The `ai.*` spans of version 6 and before, and of 7's legacy integration. Only `….doSomething` is a call. */
function readOperation(span: SpanView, operation: string): SpanFacts {
  const session = firstText(span, SESSION_KEYS);
  if (operation === 'ai.toolCall') return { session, role: 'step', agent: text(span, 'ai.toolCall.name') };
  const agent = text(span, 'ai.telemetry.functionId');
  if (!operation.includes('.do')) return { session, agent, role: 'wrapper' };

  const call = genAiCall(span, operation.includes('Text.') ? 'chat' : operation, usageOf(span, USAGE));
  call.provider ??= text(span, 'ai.model.provider');
  call.requestModel ??= text(span, 'ai.model.id');
  call.responseModel ??= text(span, 'ai.response.model');
  call.finishReason ??= text(span, 'ai.response.finishReason');
  const firstChunkMs = call.finishReason === undefined ? amount(span.get('ai.response.msToFirstChunk')) : undefined;
  if (firstChunkMs !== undefined) call.streamingSinceMs = span.startMs + firstChunkMs;
  call.responseProvider = answeringProvider(span, call.provider);
  if (call.provider === 'gateway') addGatewayRouting(call, text(span, METADATA));
  return { session, agent, call };
}

/** Version 7 follows the GenAI conventions, with the session and agent on ancestors only. */
function readConventional(span: SpanView): SpanFacts {
  const operation = text(span, 'gen_ai.operation.name');
  const facts = operation === 'invoke_agent' || operation === 'agent_step' ? undefined : readGenAi(span, operation);
  const asked = facts?.call;
  if (asked) {
    asked.sporadicAddress = true;
    // A stream that times out, or that its reader stops, ends with no error and nothing of a response.
    if (asked.outcome === 'answered' && asked.work === 'text' && !hasResponse(asked)) asked.outcome = 'aborted';
    if (asked.provider === 'gateway') addGatewayRouting(asked, text(span, METADATA));
    return facts;
  }
  const session = firstText(span, SESSION_KEYS);
  if (operation === 'agent_step') return { session, role: 'wrapper' };
  if (operation !== 'invoke_agent') return { session, ...facts };
  // After a hidden fallback the call names the answering provider. This span still names the one asked.
  const wanted = { provider: text(span, 'gen_ai.provider.name'), model: text(span, 'gen_ai.request.model') };
  const ending = span.status === 'error' ? genAiCall(span, 'chat') : undefined;
  // A stream that breaks leaves no span of its own. Its usage here is the total of every step.
  const call = ending?.finishReason === 'error' ? { ...ending, usage: undefined, brokeOff: true } : undefined;
  return { session, role: 'wrapper', wanted, call };
}

/** The Vercel AI SDK, alone or under `ai-fallback` and `ai-retry`. An app may give it a tracer of any scope. */
export const aiSdk: Dialect = {
  name: 'ai-sdk',
  keys: ['ai.operationId'],
  read(span) {
    const operation = text(span, 'ai.operationId');
    return operation === undefined ? undefined : readOperation(span, operation);
  },
};

export const aiSdk7: LibraryDialect = {
  name: 'ai-sdk',
  onlyScopes: /^gen_ai$/,
  keys: [...SESSION_KEYS, METADATA, 'gen_ai.client.operation.duration'],
  read: (span) => aiSdk.read(span) ?? readConventional(span),
};
