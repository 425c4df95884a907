import type { Question } from '../model/clarify.ts';
import { isUndelivered } from './clarify-names.ts';

/** `rescued` is a question whose card failed, and that was then sent as text. */
export type QuestionTopic = 'undelivered' | 'rescued';

/** Why a question is worth an alert. `undefined` for one that reached its user the usual way. */
export function questionTopic({ outcome, disposition, fallback }: Question): QuestionTopic | undefined {
  // An agent may wait for the answer to a question that never arrived, and call that a time-out.
  if (outcome === 'undelivered' || (outcome !== 'answered' && isUndelivered(disposition))) return 'undelivered';
  return fallback && disposition === 'sent' ? 'rescued' : undefined;
}
