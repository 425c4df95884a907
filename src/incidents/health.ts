import type { FailureReason } from '../model/finding.ts';
import type { Counts, LastingReason, Mark, RouteRecord } from '../model/stored.ts';
import { sumOf, totalOf } from './counts.ts';
import { WINDOW_MS } from './timings.ts';

export const LASTING: readonly LastingReason[] = ['auth', 'billing', 'not_found'];
/** Fewer bad requests than this may be chance, whatever their share. */
const ENOUGH = 5;
export const IN_A_ROW = 3;

export interface Health {
  readonly window: Counts;
  /** The latest requests were all unanswered. */
  readonly isStalled: boolean;
  /** A level brings those below it along, so that easing from `down` raises nothing. */
  readonly marks: readonly Mark[];
}

export function isLasting(reason: FailureReason | undefined): reason is LastingReason {
  return LASTING.some((one) => one === reason);
}

/** What is wrong with a route at this moment, from the counts of all replicas. */
export function healthOf(record: Readonly<RouteRecord>, now: number): Health {
  const { servedAt, answeredAt, calledAt, exhaustedAt, incident } = record;
  const window = sumOf(record.window);
  const { stoodIn, moved, unanswered, late } = window;
  const total = totalOf(window);

  const inARow = record.unanswered.filter(({ at }) => at > servedAt);
  // By the spans' clock as far as they go, and by ours from there.
  const unservedMs = (inARow.at(-1)?.at ?? 0) - (inARow[0]?.at ?? 0) + (now - calledAt);
  const isStalled = exhaustedAt > servedAt || (inARow.length >= IN_A_ROW && unservedMs >= WINDOW_MS);
  const isDown = isStalled || (unanswered >= ENOUGH && 2 * unanswered >= total);

  // Sessions that keep to their fallback do not try the primary again, so its cause stands until it answers.
  const causesFrom = Math.min(record.window[0]?.at ?? now, answeredAt);
  const causes = incident?.ending ? {} : (incident?.causes ?? {});
  const marks: Mark[] = LASTING.filter((reason) => (causes[reason]?.at ?? -1) >= causesFrom);
  if (isDown) marks.push('down');
  if (isDown || (total > 0 && 2 * (stoodIn + moved) >= total)) marks.push('fallback');
  if (isDown || (unanswered + late >= ENOUGH && 10 * (unanswered + late) >= total)) marks.push('failing');
  return { window, isStalled, marks };
}
