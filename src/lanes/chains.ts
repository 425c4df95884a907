import type { Call } from '../assemble/call.ts';
import { SLACK_MS } from '../common/clock-slack.ts';
import type { FailureReason } from '../model/finding.ts';
import { answersTo, type KnownRoute, sameRoute } from '../routes/routes.ts';
import { exhaust, noteOf, replace } from './changes.ts';
import type { Judging, JudgingCall } from './judging.ts';
import { beganBefore, type Order, orderOf } from './order.ts';
import { addUsual, type Chain, type Lane, laneOf, nameOf, ownCopy, sameWork, type Usual } from './record.ts';
import { answeredOn, asksForTool, isFirstTurn, isSmallerThan, type Slot, slotOf } from './usual.ts';

const MAX_CHAINS = 16;
const MAX_ROUTES = 8;
/** How soon after an abort another route must be asked, for the abort to have been a timeout. */
const AT_ONCE_MS = 2_000;
/** How soon a retry must start where only time ties it to the failure: in another agent, or with no session. */
const RETRY_MS = 5_000;
/** An app's back-off is shorter than this. After a longer pause it is the user who tries again. */
const BACK_OFF_MS = 30_000;
/** How long a failure bears on other turns, and how long a chain's stand-ins may go on failing before it has run out. */
const CHAIN_MS = 2 * 60_000;
/** Some libraries end a failed call's span only when its retry is under way. */
const LATE_END_MS = 100;
/** In the lane that sessionless calls share, a route that has not answered for this long is no longer usual. */
const SHARED_USUAL_MS = 10 * 60_000;

/** One failed or aborted attempt. A span that hides a fallback tells of one that ended as it began. */
export interface Failure {
  readonly route: KnownRoute | undefined;
  readonly reason: FailureReason;
  readonly endMs: number;
  readonly aborted: boolean;
}

export function inTurnOf({ last }: Chain, call: Call): boolean {
  return last.turnId === call.turnId && last.traceId === call.traceId;
}

/** The chain that `route` is asked in the place of, or retries, if any. It closes those that the app has moved on from. */
export function chainBefore(judging: JudgingCall, route: KnownRoute | undefined): Chain | undefined {
  const { session, call } = judging;
  const candidates = session.chains?.filter((chain) => mayFollow(call, chain)) ?? [];
  const open = candidates.filter((chain) => {
    if (!route || hasTried(chain, route) || !isInOwnPlace(judging, chain, route)) return true;
    if (inTurnOf(chain, call) && chain.last.agent === call.agent) chain.closedMs ??= call.endMs;
    return false;
  });
  const ofTurn = open.filter((one) => inTurnOf(one, call));
  const chain = likeliest(ofTurn.length > 0 ? ofTurn : open, call, route);
  if (chain?.first && chain.reason === 'unknown' && call.cause && answersTo(chain.first, call.cause))
    chain.reason = call.cause.reason;
  return chain;
}

export function startChain(judging: JudgingCall, lane: Lane, failure: Failure, side: boolean): Chain {
  const { session, call } = judging;
  const { route, reason, endMs } = failure;
  const chain: Chain = {
    lane: nameOf(lane),
    routes: [],
    first: route,
    reason,
    askedMs: call.startMs,
    retryFromMs: retryFrom(call, endMs),
    closedMs: undefined,
    last: lastOf(call, failure, true),
    state: 'failed',
    turnOver: false,
    exhaustingMs: undefined,
    side,
    shared: call.session === undefined && call.parentless !== undefined,
  };
  const chains = [...(session.chains ?? []), chain];
  // The oldest that is running out is kept, or a user's quick retries would push out each one before it is reported.
  if (chains.length > MAX_CHAINS) chains.splice(isRunningOut(chains[0]) ? 1 : 0, 1);
  session.chains = chains;
  return chain;
}

export function extendChain(chain: Chain, call: Call, failure: Failure): void {
  const { route, reason, endMs, aborted } = failure;
  const previous = chain.routes.at(-1);
  const isRetry = !route || !previous || sameRoute(previous, route);
  chain.last = lastOf(call, failure, !inTurnOf(chain, call) || (isRetry && chain.last.lone));
  chain.state = aborted ? 'aborted' : 'failed';
  // One request's failure must not keep another's retry from the chain.
  chain.turnOver &&= chain.shared;
  chain.retryFromMs = Math.min(chain.retryFromMs, retryFrom(call, endMs));
  if (!route) return;
  chain.routes = [...chain.routes.filter((one) => !sameRoute(one, route)), route].slice(-MAX_ROUTES);
  if (!chain.first || !sameRoute(chain.first, route)) {
    chain.exhaustingMs ??= endMs;
    return;
  }
  chain.askedMs = call.startMs;
  if (reason !== 'unknown') chain.reason = reason;
}

