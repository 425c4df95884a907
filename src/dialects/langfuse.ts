import { isRecord, parseJson } from '../common/text.ts';
import type { CallFacts, LibraryDialect, SpanFacts, TokenUsage } from '../model/dialect.ts';
import type { SpanView } from '../model/span.ts';
import { amount, keysUnder, modelIn, numberInJson, text, unquoted } from './attributes.ts';
import { failureFrom, outcomeOf } from './failure.ts';
import { langChainAgent, langChainStep, undouble } from './langchain.ts';
import { workOf } from './work.ts';

const TYPE = 'langfuse.observation.type';
const METADATA = 'langfuse.observation.metadata.';
const [PROVIDER = '', ASKED = ''] = keysUnder([METADATA], ['ls_provider', 'ls_model_name']);
/** What a generation is called when its author gave it no name, or named it after whom it asks. */
const UNNAMED = /openai|anthropic|claude|gemini|gpt|bedrock|^Chat[A-Z]|^(llm[ _.-]?)?(call|generation|completion)?$/i;

/** Its counts do not overlap: `input` leaves out `input_cached_tokens`, and `output` leaves out reasoning. */
function usageIn(span: SpanView): TokenUsage | undefined {
  const counts = parseJson(span.get('langfuse.observation.usage_details'));
  if (!isRecord(counts)) return undefined;
  const usage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  for (const name in counts) {
    const count = amount(counts[name]) ?? 0;
    if (name.startsWith('output') || name.startsWith('completion')) usage.output += count;
    else if (name.includes('input') || name.startsWith('prompt')) usage.input += count;
    if (name.includes('cache_creation') || name.includes('cache_write')) usage.cacheWrite += count;
    else if (name.includes('cache')) usage.cacheRead += count;
  }
  return usage.input + usage.output > 0 ? usage : undefined;
}

function endingOf(span: SpanView): Pick<CallFacts, 'outcome' | 'reason'> {
  // In JavaScript a failure leaves the span's status alone.
  if (span.status === 'error' || span.get('langfuse.observation.level') !== 'ERROR')
    return { outcome: outcomeOf(span) };
  return failureFrom(text(span, 'langfuse.observation.status_message'));
}

function readGeneration(span: SpanView, type: string): SpanFacts {
  const { outcome, reason } = endingOf(span);
  // It starts as the model asked for, and is overwritten with the one that answered.
  const named = undouble(modelIn(span, 'langfuse.observation.model.name'));
  const provider = unquoted(span, PROVIDER);
  const asked = provider && unquoted(span, ASKED);
  const call: CallFacts = {
    outcome,
    reason,
    provider,
    requestModel: asked ?? (outcome === 'answered' ? undefined : named),
    responseModel: outcome === 'answered' ? named : undefined,
    work: workOf(type, named),
    usage: usageIn(span),
    costUsd: numberInJson(text(span, 'langfuse.observation.cost_details'), 'total') || undefined,
  };
  if (provider !== undefined) return { call, agent: langChainAgent((key) => unquoted(span, METADATA + key)) };
  const isNamed = !UNNAMED.test(span.name) && !(named && span.name.includes(named));
  return { call, agent: isNamed ? span.name : undefined };
}

/** Langfuse's own SDKs: `observeOpenAI`, the LangChain callback handler, and observations made by hand. */
export const langfuse: LibraryDialect = {
  name: 'langfuse',
  onlyScopes: /^langfuse/,
  everySpan: true,
  keys: [TYPE],
  read(span) {
    const type = text(span, TYPE);
    switch (type) {
      case 'generation':
      case 'embedding':
        return readGeneration(span, type);
      case 'chain':
      case 'agent':
      case 'tool':
      case 'guardrail':
      case 'evaluator':
        return langChainStep(span.name);
      default:
        return undefined;
    }
  },
};
