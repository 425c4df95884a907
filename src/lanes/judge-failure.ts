import type { Call } from '../assemble/call.ts';
import { type KnownRoute, sameRoute } from '../routes/routes.ts';
import {
  chainBefore,
  dropChain,
  extendChain,
  type Failure,
  hasFailedLong,
  inTurnOf,
  runOut,
  startChain,
  startsOver,
} from './chains.ts';
import { isExpected } from './declared.ts';
import type { JudgingCall, Ruling } from './judging.ts';
import { addUsual, type Chain, type Lane, laneOf, lastAnswerMs, type SessionRecord, sameWork } from './record.ts';
import {
  answeredOn,
  asksForTool,
  currentOf,
  isFirstTurn,
  isPrimaryOf,
  isSmallerThan,
  mainOf,
  slotOf,
} from './usual.ts';

/** Adds a failed or aborted attempt to the chain that it belongs to, or starts one. */
export function judgeFailure(judging: JudgingCall, failure: Failure): Ruling {
  const { session, call } = judging;
  const { route } = failure;
  let chain = chainBefore(judging, route) ?? parallelChain(judging, route);
  if (chain && route && (chain.state === 'answered' || startsOver(chain, call, route))) {
    runOut(judging, chain);
    if (chain.state !== 'answered') dropChain(judging, chain);
    chain = undefined;
  }
  chain ??= begin(judging, failure);
  extendChain(chain, call, failure);
  if (hasFailedLong(chain)) runOut(judging, chain);

  if (chain.side && chain.exhaustingMs === undefined) return { why: 'it failed, as a side call', isSideCall: true };
  if (!route || !chain.first) return { why: 'it failed, on a route that its span does not name', due: chain.first };
  const lane = laneOf(session, chain.lane);
  const primary =
    slotOf(session, lane, chain.lane, chain.first)?.usual.primary ?? exhaustedOn(lane, route) ?? chain.first;
  if (failure.aborted)
    return { why: 'the caller aborted it', standsInFor: sameRoute(primary, route) ? undefined : primary };
  if (sameRoute(primary, route)) return { why: 'it failed on the primary' };
  chain.exhaustingMs ??= failure.endMs;
  return {
    why: 'it failed in the place of the primary: exhausted, unless another route answers',
    standsInFor: primary,
  };
}

/** Calls that one turn makes side by side fail side by side. */
function parallelChain({ session, call }: JudgingCall, route: KnownRoute | undefined): Chain | undefined {
  return session.chains?.find((chain) => {
    const isOpen = chain.state === 'failed' && chain.closedMs === undefined && chain.last.agent === call.agent;
    return isOpen && inTurnOf(chain, call) && !!route && !!chain.first && sameRoute(chain.first, route);
  });
}

function begin(judging: JudgingCall, failure: Failure): Chain {
  const { session, call, lane, settings, earlier } = judging;
  const { route } = failure;
  if (!route) {
    // It is taken for a failure of the route that was due. An agent that cannot be named is the one last heard from.
    const owner = lane.usual.length > 0 || call.agent ? lane : (lastHeardFrom(session, call) ?? lane);
    const waiting = owner.usual.filter((one) => !earlier.some((other) => answeredOn(other, currentOf(one))));
    const due = mainOf(waiting.length > 0 ? waiting : owner.usual);
    return startChain(judging, owner, { ...failure, route: due && currentOf(due) }, false);
  }
  let slot = slotOf(session, lane, call, route);
  if (!slot && lane.usual.length === 0) {
    slot = { lane, usual: addUsual(lane, route, call.startMs, !isExpected(settings, route)) };
  }
  if (slot && isPrimaryOf(slot.usual, route)) slot.usual.firstMs ??= call.startMs;
  // A failed call's span may leave out the server, which the lane knows from earlier answers.
  const known = slot && [slot.usual.primary, currentOf(slot.usual)].find((one) => sameRoute(one, route));
  const side = isSideCall(judging, route, slot?.usual.everyTurn);
  return startChain(judging, slot?.lane ?? lane, { ...failure, route: known ?? route }, side);
}

/** The turn has had its answer, and does not need this route: it is asked for a title or the like. */
function isSideCall({ call, lane, earlier }: JudgingCall, route: KnownRoute, everyTurn: boolean | undefined): boolean {
  const answer = earlier.findLast(({ outcome }) => outcome === 'answered');
  if (!answer?.routes || call.oneLoop || everyTurn || asksForTool(answer) || answeredOn(answer, route)) return false;
  // After a router's answer, it is the main model that is due.
  if (isSmallerThan(answer.routes.answered, route)) return false;
  const isDue = lane.usual.some((one) => one.everyTurn && !earlier.some((other) => answeredOn(other, currentOf(one))));
  return !isDue && (isSmallerThan(route, answer.routes.answered) || !isFirstTurn(lane, earlier));
}

/** The primary for which `route` failed in an earlier turn. An app may go straight to it the next time. */
function exhaustedOn({ usual }: Lane, route: KnownRoute): KnownRoute | undefined {
  return usual.find(({ exhausted }) => exhausted && sameRoute(exhausted.route, route))?.primary;
}

function lastHeardFrom({ lanes }: SessionRecord, call: Call): Lane | undefined {
  const known = lanes.filter((lane) => lane.usual.length > 0 && sameWork(lane, call));
  const latestFirst = known.sort((a, b) => lastAnswerMs(b) - lastAnswerMs(a));
  return latestFirst.find((lane) => lastAnswerMs(lane) <= call.startMs) ?? latestFirst[0];
}
