import { type CallRoutes, changedBehindAlias, type KnownRoute, sameRoute } from '../routes/routes.ts';
import { chainBefore, isSince, predatesRecovery, runOut, slotOfFailure, startsOver } from './chains.ts';
import { primaryAnswered, replace, stay } from './changes.ts';
import { isExpected } from './declared.ts';
import { earlierOf, type JudgingCall, type Ruling } from './judging.ts';
import type { Chain } from './record.ts';
import {
  addUsual,
  currentOf,
  isFirstTurn,
  isRouteOf,
  isStandInOf,
  isTroubled,
  mainOf,
  type Slot,
  slotOf,
} from './usual.ts';

const ON_THE_PRIMARY: Ruling = { why: 'it is on the primary' };

/** Finds a failover, a reroute or a recovery in one answer. A switch needs the whole turn, unless the lane is one loop. */
export function judgeAnswer(judging: JudgingCall, { asked, answered }: CallRoutes): Ruling {
  const { session, call, lane, settings } = judging;
  // An expected model that answers for another name is what that name stands for.
  const route = asked !== answered && isExpected(settings, answered) ? asked : answered;
  const chain = chainBefore(judging, route);
  const afterFailure = chain && judgeAfterFailure(judging, chain, route);
  if (afterFailure) return afterFailure;

  const slot = slotOf(session, lane, route);
  const rerouted = reroutedSlot(judging, asked, route, slot);
  if (rerouted && !isRouteOf(rerouted.usual, route)) {
    // A library that hides a fallback behind an alias goes on to ask for the new model by its own name.
    replace(judging, rerouted, 'reroute', { ...route, doubt: route.doubt ?? 'provider' }, call);
    return { why: 'another model answered than the one asked for', standsInFor: rerouted.usual.primary };
  }
  const known = rerouted ?? slot;
  if (known) return judgeKnown(judging, known, route);
  if (isExpected(settings, route)) return { why: 'its route is expected' };
  const main = mainOf(lane.usual);
  if (!main?.everyTurn) return judgeKnown(judging, { lane, usual: addUsual(lane, route, call.startMs, true) }, route);
  if (!call.oneLoop) return { why: 'its route is new: a switch, if the turn shows that it replaced another' };
  replace(judging, { lane, usual: main }, 'switch', route, call);
  if (main.primary === route) return ON_THE_PRIMARY;
  return { why: 'it asked for another route', standsInFor: main.primary, isMove: true };
}

function judgeAfterFailure(judging: JudgingCall, chain: Chain, route: KnownRoute): Ruling | undefined {
  const { session, call, lane } = judging;
  const { first } = chain;
  if (startsOver(chain, call, route)) runOut(judging, chain);
  chain.state = 'answered';
  chain.closedMs = call.startMs;
  if (!first || sameRoute(first, route)) return undefined;
  if (!slotOf(session, lane, route) && predatesRecovery(judging, chain, first))
    return { why: 'it answered after a failure from before the recovery' };

  const mistaken = lane.usual.findIndex((one) => isSince(one, chain) && sameRoute(one.primary, route));
  if (mistaken >= 0) lane.usual = lane.usual.toSpliced(mistaken, 1);
  const main = call.oneLoop ? mainOf(lane.usual) : undefined;
  const slot = main
    ? { lane, usual: main }
    : slotOfFailure(judging, chain, first, isFirstTurn(lane, [call, ...earlierOf(judging)]));
  const { usual } = slot;
  if (isRouteOf(usual, route)) return judgeKnown(judging, slot, route);
  // The app had moved to the failed route by itself, as when its user picks a model. That route is the one to wait for.
  const wasPicked = isStandInOf(usual, first)
    ? usual.standIn?.kind === 'switch'
    : !sameRoute(usual.primary, first) && !isTroubled(usual);
  if (wasPicked && !lane.named?.isChosen) {
    usual.primary = isStandInOf(usual, first) ? currentOf(usual) : first;
    usual.answer = usual.standIn = undefined;
  }
  replace(judging, slot, 'failover', route, call, chain.reason);
  return { why: 'it answered after a failure', standsInFor: usual.primary };
}

/** The usual route that was asked for, if `route` is another model that answered for it. `own` is that model's slot. */
function reroutedSlot(judging: JudgingCall, asked: KnownRoute, route: KnownRoute, own?: Slot): Slot | undefined {
  const { session, call, lane } = judging;
  if (asked === route) {
    const usual = own ? undefined : lane.usual.find((one) => changedBehindAlias(currentOf(one), route));
    return usual && { lane, usual };
  }
  const main = call.oneLoop ? mainOf(lane.usual) : undefined;
  const slot = slotOf(session, lane, asked) ?? (main && { lane, usual: main });
  // A library may go on naming a route that the lane has left, while the one that answers is well known.
  if (slot || own) return slot;
  return { lane, usual: addUsual(lane, asked, call.startMs, isFirstTurn(lane, [call, ...earlierOf(judging)])) };
}

function judgeKnown(judging: JudgingCall, slot: Slot, route: KnownRoute): Ruling {
  const { usual } = slot;
  if (sameRoute(usual.primary, route))
    return primaryAnswered(judging, slot, route, judging.call) ? { why: 'the primary answered again' } : ON_THE_PRIMARY;
  stay(judging, slot, route, judging.call);
  return { why: 'it is still on the fallback', standsInFor: usual.primary, isMove: usual.standIn?.kind === 'switch' };
}
