import type { SendStatus } from '../model/clarify.ts';
import type { ClarifyDisposition } from '../model/finding.ts';

export const DELIVERY_SPAN = 'clarify.delivery';
export const SEND_SPAN = 'clarify.send';

export const CLARIFY_KEYS = {
  disposition: 'clarify.disposition',
  outcome: 'clarify.outcome',
  fallback: 'clarify.fallback',
  lateFailure: 'clarify.late_failure',
  ackWindowMs: 'clarify.ack_window_ms',
  via: 'clarify.send.via',
  result: 'clarify.send.result',
} as const;

export const DEFAULT_ACK_WINDOW_MS = 15_000;

export const SEND_STATUSES: readonly SendStatus[] = ['sent', 'failed', 'declined', 'ambiguous'];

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
