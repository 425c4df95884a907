import type { Call } from '../assemble/call.ts';
import { betterKnown, sameRoute } from '../routes/routes.ts';
import { noteAnswer } from './changes.ts';
import type { Verdict } from './judge-call.ts';
import { beganBefore, orderOf } from './order.ts';
import { findLane, isTroubled, type Lane, type Usual } from './record.ts';
import type { StoredSession } from './stored.ts';
import { asksForTool } from './usual.ts';

// Nearly every call is steady: one more answer from a usual route, with nothing else going on. These short cuts do what
// the full rules would do for such a call, and for a turn of them.

const ON_THE_PRIMARY: Verdict = { why: 'it is on the primary', changes: [], needsTurnEnd: false };
const ON_ONE_OF_SEVERAL: Verdict = { why: 'it is on a usual route', changes: [], needsTurnEnd: true };

/** Notes a steady call. For any other it does nothing, and returns `undefined`. */
export function judgeSteady(stored: StoredSession, call: Call, nowMs: number): Verdict | undefined {
  if (isSteadyFlat(stored, call)) {
    noteFlat(stored, call, nowMs);
    return ON_THE_PRIMARY;
  }
  const lane = calmLane(stored, call);
  const usual = lane && steadyUsual(lane, call);
  if (!lane || !usual) return undefined;
  noteAnswer(usual, call, orderOf(call, nowMs));
  return lane.usual.length > 1 ? ON_ONE_OF_SEVERAL : ON_THE_PRIMARY;
}

/** Whether the turn's calls were all steady, and each of their lanes had all the routes that it expects. */
export function isSteadyTurn(stored: Readonly<StoredSession>, calls: readonly Call[]): boolean {
  return calls.every((call) => {
    const lane = calmLane(stored, call);
    const isThere = ({ primary, everyTurn }: Usual): boolean =>
      !everyTurn || calls.some((other) => other.routes?.answered === primary && other.agent === call.agent);
    return lane && steadyUsual(lane, call) && lane.usual.every(isThere);
  });
}

export function isSteadyFlat(stored: Readonly<StoredSession>, call: Call): boolean {
  const { primary, standIn, traceId, service, environment, agent, work, platform } = stored;
  if (!primary || standIn || traceId === undefined || !isPlainAnswer(call)) return false;
  if (service !== call.service || environment !== call.environment || agent !== call.agent || work !== call.work)
    return false;
  return platform === (call.platform ?? platform) && !!call.routes && sameRoute(primary, call.routes.answered);
}

function noteFlat(stored: StoredSession, call: Call, nowMs: number): void {
  const order = orderOf(call, nowMs);
  if (stored.primary && call.routes) stored.primary = betterKnown(stored.primary, call.routes.answered);
  stored.finishes ||= call.finishReason !== undefined && !asksForTool(call);
  if (beganBefore(order, stored.startMs)) return;
  stored.traceId = call.traceId;
  stored.spanId = call.spanId;
  stored.sampled = call.sampled;
  stored.startMs = order.startMs;
  stored.tookMs = Math.round(order.endMs - order.startMs);
}

function isPlainAnswer({ outcome, after, primary, routes }: Call): boolean {
  return outcome === 'answered' && !after && !primary && routes?.asked === routes?.answered;
}

function calmLane({ whole }: Readonly<StoredSession>, call: Call): Lane | undefined {
  const lane = whole && !whole.chains && isPlainAnswer(call) ? findLane(whole, call) : undefined;
  return lane && lane.environment !== null && lane.platform === (call.platform ?? lane.platform) ? lane : undefined;
}

function steadyUsual({ usual }: Lane, { routes }: Call): Usual | undefined {
  for (const one of usual)
    if (one.primary === routes?.answered) return one.answer && !isTroubled(one) ? one : undefined;
  return undefined;
}
