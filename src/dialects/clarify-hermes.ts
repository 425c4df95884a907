import { CANCELLED_NOTICE, UNDELIVERED_NOTICES } from '../common/clarify-names.ts';
import { isRecord, parseJson } from '../common/text.ts';
import type { Question } from '../model/clarify.ts';
import type { SpanView } from '../model/span.ts';

export const HERMES_TOOL_SPAN = 'tool.clarify';
/** From hermes-otel 1.x: the wait for the answer, which lies within the tool's time. */
export const HERMES_WAIT_SPAN = 'human_input.clarify';

const RESULT_KEYS = ['gen_ai.tool.call.result', 'output.value'];

const UNKNOWN: Question = { disposition: 'unknown', outcome: 'unknown' };
const ANSWERED: Question = { disposition: 'sent', outcome: 'answered' };
// Hermes waits out an ambiguous send just as it does a good one, so silence does not prove delivery.
const TIMED_OUT: Question = { disposition: 'unknown', outcome: 'timed_out' };
const CANCELLED: Question = { disposition: 'unknown', outcome: 'cancelled' };
const FAILED: Question = { disposition: 'failed', outcome: 'undelivered' };
const DECLINED: Question = { disposition: 'declined', outcome: 'undelivered' };
const NO_SURFACE: Question = { disposition: 'no_surface', outcome: 'undelivered' };

/** How each non-answer starts. The first match counts. */
const NOTICES: readonly (readonly [start: string, meaning: Question])[] = [
  [UNDELIVERED_NOTICES.declined, DECLINED],
  [UNDELIVERED_NOTICES.no_surface, NO_SURFACE],
  ['[clarify prompt could not be delivered', FAILED],
  ['[oneshot mode:', NO_SURFACE],
  ['[single-query mode:', NO_SURFACE],
  ['[user did not respond', TIMED_OUT],
  ['The user did not provide a response', TIMED_OUT],
  ['The user cancelled. Use your best judgement', CANCELLED],
  [CANCELLED_NOTICE, CANCELLED],
  // The tool's own errors. Its others are about bad arguments, where nothing was asked.
  ['Clarify tool is not available', NO_SURFACE],
  ['Failed to get user input', FAILED],
];

const OUTCOMES = new Map<unknown, Question>([
  ['submitted', ANSWERED],
  ['answered', ANSWERED],
  ['cancelled', CANCELLED],
  ['timed_out', TIMED_OUT],
  ['undelivered', FAILED],
]);

/** Our own Hermes plugin marks the hermes-otel spans whose call or question it reports itself. */
export function isSuperseded(span: SpanView): boolean {
  return span.get('fallback.superseded') === true;
}

/** `undefined` where the wait's span does not say how it ended. */
export function readHermesWait(span: SpanView): Question | undefined {
  return OUTCOMES.get(span.get('hermes.human_input.outcome'));
}

/**
 * Reads the result of Hermes's `clarify` tool, which has had three shapes: `{ user_response }`,
 * `{ responses, timed_out }` and `{ responses, outcome, notice }`. A clipped or missing result is `unknown`.
 */
export function readHermesClarify(span: SpanView): Question {
  const result = RESULT_KEYS.map((key) => parseJson(span.get(key))).find(isRecord);
  const error = readNotice(result?.error ?? span.statusMessage);
  if (error || !result) return error ?? UNKNOWN;

  const notice = readNotice(result.notice);
  const stated = OUTCOMES.get(result.outcome);
  if (stated) return stated === FAILED && notice?.outcome === 'undelivered' ? notice : stated;

  const responses = Array.isArray(result.responses) ? result.responses.filter(isRecord) : [result];
  const parts = [notice, result.timed_out === true ? TIMED_OUT : undefined, ...responses.map(readResponse)];
  // One call may ask several questions. The worst fate stands for them all.
  for (const outcome of ['undelivered', 'timed_out', 'cancelled', 'answered']) {
    const part = parts.find((each) => each?.outcome === outcome);
    if (part) return part;
  }
  return UNKNOWN;
}

function readResponse({ status, user_response: response }: Record<string, unknown>): Question | undefined {
  if (status === 'answered') return ANSWERED;
  // A multi-select question turns whatever came back into a list, even a notice.
  const text: unknown = Array.isArray(response) ? response[0] : response;
  const hasAnswer = status === undefined && typeof text === 'string' && text.trim() !== '';
  return readNotice(text) ?? (hasAnswer ? ANSWERED : undefined);
}

function readNotice(text: unknown): Question | undefined {
  return typeof text === 'string' ? NOTICES.find(([start]) => text.startsWith(start))?.[1] : undefined;
}
