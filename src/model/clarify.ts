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

/** What became of one question. */
export type Question = Pick<ClarifyFinding, 'disposition' | 'outcome' | 'fallback' | 'lateFailure'>;

/** What one clarify span comes to. */
export interface ClarifyVerdict {
  /** Set for a question, and absent for one of its sends. */
  readonly question?: Question;
  /** What the span lacks, or has a bad value for. Absent when it says it all. */
  readonly annotation?: Annotation;
}
