import { CANCELLED_NOTICE, isUndelivered, UNDELIVERED_NOTICES } from '../common/clarify-names.ts';
import type { ClarifyDisposition, ClarifyOutcome } from '../model/finding.ts';

/** How a question ended. */
export interface ClarifyResult {
  /** The only sign of a reply, since a real answer may look like a notice. */
  readonly answered: boolean;
  /** The user's answer, or else a notice in brackets that tells the model why there is none. */
  readonly response: string;
  readonly outcome: Exclude<ClarifyOutcome, 'unknown'>;
  /** `unknown` only when the question was cancelled before any send. */
  readonly disposition: ClarifyDisposition;
  /** What `waitForReply` threw, if that is what ended the wait. */
  readonly error?: unknown;
}

/** Why a wait ends. `unanswered` becomes `undelivered` or `timed_out`, by what the sends came to. */
export type Ending =
  | { readonly type: 'answered'; readonly reply: string }
  | { readonly type: 'cancelled'; readonly error?: unknown }
  | { readonly type: 'unanswered' };

export function resultOf(ending: Ending, disposition: ClarifyDisposition, timeoutMs: number): ClarifyResult {
  switch (ending.type) {
    case 'answered':
      return { answered: true, response: ending.reply, outcome: 'answered', disposition };
    case 'cancelled':
      return {
        answered: false,
        response: CANCELLED_NOTICE,
        outcome: 'cancelled',
        // No send was tried, which here does not mean that there was nowhere to send.
        disposition: disposition === 'no_surface' ? 'unknown' : disposition,
        ...('error' in ending && { error: ending.error }),
      };
    case 'unanswered': {
      if (isUndelivered(disposition)) {
        return { answered: false, response: UNDELIVERED_NOTICES[disposition], outcome: 'undelivered', disposition };
      }
      const response = `[user did not respond within ${Math.floor(timeoutMs / 60_000)}m]`;
      return { answered: false, response, outcome: 'timed_out', disposition };
    }
  }
}
