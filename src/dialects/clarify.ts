import { CLARIFY_KEYS, DELIVERY_SPAN, SEND_CAUSES, SEND_SPAN, SEND_STATUSES } from '../common/clarify-names.ts';
import type { Question, SendCause, SendStatus, SendVia } from '../model/clarify.ts';
import type { ClarifyDisposition, ClarifyOutcome, QuestionKind } from '../model/finding.ts';
import type { SpanView } from '../model/span.ts';
import { HERMES_TOOL_SPAN, HERMES_WAIT_SPAN } from './clarify-hermes.ts';

/** Names alone: a key would cost a look-up on every span of the host app. */
export const CLARIFY_SPAN_NAMES = [DELIVERY_SPAN, SEND_SPAN, HERMES_TOOL_SPAN, HERMES_WAIT_SPAN];

export function isClarifySend(span: SpanView): boolean {
  return span.name === SEND_SPAN;
}

/** What a span says of itself. A field is `undefined` where the attribute is missing or has a bad value. */
export interface Stated extends Partial<Omit<Question, 'questionKind' | 'sendError'>> {
  readonly kind?: QuestionKind;
  readonly ackWindowMs?: number;
  readonly via?: SendVia;
  readonly result?: SendStatus;
  readonly cause?: SendCause;
}

const DISPOSITIONS: readonly ClarifyDisposition[] = [...SEND_STATUSES, 'no_surface', 'unknown'];
const OUTCOMES: readonly ClarifyOutcome[] = ['answered', 'timed_out', 'undelivered', 'cancelled', 'unknown'];
const KINDS: readonly QuestionKind[] = ['question', 'approval'];
const VIAS: readonly SendVia[] = ['card', 'text'];
const BOOLEANS = [true, false];

export function readStated(span: SpanView): Stated {
  const oneOf = <T>(allowed: readonly T[], key: string): T | undefined => {
    const value = span.get(key);
    return allowed.find((each) => each === value);
  };
  const window = span.get(CLARIFY_KEYS.ackWindowMs);
  return {
    kind: oneOf(KINDS, CLARIFY_KEYS.kind),
    disposition: oneOf(DISPOSITIONS, CLARIFY_KEYS.disposition),
    outcome: oneOf(OUTCOMES, CLARIFY_KEYS.outcome),
    fallback: oneOf(BOOLEANS, CLARIFY_KEYS.fallback),
    lateFailure: oneOf(BOOLEANS, CLARIFY_KEYS.lateFailure),
    ackWindowMs: typeof window === 'number' && window >= 0 ? window : undefined,
    via: oneOf(VIAS, CLARIFY_KEYS.via),
    result: oneOf(SEND_STATUSES, CLARIFY_KEYS.result),
    cause: oneOf(SEND_CAUSES, CLARIFY_KEYS.cause),
  };
}
