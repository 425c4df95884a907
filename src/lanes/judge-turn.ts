import type { Call, TurnEnd } from '../assemble/call.ts';
import { SLACK_MS } from '../common/clock-slack.ts';
import type { LaneSettings } from '../model/settings.ts';
import { type KnownRoute, sameRoute } from '../routes/routes.ts';
import { dropChain, findEarlyRetry, inTurnOf, isNearRecovery, runOut } from './chains.ts';
import { noteAnswer, replace } from './changes.ts';
import { isExpected } from './declared.ts';
import type { Change, Judging } from './judging.ts';
import { beganBefore, type Order, orderOf } from './order.ts';
import {
  addUsual,
  type Chain,
  findLane,
  isTroubled,
  type Lane,
  type SessionRecord,
  sameLane,
  type Usual,
} from './record.ts';
import {
  answeredOn,
  asksForTool,
  currentOf,
  isFirstTurn,
  isPrimaryOf,
  isSmall,
  isSmallerThan,
  isStandInOf,
  mainOf,
  slotOf,
} from './usual.ts';

/** One lane's part in a turn. */
interface LaneTurn extends Judging {
  readonly lane: Lane;
  readonly calls: readonly Call[];
  readonly isFirst: boolean;
}

/** A route that answered in the turn, and that the lane has never used. */
interface Newcomer {
  readonly route: KnownRoute;
  readonly first: Call;
  last: Call;
}

/** Edits `session` for the end of a turn, whose `calls` are all that session's. */
export function judgeTurn(
  session: SessionRecord,
  { calls, cause }: TurnEnd,
  settings: LaneSettings,
  nowMs: number,
): Change[] {
  const judging: Judging = { session, settings, nowMs, changes: [] };
  endChains(judging, calls, cause);
  for (const [index, call] of calls.entries()) {
    const lane = calls.findIndex((other) => sameLane(other, call)) === index && findLane(session, call);
    if (!lane) continue;
    const own = calls.filter((other) => sameLane(other, call));
    if (isRoutine(lane, own)) continue;
    // The primary that the user named for the whole app was asked, by another agent. This one has a model of its own.
    lane.usual = lane.usual.filter(
      ({ firstMs, primary, standIn }) =>
        firstMs !== undefined ||
        standIn ||
        !calls.some((other) => other.routes && sameRoute(other.routes.asked, primary)),
    );
    judgeRoutes({
      session,
      settings,
      nowMs,
      changes: judging.changes,
      lane,
      calls: own,
      isFirst: isFirstTurn(lane, own),
    });
  }
  return judging.changes;
}

/** Nearly every turn with several models: the usual ones answered, and no other. It is cheap to see, and shows nothing. */
function isRoutine({ usual }: Lane, calls: readonly Call[]): boolean {
  const isOn = ({ outcome, routes }: Call, { primary }: Usual): boolean =>
    outcome === 'answered' && routes?.answered === primary;
  return (
    calls.every((call) => usual.some((one) => isOn(call, one))) &&
    usual.every((one) => !one.everyTurn || calls.some((call) => isOn(call, one)))
  );
}

function endChains(judging: Judging, calls: readonly Call[], cause: TurnEnd['cause']): void {
  const last = calls.at(-1);
  for (const chain of judging.session.chains ?? []) {
    if (!last || !inTurnOf(chain, last)) continue;
    if (!calls.some((call) => call.outcome === 'answered' && call.startMs >= chain.retryFromMs))
      findEarlyRetry(judging, chain);
    // With no span of the app's around it, the next route is asked in a trace of its own.
    const mayGoOn =
      cause === 'root' && last.parentless && last.outcome === 'failed' && chain.last.lone && !last.oneLoop;
    if (!mayGoOn) {
      supplyHiddenFailure(judging, chain, calls);
      runOut(judging, chain);
    }
    if (leavesUnanswered(chain, calls)) chain.turnOver = true;
    else dropChain(judging, chain);
  }
}

/** Whether the chain's turn ended for want of an answer, so that a call of another turn may be its retry. */
function leavesUnanswered({ state, side, closedMs, first }: Chain, calls: readonly Call[]): boolean {
  if (side || closedMs !== undefined) return false;
  // With no span of the app's around it, even the retry after a timeout is another trace.
  if (state === 'aborted') return calls.at(-1)?.parentless !== undefined;
  const isMainAnswer = (call: Call): boolean =>
    !!first && !!call.routes && call.outcome === 'answered' && isSmallerThan(first, call.routes.answered);
  return !calls.some((call) => isMainAnswer(call) && !asksForTool(call));
}

