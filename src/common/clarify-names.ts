import type { SendCause, SendStatus } from '../model/clarify.ts';
import type { ClarifyDisposition } from '../model/finding.ts';

export const DELIVERY_SPAN = 'clarify.delivery';
export const SEND_SPAN = 'clarify.send';

export const CLARIFY_KEYS = {
  kind: 'clarify.kind',
  disposition: 'clarify.disposition',
  outcome: 'clarify.outcome',
  fallback: 'clarify.fallback',
  lateFailure: 'clarify.late_failure',
  ackWindowMs: 'clarify.ack_window_ms',
  via: 'clarify.send.via',
  result: 'clarify.send.result',
  cause: 'clarify.send.cause',
} as const;

export const DEFAULT_ACK_WINDOW_MS = 15_000;

export const SEND_STATUSES: readonly SendStatus[] = ['sent', 'failed', 'declined', 'ambiguous'];

/** Each cause as an alert words it. A platform's own message is never passed on: it may quote the question. */
export const SEND_ERRORS: Readonly<Record<SendCause, string>> = {
  forbidden: 'the bot is blocked, or may not post there',
  not_found: 'the chat or thread is gone',
  too_long: 'the message is too long',
  bad_format: 'the message’s format was refused',
  rate_limited: 'the bot is rate limited',
  transient: 'the platform could not be reached',
};

export const SEND_CAUSES = Object.keys(SEND_ERRORS) as SendCause[];

/** What an agent is told in place of an answer. Hermes's consumers match on these, so they are fixed to the letter. */
export const UNDELIVERED_NOTICES = {
  failed: '[clarify prompt could not be delivered]',
  declined: '[clarify prompt could not be delivered: destination refused]',
  no_surface: '[clarify prompt could not be delivered: no chat surface]',
} as const;
export const CANCELLED_NOTICE = '[clarify prompt was cancelled]';

/** The user certainly did not get the question. */
export function isUndelivered(disposition: ClarifyDisposition): disposition is keyof typeof UNDELIVERED_NOTICES {
  return Object.hasOwn(UNDELIVERED_NOTICES, disposition);
}
