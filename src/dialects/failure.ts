import type { CallFacts } from '../model/dialect.ts';
import type { FailureReason } from '../model/finding.ts';
import type { SpanView } from '../model/span.ts';
import { firstAmount, text } from './attributes.ts';
import { isAbort, reasonFrom } from './reasons.ts';

const STATUS_KEYS = [
  'http.response.status_code',
  'http.status_code',
  'gen_ai.response.status_code',
  'ai_retry.attempt.error.status',
  'litellm.provider.error.code',
  'error.code',
];
/** Of a longer message, this much is read from each end: a Python traceback puts the error last. */
const MAX_END = 8_000;

/** What the span's error says. A call that has none may yet prove not to have answered: see `endingOf`. */
export function outcomeOf(span: SpanView): CallFacts['outcome'] {
  const hasError = span.status === 'error' || (span.status === 'unset' && text(span, 'error.type') !== undefined);
  if (!hasError) return 'answered';
  return isAbort(errorWords(span), firstAmount(span, STATUS_KEYS)) ? 'aborted' : 'failed';
}

export function reasonOf(span: SpanView): FailureReason {
  return reasonFrom(errorWords(span), firstAmount(span, STATUS_KEYS));
}

/** For a library that tells of a failure in attributes of its own. */
export function failureFrom(message: string | undefined, status?: number): Pick<CallFacts, 'outcome' | 'reason'> {
  const words = withoutStack(message ?? '');
  return isAbort(words, status) ? { outcome: 'aborted' } : { outcome: 'failed', reason: reasonFrom(words, status) };
}

/** The error's types and messages, one a line. Read here and never kept: a message may quote the prompt. */
function errorWords(span: SpanView): string {
  const exception = span.exception();
  const parts = [
    text(span, 'error.type'),
    exception?.type,
    span.statusMessage,
    exception?.message,
    text(span, 'error.message'),
  ];
  return [...new Set(parts)].map((part) => (part ? withoutStack(part) : '')).join('');
}

/** Some libraries put a stack trace in the message. Its file and function names would match anything. */
function withoutStack(message: string): string {
  const cut = message.length > 2 * MAX_END ? `${message.slice(0, MAX_END)}\n${message.slice(-MAX_END)}` : message;
  if (!cut.includes('\n')) return `${cut}\n`;
  let inFrame = false;
  const lines = cut.split('\n').filter((line) => {
    // A Python frame goes on with its source, indented further.
    inFrame = /^\s+(?:at |File ")/.test(line) || (inFrame && line.startsWith('    '));
    return !inFrame;
  });
  return `${lines.join('\n')}\n`;
}
