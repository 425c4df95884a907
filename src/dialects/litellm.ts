import type { CallFacts, LibraryDialect, SpanFacts } from '../model/dialect.ts';
import type { SpanView } from '../model/span.ts';
import { findIn, firstGroup, text } from './attributes.ts';
import { failureFrom } from './failure.ts';
import { asksModel, genAiCall, readGenAi } from './gen-ai.ts';
import { costOf } from './usage.ts';

const PROXY_REQUEST = 'Received Proxy Server Request';
const DEFAULT_NAMES = new Set(['litellm_request', PROXY_REQUEST]);
const COST_KEYS = ['gen_ai.cost.total_cost', 'litellm.cost.total'];
/** In the text of a Python dictionary. */
const SESSION = /['"](?:litellm_)?session_id['"]: ['"]([^'"]+)['"]/;

/** How the proxy's error goes on when the last fallback has failed too: its group, where that is named, and its error. */
const LAST_FALLBACK =
  /(?:Fallback to (\S{1,200}) also failed|Fallbacks=\[[^\]]{0,500}'([^']{1,200})'\]\s*Error doing the fallback): ([^\n]{0,2000})/;

/** The proxy makes no span for a fallback that fails, so only its request's error tells of that. */
function readLastFallback(span: SpanView): CallFacts | undefined {
  const [, group, listed, error] = LAST_FALLBACK.exec(text(span, 'error.message') ?? span.statusMessage) ?? [];
  if (error === undefined) return undefined;
  const provider = firstGroup(/: ([A-Za-z]+)(?:Error|Exception) /, error);
  return { ...failureFrom(error), provider, requestModel: group ?? listed, after: {} };
}

/** A request's span, or the proxy's root when it stands in for one. */
function readRequest(span: SpanView, operation: string): SpanFacts {
  const call = genAiCall(span, operation);
  call.provider ??= text(span, 'error.llm_provider');
  call.costUsd ??= costOf(span, COST_KEYS);
  // A streamed fallback's span starts with the request, before the span of the failure.
  call.requestId = text(span, 'litellm.call_id');
  const asked = call.requestModel;
  const deployed = text(span, 'litellm.provider.model');
  // The newer exporter names the router's group where the model goes.
  if (deployed !== undefined && !deployed.endsWith(`/${asked}`)) {
    call.requestModel = deployed.slice(deployed.indexOf('/') + 1);
    if (call.responseModel === asked) call.responseModel = undefined;
  }
  // The router refused the request, and the model named is a group: there was a failure, but of no known route.
  if (call.provider === undefined && text(span, 'error.type')?.startsWith('Router')) call.requestModel = undefined;
  const isProxy = text(span, 'metadata.user_api_key_request_route') !== undefined;
  // The proxy writes the name that its client used. The raw span below has the real one.
  if (isProxy) call.responseModel = undefined;
  const session = text(span, 'metadata.session_id') ?? findIn(span, 'metadata.requester_metadata', SESSION);
  // `metadata.generation_name` renames the span. It is how people tell one purpose from another.
  const isNamed = !DEFAULT_NAMES.has(span.name) && !span.name.includes(asked ?? '');
  // The older exporter's raw span leaves just after this one.
  call.needsParent = span.get('litellm.call_type') === undefined;
  return { call, session, agent: isNamed ? span.name : undefined, role: isProxy ? 'request' : undefined };
}

/** The provider's own response, as `llm.<provider>.<field>`. After a failover in the proxy it is the only sign of one. */
function readRawResponse(span: SpanView): CallFacts | undefined {
  for (const key of span.keys()) {
    const provider = /^llm\.([\w-]+)\.model(?:Version)?$/.exec(key)?.[1];
    if (provider === undefined) continue;
    return {
      outcome: 'answered',
      provider: provider === 'None' ? undefined : provider,
      responseModel: text(span, key),
      finishReason: text(span, `llm.${provider}.stop_reason`),
      needsParent: true,
    };
  }
  return undefined;
}

/** LiteLLM's `otel` callback, in the SDK and in the proxy. */
export const liteLlm: LibraryDialect = {
  name: 'litellm',
  onlyScopes: /^litellm$/,
  everySpan: true,
  keys: ['litellm.call_id', 'hidden_params', 'metadata.user_api_key_hash'],
  spanNames: ['raw_gen_ai_request'],
  read(span) {
    const operation = text(span, 'llm.request.type') ?? text(span, 'gen_ai.operation.name');
    if (operation === undefined && span.name === PROXY_REQUEST) return { call: readLastFallback(span) };
    if (operation === undefined) return { call: readRawResponse(span) };
    return asksModel(operation) ? readRequest(span, operation) : readGenAi(span, operation);
  },
};
