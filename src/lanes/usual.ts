import type { Call } from '../assemble/call.ts';
import { type KnownRoute, sameRoute } from '../routes/routes.ts';
import { type Lane, type LaneName, type SessionRecord, sameWork, type Usual } from './record.ts';

/** A usual route, with its lane. */
export interface Slot {
  readonly lane: Lane;
  readonly usual: Usual;
}

const TOOL_CALL = /tool|function/i;
const SMALL_MODEL =
  /(?<![a-z])(mini|nano|micro|tiny|lite|small|haiku|flash|instant|air)(?![a-z])|(?<![\d.x])\d(\.\d)?b\b/i;

/** The route that does a usual route's work now. */
export function currentOf({ standIn, primary }: Usual): KnownRoute {
  return standIn?.route ?? primary;
}

export function isPrimaryOf({ primary, former }: Usual, route: KnownRoute): boolean {
  return sameRoute(primary, route) || (former !== undefined && sameRoute(former, route));
}

export function isStandInOf({ standIn }: Usual, route: KnownRoute): boolean {
  return standIn !== undefined && sameRoute(standIn.route, route);
}

/** The usual route that `route` is, or else stands in for. A second agent's stand-in is found in the first one's lane. */
export function slotOf(session: SessionRecord, lane: Lane, name: LaneName, route: KnownRoute): Slot | undefined {
  const usual =
    lane.usual.find(({ primary }) => primary === route) ??
    lane.usual.find((one) => isPrimaryOf(one, route)) ??
    lane.usual.find((one) => isStandInOf(one, route));
  if (usual) return { lane, usual };
  for (const other of session.lanes) {
    const lent = other.usual.find((one) => one.standIn?.agent === name.agent && isStandInOf(one, route));
    if (lent && sameWork(other, name)) return { lane: other, usual: lent };
  }
  return undefined;
}

/** The usual route that most likely gives the user's answer. */
export function mainOf(candidates: readonly Usual[]): Usual | undefined {
  const regular = candidates.filter(({ everyTurn }) => everyTurn);
  return regular.findLast(({ primary }) => !isSmall(primary)) ?? regular.at(-1) ?? candidates[0];
}

/** Whether these calls are of the lane's first turn, which shows what is usual. */
export function isFirstTurn({ usual }: Lane, calls: readonly Call[]): boolean {
  const startMs = Math.min(...calls.map((call) => call.startMs));
  return usual.every(({ firstMs }) => firstMs !== undefined && firstMs >= startMs);
}

/** Routers, titles and guardrails mostly go to small models. This only ever settles what the calls leave in doubt. */
export function isSmall({ model, served }: KnownRoute): boolean {
  return SMALL_MODEL.test(served ?? model);
}

export function isSmallerThan(a: KnownRoute, b: KnownRoute): boolean {
  return isSmall(a) && !isSmall(b);
}

export function asksForTool({ finishReason }: Call): boolean {
  return finishReason !== undefined && finishReason !== 'stop' && TOOL_CALL.test(finishReason);
}

export function answeredOn({ outcome, routes }: Call, route: KnownRoute): boolean {
  return outcome === 'answered' && routes !== undefined && sameRoute(routes.answered, route);
}
