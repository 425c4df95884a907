import type { CallFacts, Dialect, SpanFacts, TokenUsage } from '../model/dialect.ts';
import type { SpanView } from '../model/span.ts';
import { modelIn, text } from './attributes.ts';
import { outcomeOf } from './failure.ts';
import { costOf, GEN_AI_USAGE, usageOf } from './usage.ts';
import { workOf } from './work.ts';

const MODEL_KEYS = ['gen_ai.request.model', 'gen_ai.response.model'];
const COST_KEYS = ['gen_ai.usage.cost'];
/** Operations that ask no model, though their spans may name one. */
const NOT_A_CALL =
  /agent|tool|workflow|framework|chain|step|task|retriev|memory|plan|guard|handoff|eval|count|vector|invoke_(?!model)|^a?(fetch|get|list|cancel|delete)_/i;
/** Spans that only repeat what a call or a turn has used. */
const TOTALS = /usage|metrics|cost/i;
/** The conventions name a span `operation target`, which is all that some libraries say of either. */
const CONVENTIONAL_NAME =
  /^(chat|text_completion|generate_content|embeddings|invoke_agent|create_agent|invoke_workflow|execute_tool)(?: (\S+))?$/;

/** The first finish reason, which libraries write as an array, as the JSON of an array, or alone. */
function finishReasonOf(span: SpanView): string | undefined {
  const value = span.get('gen_ai.response.finish_reasons') ?? span.get('gen_ai.response.finish_reason');
  const first: unknown = Array.isArray(value) ? value[0] : typeof value === 'string' && /[\w-]+/.exec(value)?.[0];
  return typeof first === 'string' ? first : undefined;
}

/** The call that a span's GenAI attributes describe. Most dialects start here, and correct what their library bends. */
export function genAiCall(span: SpanView, operation: string | undefined, ownUsage?: TokenUsage): CallFacts {
  const finishReason = finishReasonOf(span);
  const outcome = outcomeOf(span);
  const requestModel = modelIn(span, 'gen_ai.request.model');
  const responseModel = modelIn(span, 'gen_ai.response.model');
  const address = text(span, 'server.address');
  const usage = ownUsage ?? usageOf(span, GEN_AI_USAGE);
  return {
    outcome,
    provider: text(span, 'gen_ai.provider.name') ?? text(span, 'gen_ai.system'),
    requestModel,
    responseModel,
    address,
    port: address === undefined ? undefined : Number(span.get('server.port')),
    work: workOf(operation, requestModel ?? responseModel),
    finishReason,
    usage,
    costUsd: usage && costOf(span, COST_KEYS),
    brokeOff: outcome !== 'answered' && answerHadBegun(span, finishReason),
  };
}

function answerHadBegun(span: SpanView, finishReason: string | undefined): boolean {
  // Some libraries give every failure a finish reason, along with its status.
  const finished = finishReason !== undefined && span.status !== 'error';
  return finished || span.get('gen_ai.response.time_to_first_chunk') !== undefined;
}

export function asksModel(operation: string | undefined): boolean {
  return operation === undefined || operation === 'chat' || !NOT_A_CALL.test(operation);
}

/** @param stated The operation, for a library that names it under a key of its own. */
export function readGenAi(span: SpanView, stated?: string): SpanFacts | undefined {
  const operation =
    stated ??
    text(span, 'gen_ai.operation.name') ??
    text(span, 'llm.request.type') ??
    CONVENTIONAL_NAME.exec(span.name)?.[1];
  if (operation === 'execute_tool') return { role: 'step', agent: text(span, 'gen_ai.tool.name') ?? span.name };
  if (!asksModel(operation) || (operation === undefined && TOTALS.test(span.name))) return {};
  // A span that only names a session, as the root of a turn does, is spared reading as a call.
  if (operation === undefined && MODEL_KEYS.every((key) => span.get(key) === undefined)) return undefined;
  const call = genAiCall(span, operation);
  if (call.requestModel === undefined && call.responseModel === undefined) {
    // Some libraries set a call's attributes from the response, so that a failure has only its name.
    if (call.outcome !== 'failed') return undefined;
    call.requestModel = CONVENTIONAL_NAME.exec(span.name)?.[2];
    if (call.requestModel === undefined) return undefined;
  }
  if (call.work === 'text' && operation !== 'chat') call.work = workOf(text(span, 'gen_ai.output.type'), undefined);
  // The official OpenAI instrumentation leaves this empty for a stream that the caller dropped.
  const reasons = call.outcome === 'answered' && !call.finishReason && span.get('gen_ai.response.finish_reasons');
  if (Array.isArray(reasons) && !call.usage?.output) call.outcome = 'aborted';
  return { call };
}

/** The OpenTelemetry GenAI conventions, with the old keys and the new. */
export const genAi: Dialect = {
  name: 'gen-ai',
  keys: ['gen_ai.operation.name', ...MODEL_KEYS],
  read(span) {
    const facts = readGenAi(span);
    // The conventions also give this finish reason to a stream that its reader stopped, before its tokens were counted.
    if (facts?.call?.finishReason !== 'error' || facts.call.outcome !== 'answered' || facts.call.usage) return facts;
    return { call: { ...facts.call, outcome: 'aborted', reason: 'server_error', brokeOff: true } };
  },
};
