import type { Call } from '../assemble/call.ts';
import { ownCopy } from '../common/span-text.ts';
import { type KnownRoute, sameRoute } from '../routes/routes.ts';
import type { Lane, LaneName, SessionRecord, Usual } from './record.ts';

/** A usual route, with its lane. */
export interface Slot {
  readonly lane: Lane;
  readonly usual: Usual;
}

/** Beyond these, the one longest without an answer is forgotten. */
const MAX_LANES = 64;
const MAX_USUAL = 8;
const TOOL_CALL = /tool|function/i;

export const NONE: readonly never[] = [];

export function createSession(): SessionRecord {
  return { lanes: NONE, chains: NONE };
}

/** The two lanes differ in their agent at most. A new version has lanes of its own, since its models are its operator's choice. */
export function sameWork(kept: LaneName, { service, work, environment, version }: LaneName): boolean {
  if (kept.service !== service || kept.work !== work) return false;
  return (kept.environment ?? environment) === environment && (kept.version ?? version) === version;
}

export function sameLane(kept: LaneName, name: LaneName): boolean {
  return kept.agent === name.agent && sameWork(kept, name);
}

export function findLane({ lanes }: Readonly<SessionRecord>, name: LaneName): Lane | undefined {
  for (const lane of lanes) if (sameLane(lane, name)) return lane;
  return undefined;
}

export function laneOf(session: SessionRecord, name: LaneName): Lane {
  let lane = findLane(session, name);
  if (!lane) {
    const { service, environment, version, agent, work } = nameOf(name);
    lane = {
      service,
      environment,
      version,
      agent,
      work,
      platform: undefined,
      named: undefined,
      answeredMs: 0,
      usual: NONE,
    };
    session.lanes = roomIn(session.lanes, MAX_LANES, ({ answeredMs }) => answeredMs).concat(lane);
  }
  lane.environment ??= name.environment;
  lane.version ??= name.version;
  return lane;
}

/** The first three come from a resource, which all its spans share. The others may be cut from a prompt. */
export function nameOf({ service, environment, version, agent, work }: LaneName): LaneName {
  return { service, environment, version, agent: ownCopy(agent), work: work === 'text' ? 'text' : ownCopy(work) };
}

export function addUsual(lane: Lane, primary: KnownRoute, firstMs: number | undefined, everyTurn: boolean): Usual {
  const usual: Usual = {
    primary,
    firstMs,
    everyTurn,
    busyFromMs: 0,
    busyUntilMs: 0,
    answer: undefined,
    outputTokens: 0,
    finishes: false,
    standIn: undefined,
    exhausted: undefined,
    recoveredMs: undefined,
  };
  const keepUntil = (one: Usual): number => (one.everyTurn || isTroubled(one) ? Number.MAX_VALUE : one.busyUntilMs);
  lane.usual = roomIn(lane.usual, MAX_USUAL, keepUntil).concat(usual);
  return usual;
}

/** `items`, without the one of the lowest rank if they have reached `limit`. */
function roomIn<T>(items: readonly T[], limit: number, rank: (item: T) => number): readonly T[] {
  if (items.length < limit) return items;
  const lowest = items.reduce((low, item) => (rank(item) < rank(low) ? item : low));
  return items.filter((item) => item !== lowest);
}

export function isTroubled({ standIn, exhausted }: Usual): boolean {
  return standIn !== undefined || exhausted !== undefined;
}

/** The route that does a usual route's work now. */
export function currentOf({ standIn, primary }: Usual): KnownRoute {
  return standIn?.route ?? primary;
}

export function isStandInOf({ standIn }: Usual, route: KnownRoute): boolean {
  return standIn !== undefined && sameRoute(standIn.route, route);
}

export function isRouteOf(usual: Usual, route: KnownRoute): boolean {
  return sameRoute(usual.primary, route) || isStandInOf(usual, route);
}

/** The usual route that `route` is, or else stands in for. A second agent's stand-in is found in the first one's lane. */
export function slotOf(session: SessionRecord, lane: Lane, route: KnownRoute): Slot | undefined {
  for (const usual of lane.usual) if (sameRoute(usual.primary, route)) return { lane, usual };
  for (const other of [lane, ...session.lanes]) {
    const usual = other.usual.find(
      (one) => (other === lane || one.standIn?.agent === lane.agent) && isStandInOf(one, route),
    );
    if (usual && sameWork(other, lane)) return { lane: other, usual };
  }
  return undefined;
}

/** The usual route that most likely gives the user's answer. Routers come before it, and titles are not in every turn. */
export function mainOf(candidates: readonly Usual[]): Usual | undefined {
  return candidates.findLast(({ everyTurn }) => everyTurn) ?? candidates[0];
}

/** Whether these calls are of the lane's first turn, which shows what is usual. */
export function isFirstTurn({ usual }: Lane, calls: readonly Call[]): boolean {
  const startMs = Math.min(...calls.map((call) => call.startMs));
  return usual.every(({ firstMs }) => firstMs !== undefined && firstMs >= startMs);
}

export function hasRecurred({ busyFromMs, firstMs = 0 }: Usual): boolean {
  return busyFromMs > firstMs;
}

/** Routers, titles and guardrails give short answers. This only settles what a route's one answer so far leaves in doubt. */
export function saysFarLess(usual: Usual, other: Usual): boolean {
  return 2 * usual.outputTokens < other.outputTokens;
}

export function asksForTool({ finishReason }: Call): boolean {
  return finishReason !== undefined && finishReason !== 'stop' && TOOL_CALL.test(finishReason);
}

export function answeredOn({ outcome, routes }: Call, route: KnownRoute): boolean {
  return outcome === 'answered' && routes !== undefined && sameRoute(routes.answered, route);
}
