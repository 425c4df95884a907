import { SLACK_MS } from '../common/clock-slack.ts';
import { byEnd } from './times.ts';
import type { CallSpan, Root, Trace } from './trace.ts';
import { areRivals } from './turns.ts';

/** The end of a root, as a step among the calls. */
interface RootEnd {
  readonly trace: Trace;
  readonly root: Root;
  startMs: number;
  endMs: number;
}

export type Step = CallSpan | RootEnd;

/** Puts the steps in the order that they happened, and marks the calls that ran side by side. */
export function arrange(steps: Step[]): void {
  // Even two take V8 long to sort, and they are mostly in order.
  if (!isInOrder(steps)) steps.sort(byEnd);
  if (steps.length > 2) noteRivals(steps);
}

/** A root's end comes after its calls, even where rounding says otherwise. */
export function rootEnd(trace: Trace, root: Root, calls: readonly CallSpan[]): RootEnd {
  const end = { trace, root, startMs: root.startMs, endMs: root.endMs };
  for (const { startMs, endMs, place } of calls) {
    if (startMs > root.endMs + SLACK_MS || (place.top && !root.node.parent && place.top !== root.node)) continue;
    end.startMs = Math.max(end.startMs, startMs);
    end.endMs = Math.max(end.endMs, endMs);
  }
  return end;
}

/** Calls with no span of the app's around them show that they ran side by side only by their times. */
function noteRivals(steps: readonly Step[]): void {
  let earliest: Map<string, CallSpan> | undefined;
  for (const step of steps.toReversed()) {
    if (!('call' in step) || !step.place.parentless || step.place.session === undefined) continue;
    earliest ??= new Map();
    const later = earliest.get(step.place.session);
    step.hasRival = !!later && areRivals(step, later.startMs, later.call);
    if (!later || step.startMs < later.startMs) earliest.set(step.place.session, step);
  }
}

function isInOrder(steps: readonly Step[]): boolean {
  for (let index = 1; index < steps.length; index++)
    if (byEnd(steps[index - 1] as Step, steps[index] as Step) > 0) return false;
  return true;
}