/**
 * A turn that asked only a route that the lane has never used, and got no answer, has most likely lost the span of its
 * primary's failure: some libraries never end it, and a circuit breaker makes none.
 */
function supplyHiddenFailure({ session, settings }: Judging, chain: Chain, calls: readonly Call[]): void {
  const { first, routes, state } = chain;
  const lane = findLane(session, chain.lane);
  const main = lane && mainOf(lane.usual);
  if (!lane || !first || !main?.everyTurn || routes.length !== 1 || state === 'aborted' || isExpected(settings, first))
    return;
  if (slotOf(session, lane, lane, first) || isSmallerThan(first, currentOf(main))) return;
  if (calls.some((call) => call.outcome === 'answered' || isUnrelated(call)) || wasAsked(calls, main)) return;
  chain.first = currentOf(main);
  chain.exhaustingMs = chain.last.endMs;
}

/** Sessionless requests with only a library's spans around them have nothing to do with one another. */
function isUnrelated({ session, parentless }: Call): boolean {
  return session === undefined && parentless === 'wrapped';
}

/** Decides for each new route whether it replaced a usual one, or joins them. */
function judgeRoutes(turn: LaneTurn): void {
  const { lane, calls, nowMs, isFirst } = turn;
  const isRelated = !calls.some(isUnrelated);
  let missing = lane.usual.filter((usual) => isRelated && usual.everyTurn && !lastAnswerOf(calls, usual));
  missing = missing.filter((usual) => !mergeIntoPicked(turn, usual));
  if (!calls.some(({ outcome }) => outcome === 'answered')) return;
  const newcomers = newcomersOf(turn).sort(
    (a, b) => Number(isSmall(a.route)) - Number(isSmall(b.route)) || b.last.endMs - a.last.endMs,
  );

  for (const [index, newcomer] of newcomers.entries()) {
    const { route, first, last } = newcomer;
    const replaced =
      leftUnfinished(turn, newcomer) ?? missingInPlaceOf(turn, newcomer, missing, newcomers.length - index - 1);
    missing = missing.filter((usual) => usual !== replaced);
    if (!replaced) {
      noteAnswer(addUsual(lane, route, first.startMs, isFirst && isRelated), last, orderOf(last, nowMs));
      continue;
    }
    replace(turn, { lane, usual: replaced }, 'switch', route, first);
    const change = turn.changes.findLast(({ about }) => about === first);
    if (change) change.standIns = calls.filter((call) => answeredOn(call, route));
  }
  // Some route has to stay expected. A turn that is only a title would otherwise hide the next switch.
  if (!lane.usual.some((usual) => usual.everyTurn && !missing.includes(usual))) return;
  for (const usual of missing) usual.everyTurn = wasAsked(calls, usual);
}

function newcomersOf({ session, settings, nowMs, lane, calls }: LaneTurn): Newcomer[] {
  const newcomers: Newcomer[] = [];
  for (const call of calls) {
    const route = call.routes?.answered;
    if (!route || call.outcome !== 'answered' || route !== call.routes.asked || call.oneLoop) continue;
    if (slotOf(session, lane, call, route) || isExpected(settings, route)) continue;
    const failed = calls.findLast(({ outcome, startMs }) => outcome !== 'answered' && startMs <= call.startMs);
    if (mayHaveStoodIn(session, orderOf(failed ?? call, nowMs))) continue;
    // Among unrelated requests, a stand-in that was taken for usual would hide the next failover to it.
    if (isUnrelated(call) && (lane.usual.some(isTroubled) || isNearRecovery(lane, orderOf(call, nowMs)))) continue;
    const known = newcomers.find((one) => sameRoute(one.route, route));
    if (known) known.last = call;
    else newcomers.push({ route, first: call, last: call });
  }
  return newcomers;
}

/** A stand-in is forgotten when its primary recovers, which may be before the turn ends. */
function mayHaveStoodIn({ lanes }: SessionRecord, order: Order): boolean {
  return lanes.some(({ usual }) => usual.some(({ recoveredMs }) => beganBefore(order, recoveredMs)));
}

