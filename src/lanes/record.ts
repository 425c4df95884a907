import type { Call } from '../assemble/call.ts';
import type { FailureReason, FallbackKind } from '../model/finding.ts';
import type { KnownRoute } from '../routes/routes.ts';

/** All that is remembered of one session id. It is a part of the stored format: see `StoredSession`. */
export interface SessionRecord {
  lanes: Lane[];
  chains: Chain[] | undefined;
}

/** What tells apart the lanes of one session. */
export interface LaneName {
  readonly service: string;
  /** `null` in a record from Redis format 1, which knew no environments. Such a lane takes that of its next call. */
  readonly environment?: string | undefined | null;
  readonly agent: string | undefined;
  readonly work: string;
}

/** The calls of one service, environment, session, agent and type of work. */
export interface Lane extends LaneName {
  environment: LaneName['environment'];
  platform: string | undefined;
  /** The `fallback.primary` of its latest call that had one. */
  chosen: string | undefined;
  usual: Usual[];
}

/** One route that a lane uses when all is well, and what stands in for it now. */
export interface Usual {
  primary: KnownRoute;
  /** The primary before the app moved to this one by itself. Its answer is a recovery too. */
  former: KnownRoute | undefined;
  /** The start of its first call. Absent for a primary that the user named, until it is asked. */
  firstMs: number | undefined;
  /** Each turn so far has used it, so its absence means something. */
  everyTurn: boolean;
  /** The primary's latest answer. */
  answer: AnswerNote | undefined;
  /** The primary has been seen to end an answer without asking for a tool. */
  finishes: boolean;
  standIn: StandIn | undefined;
  /** The route that failed last in a turn reported as exhausted, until something answers. */
  exhausted: { readonly route: KnownRoute; readonly atMs: number } | undefined;
  /** When the primary last recovered. */
  recoveredMs: number | undefined;
}

/** The times in these records are for ordering calls, and come from `orderOf`. */
export interface AnswerNote {
  traceId: string;
  spanId: string;
  sampled: boolean;
  startMs: number;
  endMs: number;
}

export interface StandIn {
  route: KnownRoute;
  /** The agent that asks it, which is not the lane's after a fallback to a second agent. */
  readonly agent: string | undefined;
  /** The finding that put it there. */
  readonly kind: FallbackKind;
  readonly from: KnownRoute;
  readonly reason: FailureReason | undefined;
  readonly sinceMs: number;
  /** Its latest answer, after a switch. The user may have picked it, and then its failure makes it the primary. */
  answer?: AnswerNote;
}

/** What a finding tells of the call that caused it. */
export type CallNote = Pick<Call, 'traceId' | 'spanId' | 'sampled' | 'endMs'> &
  Partial<Pick<Call, 'finishReason' | 'duplicates'>>;

/** A failed call, and the failures of the routes that were then asked in its place. */
export interface Chain {
  /** The lane of the first failure. */
  readonly lane: LaneName;
  /** The routes that failed, each once, with the latest last. Empty while no span has named one. */
  routes: KnownRoute[];
  first: KnownRoute | undefined;
  /** Why `first` failed. */
  reason: FailureReason;
  /** When `first` was last asked. */
  askedMs: number;
  /** A call that starts from this time on may be a retry. */
  retryFromMs: number;
  /** A call that starts from this time on is not: the app had gone on by then. */
  closedMs: number | undefined;
  /** The latest failure. `lone` says that its turn had tried no other route. */
  last: CallNote & {
    readonly turnId: string;
    readonly agent: string | undefined;
    readonly reason: FailureReason;
    readonly lone: boolean;
  };
  /** `aborted`: the caller gave the latest call up. `answered`: a retry has answered. */
  state: 'failed' | 'aborted' | 'answered';
  /** The turn of the latest failure has ended with no answer, so a call of another turn may be its retry. */
  turnOver: boolean;
  /** When a stand-in first failed too. Cleared when the chain has been reported as exhausted. */
  exhaustingMs: number | undefined;
  /** The first failure was of a side call, after the turn had its answer. */
  readonly side: boolean;
  /** Its calls have no session and no span of the app's around them, so it holds many requests' at once. */
  readonly shared: boolean;
}

/** Beyond these, the one longest without an answer is forgotten. */
const MAX_LANES = 64;
const MAX_USUAL = 8;

export function createSession(): SessionRecord {
  return { lanes: [], chains: undefined };
}

export function sameLane(a: LaneName, b: LaneName): boolean {
  return a.agent === b.agent && sameWork(a, b);
}

/** The two lanes differ in their agent at most. */
export function sameWork(a: LaneName, b: LaneName): boolean {
  return (
    a.service === b.service &&
    a.work === b.work &&
    (a.environment === b.environment || a.environment === null || b.environment === null)
  );
}

export function findLane({ lanes }: SessionRecord, name: LaneName): Lane | undefined {
  for (const lane of lanes) if (lane.agent === name.agent && sameWork(lane, name)) return lane;
  return undefined;
}

export function laneOf(session: SessionRecord, name: LaneName): Lane {
  let lane = findLane(session, name);
  if (!lane) {
    const { service, environment, agent, work } = nameOf(name);
    lane = { service, environment, agent, work, platform: undefined, chosen: undefined, usual: [] };
    session.lanes = roomIn(session.lanes, MAX_LANES, lastAnswerMs).concat(lane);
  }
  if (lane.environment === null) lane.environment = name.environment;
  return lane;
}

/** A string that was cut from a request's body keeps the whole body alive, so a record stores a copy. */
export function ownCopy(text: string | undefined): string | undefined {
  return text && Buffer.from(text).toString();
}

export function nameOf({ service, environment, agent, work }: LaneName): LaneName {
  return { service, environment, agent: ownCopy(agent), work };
}

export function addUsual(lane: Lane, primary: KnownRoute, firstMs: number | undefined, everyTurn: boolean): Usual {
  const usual: Usual = {
    primary,
    former: undefined,
    firstMs,
    everyTurn,
    answer: undefined,
    finishes: false,
    standIn: undefined,
    exhausted: undefined,
    recoveredMs: undefined,
  };
  const keepUntil = (one: Usual): number =>
    one.everyTurn || isTroubled(one) ? Number.MAX_VALUE : (one.answer?.endMs ?? 0);
  lane.usual = roomIn(lane.usual, MAX_USUAL, keepUntil).concat(usual);
  return usual;
}

export function isTroubled({ standIn, exhausted }: Usual): boolean {
  return standIn !== undefined || exhausted !== undefined;
}

export function lastAnswerMs({ usual }: Lane): number {
  return Math.max(0, ...usual.map(({ answer, standIn }) => Math.max(answer?.endMs ?? 0, standIn?.sinceMs ?? 0)));
}

/** `items`, without the one of the lowest rank if they have reached `limit`. */
function roomIn<T>(items: T[], limit: number, rank: (item: T) => number): T[] {
  if (items.length < limit) return items;
  const lowest = items.reduce((low, item) => (rank(item) < rank(low) ? item : low));
  return items.filter((item) => item !== lowest);
}
