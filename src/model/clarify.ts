import type { ClarifyFinding } from './finding.ts';
import type { Annotation } from './span.ts';

/**
 * What became of one send.
 *
 * - `sent`: the platform took the message.
 * - `failed`: it certainly did not arrive, and another form might.
 * - `declined`: the destination refused it, so no other form may be tried.
 * - `ambiguous`: it may have arrived.
 */
export type SendStatus = 'sent' | 'failed' | 'declined' | 'ambiguous';

export type SendVia = 'card' | 'text';

/** Why a send failed. The names are those that Hermes gives. */
export type SendCause = 'forbidden' | 'not_found' | 'too_long' | 'bad_format' | 'rate_limited' | 'transient';

/** What became of one question. */
export type Question = Pick<
  ClarifyFinding,
  'disposition' | 'outcome' | 'fallback' | 'lateFailure' | 'questionKind' | 'sendError'
>;

/** What one clarify span comes to. */
export interface ClarifyVerdict {
  /** Set for a question, and absent for one of its sends. */
  readonly question?: Question;
  /** The question's news went out before, as its rescue or with an earlier copy of this span. */
  readonly told?: true;
  /** Set for the send that completes a rescue: its question as it stands, with the wait still going on. */
  readonly rescue?: Question & { readonly spanId: string };
  /** What the span lacks, or has a bad value for. Absent when it says it all. */
  readonly annotation?: Annotation;
}