/** Whether asking `route` now starts the chain over, so that its last round ended with no answer. */
export function startsOver(chain: Chain, call: Call, route: KnownRoute): boolean {
  if (!hasTried(chain, route)) return false;
  const pauseMs = call.startMs - chain.last.endMs;
  const isFromTheTop = chain.routes.length > 1 && chain.first !== undefined && sameRoute(chain.first, route);
  if (inTurnOf(chain, call)) return pauseMs > BACK_OFF_MS || (isFromTheTop && call.oneLoop);
  // Sessionless calls are many requests side by side, each at its own point in the chain.
  return pauseMs > RETRY_MS || (isFromTheTop && call.session !== undefined);
}

export function hasFailedLong({ exhaustingMs, last }: Chain): boolean {
  return exhaustingMs !== undefined && last.endMs - exhaustingMs >= CHAIN_MS;
}

/** Reports the chain as exhausted, if a stand-in has failed too. It still explains a later answer. */
export function runOut(judging: Judging, chain: Chain): void {
  const { first, last } = chain;
  const isDue = isRunningOut(chain);
  chain.exhaustingMs = undefined;
  if (!isDue || !first || predatesRecovery(judging, chain, first)) return;
  const slot = slotOfFailure(judging, chain, first, false);
  const to = chain.routes.findLast((route) => !sameRoute(route, slot.usual.primary));
  if (to) exhaust(judging, slot, to, last, last.reason);
}

/** A request that was under way when its primary recovered belongs to the trouble that is over. */
export function predatesRecovery({ session, nowMs }: Judging, chain: Chain, first: KnownRoute): boolean {
  const lane = laneOf(session, chain.lane);
  const order = orderOf({ startMs: chain.askedMs, endMs: chain.last.endMs }, nowMs);
  const slot = slotOf(session, lane, chain.lane, first);
  if (slot) return beganBefore(order, slot.usual.recoveredMs);
  // Another request's answer may have closed the shared chain, so that this one's rest seems to begin at a stand-in.
  return chain.shared && isNearRecovery(lane, order);
}

export function isNearRecovery({ usual }: Lane, { startMs }: Order): boolean {
  return usual.some(({ recoveredMs }) => recoveredMs !== undefined && Math.abs(startMs - recoveredMs) < CHAIN_MS);
}

