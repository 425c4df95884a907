import type { Call, TurnEnd } from '../assemble/call.ts';
import { SLACK_MS } from '../common/clock-slack.ts';
import { type KnownRoute, sameRoute } from '../routes/routes.ts';
import { CHAIN_MS, dropChain, hasTried, inTurnOf, isSince, runOut, slotOfFailure } from './chains.ts';
import { noteAnswer, noteOf, replace } from './changes.ts';
import { isExpected } from './declared.ts';
import type { Judging } from './judging.ts';
import { beganBefore, type Order, orderOf } from './order.ts';
import type { Chain, Lane, Usual } from './record.ts';
import {
  addUsual,
  answeredOn,
  asksForTool,
  currentOf,
  findLane,
  hasRecurred,
  isFirstTurn,
  isRouteOf,
  isTroubled,
  mainOf,
  sameLane,
  sameWork,
  saysFarLess,
  slotOf,
} from './usual.ts';

/** A route that answered in the turn, and that the lane has never used. */
interface Newcomer {
  readonly route: KnownRoute;
  readonly first: Call;
  last: Call;
}

/** Edits the session for the end of a turn, whose calls are all that session's. Returns whether no failure is left in it. */
export function judgeTurn(judging: Judging, turn: TurnEnd): boolean {
  const { calls } = turn;
  const last = calls.at(-1);
  const chains = judging.session.chains.filter((chain) => last && inTurnOf(chain, last));
  for (const chain of chains) endChain(judging, chain, turn);
  for (const [index, call] of calls.entries()) {
    const lane = calls.findIndex((other) => sameLane(other, call)) === index && findLane(judging.session, call);
    if (lane) judgeRoutes(judging, lane, turn);
  }
  return chains.every(({ state }) => state === 'answered');
}

function endChain(judging: Judging, chain: Chain, { calls, cause, hasRoot }: TurnEnd): void {
  const last = calls.at(-1);
  if (!calls.some((call) => call.outcome === 'answered' && call.startMs >= chain.retryFromMs)) {
    findEarlyRetry(judging, chain);
    // The rest of a turn whose root never came may have reached another replica.
    const isRetry = ({ answer }: Usual): boolean =>
      answer?.traceId === last?.traceId && (answer?.startMs ?? 0) >= chain.retryFromMs;
    if (!hasRoot && judging.session.lanes.some(({ usual }) => usual.some(isRetry))) chain.state = 'answered';
  }
  // With no span of the app's around a turn that asked one route, the next route is asked in a trace of its own.
  const isLone = calls.every(({ routes, after }) => !after && routes?.key === last?.routes?.key);
  if (!(cause === 'root' && last?.parentless && last.outcome === 'failed' && isLone && !last.oneLoop)) {
    supplyHiddenFailure(judging, chain, calls);
    runOut(judging, chain);
  }
  if (leavesUnanswered(chain, calls)) chain.turnOver = true;
  else dropChain(judging, chain);
}

/** Whether the chain's turn ended for want of an answer, so that a call of another turn may be its retry. */
function leavesUnanswered({ state, isSide, closedMs }: Chain, calls: readonly Call[]): boolean {
  if (isSide || closedMs !== undefined || state === 'answered') return false;
  // With no span of the app's around it, even the retry after an abort is another trace.
  if (calls.at(-1)?.parentless) return true;
  return (
    state === 'failed' && !calls.some((call) => call.outcome === 'answered' && !asksForTool(call) && !call.oneLoop)
  );
}

/** The retry of a chain whose spans came late may be here already, taken for the first call of a usual route. */
function findEarlyRetry(judging: Judging, chain: Chain): void {
  const { first, last, isSide, state } = chain;
  if (!first || isSide || state !== 'failed') return;
  for (const lane of judging.session.lanes.filter((one) => sameWork(one, chain.lane))) {
    const retry = lane.usual.find((usual) => isSince(usual, chain) && !hasTried(chain, usual.primary));
    if (!retry?.answer || retry.answer.traceId === last.traceId) continue;
    lane.usual = lane.usual.filter((one) => one !== retry);
    chain.state = 'answered';
    const answer = { ...noteOf(retry.answer, judging.nowMs), agent: lane.agent };
    replace(judging, slotOfFailure(judging, chain, first, true), 'failover', retry.primary, answer, chain.reason);
    return;
  }
}

/**
 * A turn that asked only a route that the lane has never used, and got no answer, has most likely lost the span of its
 * primary's failure: some libraries never end it, and a circuit breaker makes none.
 */
function supplyHiddenFailure({ session, settings }: Judging, chain: Chain, calls: readonly Call[]): void {
  const { first, routes, state } = chain;
  const lane = findLane(session, chain.lane);
  const main = lane && mainOf(lane.usual);
  if (!lane || !first || !main?.everyTurn || routes.length !== 1 || state !== 'failed') return;
  if (isExpected(settings, first) || slotOf(session, lane, first)) return;
  if (calls.some((call) => call.outcome === 'answered' || isUnrelated(call) || asks(call, main))) return;
  Object.assign(chain, { first: currentOf(main), reason: 'unknown', isRunningOut: true });
}

