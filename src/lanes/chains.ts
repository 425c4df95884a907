import type { Call } from '../assemble/call.ts';
import { SLACK_MS } from '../common/clock-slack.ts';
import { ownCopy } from '../common/span-text.ts';
import type { FailureReason } from '../model/finding.ts';
import { answersTo, type KnownRoute, sameRoute } from '../routes/routes.ts';
import { exhaust } from './changes.ts';
import { earlierOf, type Judging, type JudgingCall } from './judging.ts';
import { beganBefore, orderOf } from './order.ts';
import type { Chain, Lane, LastFailure, SessionRecord, Usual } from './record.ts';
import {
  addUsual,
  answeredOn,
  hasRecurred,
  laneOf,
  NONE,
  nameOf,
  type Slot,
  sameWork,
  saysFarLess,
  slotOf,
} from './usual.ts';

const MAX_CHAINS = 16;
const MAX_ROUTES = 8;
/** How soon after an abort another route must be asked, for the abort to have been a failure. */
const AT_ONCE_MS = 2_000;
/** How soon a retry must start where only time ties it to the failure: in another agent, or with no session. */
const RETRY_MS = 5_000;
/** An app's back-off is shorter than this. After a longer pause it is the user who tries again. */
const BACK_OFF_MS = 30_000;
/** How long a failure bears on other turns. */
export const CHAIN_MS = 2 * 60_000;
/** How long it bears on a turn that is still going on, which may be waiting out a long back-off. */
const OPEN_CHAIN_MS = 30 * 60_000;
/** Some libraries end a failed call's span only when its retry is under way. */
const LATE_END_MS = 100;

/** One failed or aborted attempt. A span that hides a fallback tells of one that ended as it began. */
export interface Failure {
  readonly route: KnownRoute | undefined;
  readonly reason: FailureReason;
  readonly endMs: number;
  readonly aborted: boolean;
}

export function inTurnOf({ last }: Chain, { traceId, turnId }: Call): boolean {
  return last.traceId === traceId && (last.turnId ?? turnId) === turnId;
}

/** The chain that `route` is asked in the place of, or retries, if any. It closes those that the app has moved on from. */
export function chainBefore(judging: JudgingCall, route: KnownRoute | undefined): Chain | undefined {
  const { session, call } = judging;
  let chain: Chain | undefined;
  for (const one of session.chains) {
    if (!mayFollow(call, one)) continue;
    if (route && !hasTried(one, route) && isInOwnPlace(judging, one, route)) {
      if (inTurnOf(one, call) && one.last.agent === call.agent) one.closedMs ??= call.endMs;
    } else if (!chain || fitOf(one, call, route) >= fitOf(chain, call, route)) chain = one;
  }
  if (!chain) return undefined;
  if (chain.first && chain.reason === 'unknown' && call.cause && answersTo(chain.first, call.cause))
    chain.reason = call.cause.reason;
  if (route && !hasTried(chain, route)) passToAgent(chain, call);
  return chain;
}

export function startChain({ session, call }: JudgingCall, lane: Lane, failure: Failure, isSide: boolean): Chain {
  const chain: Chain = {
    lane: nameOf(lane),
    first: failure.route,
    reason: failure.reason,
    askedMs: call.startMs,
    routes: NONE,
    retryFromMs: retryFrom(call, failure),
    closedMs: undefined,
    last: lastOf(call, failure),
    state: 'failed',
    turnOver: false,
    isRunningOut: false,
    isSide,
  };
  // The oldest is kept while it is running out, or a user's quick retries would push out each one before it is reported.
  const dropped = session.chains.length < MAX_CHAINS ? 0 : 1;
  session.chains = [...session.chains, chain].toSpliced(session.chains[0]?.isRunningOut ? 1 : 0, dropped);
  return chain;
}