/** The retry of a chain whose spans came late may be here already, taken for the first call of a usual route. */
export function findEarlyRetry(judging: Judging, chain: Chain): void {
  const { first, last, side } = chain;
  if (!first || side || chain.state !== 'failed') return;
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

/** Forgets the chains of other turns that are long past. Only a replica that died leaves one that was not reported. */
export function dropOldChains(judging: Judging, call: Call): void {
  const isOld = (chain: Chain): boolean =>
    (chain.state === 'answered' || !inTurnOf(chain, call)) && call.startMs - chain.last.endMs > CHAIN_MS;
  for (const chain of judging.session.chains ?? []) {
    if (!isOld(chain)) continue;
    if (chain.exhaustingMs !== undefined) runOut(judging, chain);
    // A turn that is still going on may be waiting out a long back-off.
    if (chain.turnOver || chain.state !== 'failed' || call.startMs - chain.last.endMs > 15 * CHAIN_MS)
      dropChain(judging, chain);
  }
}

export function dropChain({ session }: Judging, chain: Chain): void {
  const others = session.chains?.filter((one) => one !== chain);
  session.chains = others?.length ? others : undefined;
}

/** The usual route that a chain began at. A route that the lane has never used becomes one. */
export function slotOfFailure({ session }: Judging, chain: Chain, first: KnownRoute, everyTurn: boolean): Slot {
  const lane = laneOf(session, chain.lane);
  const exhausted = lane.usual.find((one) => one.exhausted && sameRoute(one.exhausted.route, first));
  return (
    slotOf(session, lane, chain.lane, first) ?? {
      lane,
      usual: exhausted ?? addUsual(lane, first, chain.last.endMs, everyTurn),
    }
  );
}

/** The route was first seen right after the chain's failures. It was taken for usual only because their spans were late. */
export function isSince({ firstMs = 0, standIn }: Usual, { retryFromMs, last }: Chain): boolean {
  return !standIn && firstMs >= retryFromMs && firstMs - last.endMs <= RETRY_MS;
}

export function hasTried({ routes, first }: Chain, route: KnownRoute): boolean {
  return (first !== undefined && sameRoute(first, route)) || routes.some((one) => sameRoute(one, route));
}

function isRunningOut(chain: Chain | undefined): boolean {
  return chain?.state === 'failed' && chain.exhaustingMs !== undefined;
}

function retryFrom({ startMs }: Call, endMs: number): number {
  return endMs - Math.max(SLACK_MS, Math.min(LATE_END_MS, (endMs - startMs) / 4));
}

function lastOf(call: Call, { reason, endMs }: Failure, lone: boolean): Chain['last'] {
  const { traceId, spanId, sampled, finishReason, turnId } = call;
  return { traceId, spanId, sampled, endMs, finishReason, turnId, agent: ownCopy(call.agent), reason, lone };
}

/** Calls side by side, such as a guardrail and the main model, may fail together. Each has its own retry. */
function likeliest(chains: readonly Chain[], call: Call, route: KnownRoute | undefined): Chain | undefined {
  const pauseAfter = ({ last }: Chain): number => Math.abs(call.startMs - last.endMs);
  const nearestLast = chains.toSorted((a, b) => pauseAfter(b) - pauseAfter(a));
  return (
    nearestLast.findLast((chain) => route && hasTried(chain, route)) ??
    nearestLast.findLast(({ first }) => !route || !first || !isSmallerThan(first, route)) ??
    nearestLast.at(-1)
  );
}

/** Whether the call comes at a time and place to be a retry of the chain's failures. */
function mayFollow(call: Call, chain: Chain): boolean {
  const { state, last, retryFromMs, closedMs = Number.POSITIVE_INFINITY } = chain;
  if (call.startMs < retryFromMs || call.startMs >= closedMs || !sameWork(chain.lane, call)) return false;
  const pauseMs = call.startMs - last.endMs;
  const isOwnAgent = call.agent === last.agent || call.agent === chain.lane.agent;
  if (state === 'aborted' && pauseMs > AT_ONCE_MS) return false;
  if (inTurnOf(chain, call)) return isOwnAgent || (pauseMs <= RETRY_MS && call.gaveUp.includes(last.agent));
  return chain.turnOver && pauseMs <= (isOwnAgent && call.session !== undefined ? CHAIN_MS : RETRY_MS);
}

/** Whether `route` would have been asked now even if nothing had failed, as a main model is after its router. */
function isInOwnPlace(judging: JudgingCall, chain: Chain, route: KnownRoute): boolean {
  const { session, lane, call, earlier, nowMs } = judging;
  const { first } = chain;
  const slot = slotOf(session, lane, call, route);
  const failed = first && slotOf(session, laneOf(session, chain.lane), chain.lane, first)?.usual;
  if (!first || call.oneLoop || (failed && slot?.usual === failed)) return false;
  // An answer from before the failed route's recovery was given in its place.
  const before = earlier.findLast(
    (one) =>
      answeredOn(one, route) &&
      one.startMs < chain.retryFromMs &&
      !beganBefore(orderOf(one, nowMs), failed?.recoveredMs),
  );
  const { firstMs = 0, answer, everyTurn = false } = slot?.usual ?? {};
  const isStale = call.session === undefined && call.startMs - (answer?.endMs ?? firstMs) > SHARED_USUAL_MS;
  if (!before && (!slot || isSince(slot.usual, chain) || isStale)) return false;

  // A usual route may be the fallback too, as a small model that writes the titles often is.
  if (!inTurnOf(chain, call) || call.agent !== chain.lane.agent) return true;
  if ((before && asksForTool(before)) || isSmallerThan(first, route)) return true;
  const isMissed = failed ? failed.everyTurn : isFirstTurn(lane, earlier);
  return !(isMissed && (before || !everyTurn || isSmallerThan(route, first)));
}
