import type { Call } from '../assemble/call.ts';
import { SLACK_MS } from '../common/clock-slack.ts';
import { sameRoute } from '../routes/routes.ts';
import {
  chainBefore,
  dropChain,
  extendChain,
  type Failure,
  runOut,
  slotOfChain,
  startChain,
  startsOver,
} from './chains.ts';
import { noteBusy } from './changes.ts';
import { isExpected } from './declared.ts';
import { earlierOf, type JudgingCall, type Ruling } from './judging.ts';
import type { Chain, Lane, SessionRecord, Usual } from './record.ts';
import { addUsual, answeredOn, asksForTool, currentOf, isFirstTurn, mainOf, sameWork, slotOf } from './usual.ts';

/** How soon after the winner's answer an app aborts the other calls of a race. */
const RACE_MS = 1_000;

/** Adds a failed or aborted attempt to the chain that it belongs to, or starts one. */
export function judgeFailure(judging: JudgingCall, failure: Failure): Ruling {
  const { session, call, lane } = judging;
  const { route, aborted } = failure;
  const asked = route && slotOf(session, lane, route);
  if (asked) noteBusy(asked.usual, call);
  if (aborted && lostRace(lane, call)) return { why: 'another call answered first', isSideCall: true };

  let chain = chainBefore(judging, route);
  if (chain && route && (chain.state === 'answered' || startsOver(chain, call, route))) {
    runOut(judging, chain);
    if (chain.state !== 'answered') dropChain(judging, chain);
    chain = undefined;
  }
  chain ??= route ? begin(judging, failure, route) : beginUnnamed(judging, failure);
  extendChain(chain, call, failure);

  if (chain.isSide && !chain.isRunningOut) return { why: 'it failed, as a side call', isSideCall: true };
  if (!route || !chain.first) return { why: 'it failed, on a route that its span does not name', due: chain.first };
  const primary = slotOfChain(session, chain, chain.first)?.usual.primary ?? chain.first;
  const standsInFor = sameRoute(primary, route) ? undefined : primary;
  if (aborted) return { why: 'it ended with no answer and no error', standsInFor };
  if (!standsInFor) return { why: 'it failed on the primary' };
  chain.isRunningOut = true;
  return { why: 'it failed in the place of the primary: exhausted, unless another route answers', standsInFor };
}

function lostRace({ answeredMs }: Lane, { session, startMs, endMs }: Call): boolean {
  return session !== undefined && answeredMs > startMs + SLACK_MS && Math.abs(endMs - answeredMs) < RACE_MS;
}

function begin(judging: JudgingCall, failure: Failure, route: NonNullable<Failure['route']>): Chain {
  const { session, call, lane, settings } = judging;
  let slot = slotOf(session, lane, route);
  if (!slot && lane.usual.length === 0) {
    slot = { lane, usual: addUsual(lane, route, call.startMs, !isExpected(settings, route)) };
    noteBusy(slot.usual, call);
  }
  if (slot && sameRoute(slot.usual.primary, route)) slot.usual.firstMs ??= call.startMs;
  // A failed call's span may leave out the server, which the lane knows from earlier answers.
  const known = slot && [slot.usual.primary, currentOf(slot.usual)].find((one) => sameRoute(one, route));
  const isSide = !slot?.usual.everyTurn && isTurnAnswered(judging);
  return startChain(judging, slot?.lane ?? lane, { ...failure, route: known ?? route }, isSide);
}

/** A failure that names no route is of the one that was due. An agent that cannot be named is the one last heard from. */
function beginUnnamed(judging: JudgingCall, failure: Failure): Chain {
  const { session, call, lane } = judging;
  const owner = lane.usual.length > 0 || call.agent ? lane : (lastHeardFrom(session, call) ?? lane);
  const waiting = unanswered(owner.usual, earlierOf(judging));
  const due = mainOf(waiting.length > 0 ? waiting : owner.usual);
  return startChain(judging, owner, { ...failure, route: due && currentOf(due) }, false);
}

/** Every route that the lane always uses has finished its answer, so what is asked now is a title or the like. */
function isTurnAnswered(judging: JudgingCall): boolean {
  const { call, lane } = judging;
  const earlier = earlierOf(judging);
  const answer = earlier.findLast(({ outcome }) => outcome === 'answered');
  if (!answer || call.oneLoop || asksForTool(answer) || isFirstTurn(lane, earlier)) return false;
  return !unanswered(lane.usual, earlier).some(({ everyTurn }) => everyTurn);
}

function unanswered(usual: readonly Usual[], calls: readonly Call[]): Usual[] {
  return usual.filter((one) => !calls.some((call) => answeredOn(call, currentOf(one))));
}

function lastHeardFrom({ lanes }: SessionRecord, call: Call): Lane | undefined {
  const known = lanes.filter((lane) => lane.usual.length > 0 && sameWork(lane, call));
  const latestFirst = known.sort((a, b) => b.answeredMs - a.answeredMs);
  return latestFirst.find(({ answeredMs }) => answeredMs <= call.startMs) ?? latestFirst[0];
}