/** Decides for each new route whether it replaced a usual one, or joins them. */
function judgeRoutes(judging: Judging, lane: Lane, turn: TurnEnd): void {
  const calls = turn.calls.filter((call) => sameLane(lane, call));
  // The primary that the user named for the whole app was asked, by another agent. This one has a model of its own.
  if (lane.named)
    lane.usual = lane.usual.filter(
      (usual) => usual.firstMs !== undefined || usual.standIn || !turn.calls.some((call) => asks(call, usual)),
    );
  if (!calls.some(({ outcome }) => outcome === 'answered')) return;
  const isRelated = !calls.some(isUnrelated);
  let missing = lane.usual.filter((usual) => isRelated && usual.everyTurn && !lastAnswerOf(calls, usual));

  for (const newcomer of newcomersOf(judging, lane, calls)) {
    const { route, first, last } = newcomer;
    // With no root to group them, a race or a subagent is a turn of its own. A later turn will show what the route is.
    if (first.parentless && isRelated && (turn.hasRival || lane.usual.some((usual) => wasBusy(usual, newcomer))))
      return;
    const replaced =
      leftUnfinished(lane, calls, newcomer) ?? missing.find((usual) => gaveWay(lane, usual, calls, newcomer));
    missing = missing.filter((usual) => usual !== replaced);
    if (!replaced) {
      const usual = addUsual(lane, route, first.startMs, isRelated && isFirstTurn(lane, calls));
      noteAnswer(usual, last, orderOf(last, judging.nowMs));
      continue;
    }
    replace(judging, { lane, usual: replaced }, 'switch', route, first);
    const change = judging.changes.findLast(({ about }) => about === first);
    if (change) change.standIns = calls.filter((call) => answeredOn(call, route));
  }
  // Some route has to stay expected. A turn that is only a title would otherwise hide the next switch.
  if (!lane.usual.some((usual) => usual.everyTurn && !missing.includes(usual))) return;
  for (const usual of missing) usual.everyTurn = calls.some((call) => asks(call, usual));
}

/** The one that said most comes first, since it is the likeliest to have given the user's answer. */
function newcomersOf({ session, settings, nowMs }: Judging, lane: Lane, calls: readonly Call[]): Newcomer[] {
  const newcomers: Newcomer[] = [];
  for (const call of calls) {
    const route = call.routes?.answered;
    if (!route || call.outcome !== 'answered' || route !== call.routes.asked || call.oneLoop) continue;
    if (slotOf(session, lane, route) || isExpected(settings, route)) continue;
    const failed = calls.findLast(({ outcome, startMs }) => outcome !== 'answered' && startMs <= call.startMs);
    if (lane.usual.some((usual) => mayHaveStoodIn(usual, call, orderOf(failed ?? call, nowMs)))) continue;
    const known = newcomers.find((one) => sameRoute(one.route, route));
    if (known) known.last = call;
    else newcomers.push({ route, first: call, last: call });
  }
  return newcomers.sort(
    (a, b) => (b.last.usage?.output ?? 0) - (a.last.usage?.output ?? 0) || b.last.endMs - a.last.endMs,
  );
}

/** A stand-in is forgotten when its primary recovers. If it were then taken for usual, it would hide the next failover. */
function mayHaveStoodIn(usual: Usual, call: Call, order: Order): boolean {
  if (!isUnrelated(call)) return beganBefore(order, usual.recoveredMs);
  return isTroubled(usual) || Math.abs(order.startMs - (usual.recoveredMs ?? 0)) < CHAIN_MS;
}

/** The usual route that stopped at a tool's call, if the newcomer took over and ended the turn. */
function leftUnfinished(lane: Lane, calls: readonly Call[], { first, last }: Newcomer): Usual | undefined {
  if (asksForTool(last) && calls.some(({ outcome, startMs }) => outcome === 'answered' && startMs > last.startMs))
    return undefined;
  return lane.usual.findLast((usual) => {
    const answer = lastAnswerOf(calls, usual);
    // A router may give every answer through a tool, and so may an agent whose title follows.
    return !!answer && usual.finishes && asksForTool(answer) && answer.endMs <= first.startMs + SLACK_MS;
  });
}

/** A missing route that was asked in vain is replaced only by a call that came after it, and not by one beside it. */
function gaveWay(lane: Lane, missing: Usual, calls: readonly Call[], { last }: Newcomer): boolean {
  const wasTitle = !hasRecurred(missing) && lane.usual.some((other) => saysFarLess(missing, other));
  return !wasTitle && calls.every((call) => !asks(call, missing) || call.endMs <= last.startMs + SLACK_MS);
}

function wasBusy({ busyFromMs, busyUntilMs }: Usual, { first, last }: Newcomer): boolean {
  return busyFromMs < last.endMs - SLACK_MS && busyUntilMs > first.startMs + SLACK_MS;
}

/** Sessionless requests with only a library's spans around them have nothing to do with one another. */
function isUnrelated({ session, parentless }: Call): boolean {
  return session === undefined && parentless === 'wrapped';
}

function lastAnswerOf(calls: readonly Call[], usual: Usual): Call | undefined {
  return calls.findLast(
    ({ outcome, routes }) => outcome === 'answered' && !!routes && isRouteOf(usual, routes.answered),
  );
}

function asks({ routes }: Call, usual: Usual): boolean {
  return routes !== undefined && isRouteOf(usual, routes.asked);
}
