import { remembered } from '../common/remembered.ts';
import type { CallFacts } from '../model/dialect.ts';
import type { SpanView } from '../model/span.ts';
import { firstAmount } from './attributes.ts';
import { outcomeOf, reasonOf } from './failure.ts';
import { reasonFrom } from './reasons.ts';
import { GEN_AI_USAGE } from './usage.ts';

export type Ending = Pick<CallFacts, 'outcome' | 'reason' | 'brokeOff'>;

/** What each provider's and library's finish reasons come to. The first match counts. */
const FINISHES = [
  ['stopped', /^(abort(ed)?|cancell?ed|interrupted)$/i],
  ['refused', /refus|content[_-]?filter|safety|block|prohibited|recitation|guardrail|^spii$|^sensitive$/i],
  ['error', /error|fail|time[d_-]*out|overload|insufficient_system/i],
  // A call for a tool may count no tokens, and a request that only warms a cache allows none.
  ['needsNoText', /tool|function|length|max_?(output_?)?tokens/i],
  ['unexplained', /^(other|unknown)$/i],
] as const;

const finishOf = remembered((reason) => FINISHES.find(([, pattern]) => pattern.test(reason))?.[0] ?? 'finished');

const INPUT_KEYS = [...GEN_AI_USAGE.input, 'llm.token_count.prompt'];
const OUTPUT_KEYS = [...GEN_AI_USAGE.output, 'llm.token_count.completion'];

const ANSWERED: Ending = { outcome: 'answered', reason: undefined, brokeOff: false };
const EMPTY: Ending = { outcome: 'failed', reason: 'server_error', brokeOff: false };
/** Neither is trouble by itself. Each becomes a failure, with this reason, if another route is then asked in its place. */
const REFUSED: Ending = { outcome: 'aborted', reason: 'content_filter', brokeOff: false };
const CUT_SHORT: Ending = { outcome: 'aborted', reason: 'server_error', brokeOff: true };

/** Whether a call really answered, and if not, why. Every dialect's calls pass through here, since a 200 is no proof. */
export function endingOf(span: SpanView, call: CallFacts): Ending {
  const { outcome, usage } = call;
  if (outcome === 'answered') return endingWithoutError(span, call);
  // Only an answer that has begun has tokens to count.
  const brokeOff = call.brokeOff || (usage?.output ?? 0) > 0;
  if (call.reason || outcome === 'aborted') return { outcome, reason: call.reason, brokeOff };
  const reason = reasonOf(span);
  // The request was accepted, so what broke the answer was not the caller's doing.
  return { outcome, reason: reason === 'unknown' && brokeOff ? 'server_error' : reason, brokeOff };
}

/** Whether the span holds anything that only an answer could have given it. */
export function hasResponse({ finishReason, usage, responseModel }: CallFacts): boolean {
  return finishReason !== undefined || (usage ? usage.output > 0 : responseModel !== undefined);
}

/** A finished text with no output counted. Some libraries leave a zero out, and some never count the output at all. */
export function lacksOutput({ finishReason, usage }: CallFacts): boolean {
  return usage?.output === 0 && finishReason !== undefined && finishOf(finishReason) !== 'needsNoText';
}

function countsOnlyInput(span: SpanView): boolean {
  return firstAmount(span, OUTPUT_KEYS) === undefined && firstAmount(span, INPUT_KEYS) !== undefined;
}

/** How a failed span of an HTTP client ended. `undefined` for any other span. */
export function failedRequestOf(span: SpanView): Ending | undefined {
  if ((span.get('http.request.method') ?? span.get('http.method')) === undefined) return undefined;
  return endingOf(span, { outcome: outcomeOf(span) });
}

function endingWithoutError(span: SpanView, { finishReason, usage, work = 'text' }: CallFacts): Ending {
  if (typeof finishReason !== 'string') {
    // Some libraries count only the input, so with no finish reason it takes a zero that the span spells out.
    const isEmpty = usage?.output === 0 && work === 'text' && firstAmount(span, OUTPUT_KEYS) === 0;
    return isEmpty ? EMPTY : ANSWERED;
  }
  const finish = finishOf(finishReason);
  if (finish === 'stopped') return { outcome: 'aborted', reason: undefined, brokeOff: true };
  if (finish === 'refused') return REFUSED;
  if (finish === 'error') {
    const reason = reasonFrom(finishReason);
    return { outcome: 'failed', reason: reason === 'unknown' ? 'server_error' : reason, brokeOff: true };
  }
  if (finish === 'needsNoText' || work !== 'text') return ANSWERED;
  if (!usage) return finish === 'unexplained' ? CUT_SHORT : ANSWERED;
  return usage.output === 0 && !countsOnlyInput(span) ? EMPTY : ANSWERED;
}
