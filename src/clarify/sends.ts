import type { Question, SendCause, SendStatus, SendVia } from '../model/clarify.ts';

/** One attempt to deliver a question, as it stood when the wait ended. One still pending is `ambiguous`. */
export interface Send {
  readonly via: SendVia;
  readonly status: SendStatus;
  /** It settled after the ack window. */
  readonly late: boolean;
  readonly cause?: SendCause | undefined;
}

export type Delivery = Required<Pick<Question, 'disposition' | 'fallback' | 'lateFailure'>>;

/** The send that got furthest speaks for the question. */
const FURTHEST_FIRST: readonly SendStatus[] = ['sent', 'ambiguous', 'declined', 'failed'];

export function isFailure(status: SendStatus): boolean {
  return status === 'failed' || status === 'declined';
}

/** What all the sends of one question come to, in whatever order they are listed. */
export function summarizeSends(sends: readonly Send[], answered: boolean): Delivery {
  const cards = sends.filter(({ via }) => via === 'card');
  const furthest = FURTHEST_FIRST.find((status) => sends.some((send) => send.status === status));
  return {
    // An answer proves that the question arrived, whatever the platform said.
    disposition: answered ? 'sent' : (furthest ?? 'no_surface'),
    fallback: cards.length > 0 && cards.length < sends.length && cards.every(({ status }) => isFailure(status)),
    lateFailure: sends.some(({ status, late }) => late && isFailure(status)),
  };
}

/** The status message of a send that is an error. */
export function sendStatusMessage(status: SendStatus): string | undefined {
  return isFailure(status) ? `send ${status}` : undefined;
}

/** The status message of a question that is an error. A user's silence is not one. */
export function deliveryStatusMessage({ outcome, disposition }: Question): string | undefined {
  return outcome === 'undelivered' ? `question undelivered: ${disposition}` : undefined;
}
