import type { CallFacts, Dialect, SpanFacts } from '../model/dialect.ts';
import type { SpanView } from '../model/span.ts';
import { text } from './attributes.ts';
import { outcomeOf } from './failure.ts';
import { costOf, GEN_AI_USAGE, usageOf } from './usage.ts';

const COST_KEYS = ['gen_ai.usage.cost'];

const NOT_A_CALL = /agent|tool|workflow|chain|step|task|retriev|memory|plan|guard|handoff|eval|count/i;
const OTHER_WORK: readonly [RegExp, string][] = [
  [/embed/i, 'embeddings'],
  [/image/i, 'images'],
  [/rerank/i, 'rerank'],
  [/speech|tts/i, 'speech'],
  [/transcri/i, 'transcription'],
  [/moderat/i, 'moderation'],
  [/video/i, 'video'],
];

/** The type of work that an operation's name stands for. Chat, completions and responses are all `text`. */
function workOf(operation: string | undefined): string {
  if (operation === undefined || operation === 'chat') return 'text';
  return OTHER_WORK.find(([pattern]) => pattern.test(operation))?.[1] ?? 'text';
}

/** The first finish reason, which libraries write as an array, as the JSON of an array, or alone. */
function finishReasonOf(span: SpanView): string | undefined {
  const value = span.get('gen_ai.response.finish_reasons');
  const first: unknown = Array.isArray(value) ? value[0] : typeof value === 'string' && /[\w-]+/.exec(value)?.[0];
  return typeof first === 'string' ? first : undefined;
}

/** The call that a span's GenAI attributes describe. Most dialects start here, and correct what their library bends. */
export function genAiCall(span: SpanView, operation: string | undefined): CallFacts {
  const finishReason = finishReasonOf(span);
  const port = span.get('server.port');
  const usage = usageOf(span, GEN_AI_USAGE);
  return {
    outcome: outcomeOf(span, finishReason),
    provider: text(span, 'gen_ai.provider.name') ?? text(span, 'gen_ai.system'),
    requestModel: text(span, 'gen_ai.request.model'),
    responseModel: text(span, 'gen_ai.response.model'),
    address: text(span, 'server.address'),
    port: port === undefined ? undefined : Number(port),
    work: workOf(operation),
    finishReason,
    usage,
    costUsd: usage && costOf(span, COST_KEYS),
  };
}

export function readGenAi(span: SpanView): SpanFacts | undefined {
  const operation = text(span, 'gen_ai.operation.name') ?? text(span, 'llm.request.type');
  if (operation === 'execute_tool') return { role: 'step', agent: text(span, 'gen_ai.tool.name') ?? span.name };
  if (operation !== undefined && operation !== 'chat' && NOT_A_CALL.test(operation)) return {};
  const call = genAiCall(span, operation);
  if (call.requestModel === undefined && call.responseModel === undefined) return undefined;
  // The official OpenAI instrumentation leaves this empty for a stream that the caller dropped.
  const reasons = call.outcome === 'answered' && !call.finishReason && span.get('gen_ai.response.finish_reasons');
  if (Array.isArray(reasons) && span.get('gen_ai.usage.output_tokens') === undefined) call.outcome = 'aborted';
  return { call };
}

/** The OpenTelemetry GenAI conventions, with the old keys and the new. */
export const genAi: Dialect = {
  name: 'gen-ai',
  keys: ['gen_ai.operation.name', 'gen_ai.request.model', 'gen_ai.response.model'],
  read: readGenAi,
};