/** The usual route that stopped in the middle of its work, if the newcomer took over and ended the turn. */
function leftUnfinished({ lane, calls, isFirst }: LaneTurn, { route, first, last }: Newcomer): Usual | undefined {
  if (calls.some(({ outcome, startMs }) => outcome === 'answered' && startMs > last.startMs) && asksForTool(last))
    return undefined;
  return lane.usual.findLast((usual) => {
    const answer = lastAnswerOf(calls, usual);
    if (!answer || answer.endMs > first.startMs + SLACK_MS) return false;
    // A router may give every answer through a tool, and so may an agent whose title follows.
    if (asksForTool(answer)) return usual.finishes || (isFirst && isSmall(route) === isSmall(currentOf(usual)));
    const brokeOff = answer.finishReason === undefined && answer.usage === undefined;
    return brokeOff && usual.finishes && last.finishReason !== undefined;
  });
}

/** The missing route that the newcomer most likely stands in for. `others` are the newcomers still to be placed. */
function missingInPlaceOf(turn: LaneTurn, newcomer: Newcomer, missing: Usual[], others: number): Usual | undefined {
  const candidates = missing.filter((usual) => mayReplace(turn, newcomer, usual));
  candidates.sort((a, b) => (a.firstMs ?? 0) - (b.firstMs ?? 0));
  const large = candidates.filter(({ primary }) => !isSmall(primary));
  // Where more are missing than are new, the last ones are what follows an answer only now and then, such as a title.
  return (large.length > 0 ? large : candidates).slice(0, others + 1).at(-1);
}

function mayReplace(turn: LaneTurn, newcomer: Newcomer, missing: Usual): boolean {
  const { lane, calls, isFirst } = turn;
  if (isOnlySideCall(lane, calls, missing) || !keepsOrder(turn, newcomer, missing)) return false;
  const asked = calls.findLast((call) => asks(call, missing));
  if (!asked) return true;
  // The missing route was asked in vain. A call before it is not in its place, and one beside it may be a guardrail.
  const { route, first, last } = newcomer;
  const isAfter = isFirst ? first.startMs >= asked.endMs - SLACK_MS : last.endMs > asked.startMs + SLACK_MS;
  return isAfter && isSmall(currentOf(missing)) === isSmall(route);
}

/** A call before the main model's, such as a summariser's, is not in the place of one that came after it, and the reverse. */
function keepsOrder({ lane, calls }: LaneTurn, { first, last }: Newcomer, missing: Usual): boolean {
  return lane.usual.every((other) => {
    const own = other !== missing && other.everyTurn ? calls.filter((call) => asks(call, other)) : [];
    if (own.length === 0 || missing.firstMs === undefined) return true;
    return (other.firstMs ?? 0) < missing.firstMs
      ? own.some(({ startMs }) => startMs < last.endMs - SLACK_MS)
      : own.some(({ endMs }) => endMs > first.startMs + SLACK_MS);
  });
}

/** A small model that one turn has used beside a larger one, which goes on answering, wrote the session's title. */
function isOnlySideCall(lane: Lane, calls: readonly Call[], { primary, firstMs, answer }: Usual): boolean {
  const wasUsedOnce = firstMs !== undefined && answer?.startMs === firstMs;
  return wasUsedOnce && lane.usual.some((other) => isSmallerThan(primary, other.primary) && lastAnswerOf(calls, other));
}

/** A route that was new in this turn, and then failed, had been picked in the place of the missing one. */
function mergeIntoPicked({ lane, calls }: LaneTurn, missing: Usual): boolean {
  const startMs = Math.min(...calls.map((call) => call.startMs));
  const picked = lane.usual.find((usual) => !usual.everyTurn && isTroubled(usual) && (usual.firstMs ?? 0) >= startMs);
  if (!picked || isTroubled(missing) || wasAsked(calls, missing)) return false;
  picked.former = missing.primary;
  picked.everyTurn = true;
  lane.usual = lane.usual.filter((usual) => usual !== missing);
  return true;
}

function lastAnswerOf(calls: readonly Call[], { primary, standIn }: Usual): Call | undefined {
  return calls.findLast((call) => answeredOn(call, primary) || (standIn && answeredOn(call, standIn.route)));
}

function wasAsked(calls: readonly Call[], usual: Usual): boolean {
  return calls.some((call) => asks(call, usual));
}

function asks({ routes }: Call, usual: Usual): boolean {
  return routes !== undefined && (isPrimaryOf(usual, routes.asked) || isStandInOf(usual, routes.asked));
}