export function extendChain(chain: Chain, call: Call, failure: Failure): void {
  const { route, reason, aborted } = failure;
  chain.last = lastOf(call, failure);
  chain.state = aborted ? 'aborted' : 'failed';
  // With no session and no root, the chain holds many requests, and one's failure must not keep another's retry from it.
  chain.turnOver &&= call.session === undefined;
  chain.retryFromMs = Math.min(chain.retryFromMs, retryFrom(call, failure));
  if (!route) return;
  chain.routes = [...chain.routes.filter((one) => !sameRoute(one, route)), route].slice(-MAX_ROUTES);
  if (!chain.first || !sameRoute(chain.first, route)) {
    chain.isRunningOut = true;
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

/** Reports the chain as exhausted, if a stand-in has failed too. It still explains a later answer. */
export function runOut(judging: Judging, chain: Chain): void {
  const { first, last, state, isRunningOut } = chain;
  chain.isRunningOut = false;
  if (!isRunningOut || state !== 'failed' || !first || predatesRecovery(judging, chain, first)) return;
  const slot = slotOfFailure(judging, chain, first, false);
  const to = chain.routes.findLast((route) => !sameRoute(route, slot.usual.primary));
  if (to) exhaust(judging, slot, to, last, chain.reason);
}

/** A request that was under way when its primary recovered belongs to the trouble that is over. */
export function predatesRecovery({ session, nowMs }: Judging, chain: Chain, first: KnownRoute): boolean {
  const order = orderOf({ startMs: chain.askedMs, endMs: chain.last.endMs }, nowMs);
  return beganBefore(order, slotOfChain(session, chain, first)?.usual.recoveredMs);
}

/** Forgets the chains that are long past, and the one that this very call left when it was judged before. */
export function dropStaleChains(judging: JudgingCall): void {
  const { session, call } = judging;
  for (const chain of session.chains) {
    const { last, state, turnOver } = chain;
    const ageMs = call.startMs - last.endMs;
    if (last.spanId === call.spanId && last.traceId === call.traceId) dropChain(judging, chain);
    else if (ageMs > CHAIN_MS && (state === 'answered' || !inTurnOf(chain, call))) {
      // Only a replica that died leaves one that was not reported. A shutdown's, with no root, may have had its answer.
      if (last.turnId !== undefined) runOut(judging, chain);
      if (turnOver || state !== 'failed' || ageMs > OPEN_CHAIN_MS) dropChain(judging, chain);
    }
  }
}

export function dropChain({ session }: Judging, chain: Chain): void {
  const others = session.chains.filter((one) => one !== chain);
  session.chains = others.length > 0 ? others : NONE;
}

/** The usual route that a chain began at. After a turn that was exhausted, an app may go straight to the last route tried. */
export function slotOfChain(session: SessionRecord, chain: Chain, first: KnownRoute): Slot | undefined {
  const lane = laneOf(session, chain.lane);
  const usual = lane.usual.find(({ exhausted }) => exhausted && sameRoute(exhausted.route, first));
  return slotOf(session, lane, first) ?? (usual && { lane, usual });
}

/** The same, but a route that the lane has never used becomes usual. */
export function slotOfFailure({ session }: Judging, chain: Chain, first: KnownRoute, everyTurn: boolean): Slot {
  const lane = laneOf(session, chain.lane);
  return slotOfChain(session, chain, first) ?? { lane, usual: addUsual(lane, first, chain.last.endMs, everyTurn) };
}

/** The route was first seen right after the chain's failures. It was taken for usual only because their spans were late. */
export function isSince({ firstMs = 0, standIn }: Usual, { retryFromMs, last }: Chain): boolean {
  return !standIn && firstMs >= retryFromMs && firstMs - last.endMs <= RETRY_MS;
}

export function hasTried({ routes, first }: Chain, route: KnownRoute): boolean {
  return (first !== undefined && sameRoute(first, route)) || routes.some((one) => sameRoute(one, route));
}

function retryFrom({ startMs }: Call, { endMs }: Failure): number {
  return endMs - Math.max(SLACK_MS, Math.min(LATE_END_MS, (endMs - startMs) / 4));
}

function lastOf(call: Call, { reason, endMs }: Failure): LastFailure {
  const { traceId, spanId, sampled, turnId, isPartial } = call;
  return {
    traceId,
    spanId,
    sampled,
    endMs,
    turnId: isPartial ? undefined : turnId,
    agent: ownCopy(call.agent),
    reason,
  };
}

/** Calls side by side may fail together, and each has its own retry. */
function fitOf(chain: Chain, call: Call, route: KnownRoute | undefined): number {
  return (
    4 * Number(inTurnOf(chain, call)) +
    2 * Number(!!route && hasTried(chain, route)) +
    Number(chain.state !== 'answered')
  );
}

/** An agent that has a fallback of its own was not asked in another's place. That one, such as a router, was done without. */
function passToAgent(chain: Chain, call: Call): void {
  const first = chain.routes.at(-1);
  if (call.agent === undefined || call.agent !== chain.last.agent || call.agent === chain.lane.agent || !first) return;
  Object.assign(chain, { lane: nameOf(call), first, reason: chain.last.reason, routes: [first], isRunningOut: false });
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
  const { session, lane, call } = judging;
  const usual = slotOf(session, lane, route)?.usual;
  const failed = chain.first && slotOfChain(session, chain, chain.first)?.usual;
  if (!usual || !chain.first || call.oneLoop || usual === failed || isSince(usual, chain)) return false;
  const isStranger = call.agent !== chain.lane.agent || (call.session === undefined && !inTurnOf(chain, call));
  if (isStranger || !failed?.everyTurn) return true;
  // A usual route may be the fallback too, unless it is still due in this turn.
  const isRegular = usual.everyTurn && (hasRecurred(usual) || saysFarLess(failed, usual));
  return isRegular && !earlierOf(judging).some((other) => answeredOn(other, route));
}
