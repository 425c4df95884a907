import { type CallRoutes, changedBehindAlias, type KnownRoute, sameRoute } from '../routes/routes.ts';
import { chainBefore, isSince, predatesRecovery, runOut, slotOfFailure, startsOver } from './chains.ts';
import { primaryAnswered, replace, stay } from './changes.ts';
import { isExpected } from './declared.ts';
import type { JudgingCall, Ruling } from './judging.ts';
import { beganBefore, orderOf } from './order.ts';
import { addUsual, type Chain, isTroubled } from './record.ts';
import { currentOf, isFirstTurn, isPrimaryOf, isStandInOf, mainOf, type Slot, slotOf } from './usual.ts';

/** Finds a failover, a reroute or a recovery in one answer. A switch needs the whole turn, unless the lane is one loop. */
export function judgeAnswer(judging: JudgingCall, { asked, answered }: CallRoutes): Ruling {
  const { session, call, lane, settings } = judging;
  // An expected model that answers for another name is what that name stands for.
  const route = asked !== answered && isExpected(settings, answered) ? asked : answered;
  const chain = chainBefore(judging, route);
  const ruling = (chain && judgeAfterFailure(judging, chain, route)) ?? judgeReroute(judging, asked, route);
  if (ruling) return ruling;

  const slot = slotOf(session, lane, call, route);
  if (slot) return judgeKnown(judging, slot, route);
  if (isExpected(settings, route)) return { why: 'its route is expected' };
  const main = mainOf(lane.usual);
  if (!main?.everyTurn) return judgeKnown(judging, { lane, usual: addUsual(lane, route, call.startMs, true) }, route);
  if (!call.oneLoop)
    return { why: 'its route is new: a switch, if the turn shows that it replaced another', isNew: true };
  return judgeOther(judging, { lane, usual: main }, 'switch', route, 'it asked for another route');
}

function judgeAfterFailure(judging: JudgingCall, chain: Chain, route: KnownRoute): Ruling | undefined {
  const { session, call, lane, earlier } = judging;
  const { first } = chain;
  if (startsOver(chain, call, route)) runOut(judging, chain);
  chain.state = 'answered';
  chain.closedMs = call.startMs;
  if (!first || sameRoute(first, route)) return undefined;
  if (!slotOf(session, lane, call, route) && predatesRecovery(judging, chain, first))
    return { why: 'it answered after a failure from before the recovery' };

  lane.usual = lane.usual.filter((one) => !isSince(one, chain) || !isPrimaryOf(one, route));
  const main = call.oneLoop ? mainOf(lane.usual) : undefined;
  const slot = main
    ? { lane, usual: main }
    : slotOfFailure(judging, chain, first, isFirstTurn(lane, [call, ...earlier]));
  const { usual } = slot;
  if (isPrimaryOf(usual, route) || isStandInOf(usual, route)) return judgeKnown(judging, slot, route);
  // The app had moved to the failed route by itself, as when its user picks a model. That route is the one to wait for.
  const wasPicked = isStandInOf(usual, first)
    ? usual.standIn?.kind === 'switch'
    : !isPrimaryOf(usual, first) && !isTroubled(usual);
  if (wasPicked && !lane.chosen) {
    usual.former ??= usual.primary;
    usual.primary = isStandInOf(usual, first) ? currentOf(usual) : first;
    usual.answer = usual.standIn?.answer;
    usual.standIn = undefined;
  }

  replace(judging, slot, 'failover', route, call, chain.reason);
  return { why: 'it answered after a failure', standsInFor: usual.primary };
}

function judgeReroute(judging: JudgingCall, asked: KnownRoute, route: KnownRoute): Ruling | undefined {
  const { session, call, lane, earlier } = judging;
  let slot: Slot | undefined;
  if (asked !== route) {
    const main = call.oneLoop ? mainOf(lane.usual) : undefined;
    slot = slotOf(session, lane, call, asked) ?? (main && { lane, usual: main });
    // A library may go on naming a route that the lane has left, while the one that answers is well known.
    if (!slot && slotOf(session, lane, call, route)) return undefined;
    slot ??= { lane, usual: addUsual(lane, asked, call.startMs, isFirstTurn(lane, [call, ...earlier])) };
  } else if (!slotOf(session, lane, call, route)) {
    const usual = lane.usual.find((one) => changedBehindAlias(currentOf(one), route));
    slot = usual && { lane, usual };
  }
  if (!slot) return undefined;
  if (isPrimaryOf(slot.usual, route) || isStandInOf(slot.usual, route)) return judgeKnown(judging, slot, route);
  // A library that hides a fallback behind an alias goes on to ask for the new model by its own name.
  const to: KnownRoute = { ...route, doubt: route.doubt ?? 'provider' };
  return judgeOther(judging, slot, 'reroute', to, 'another model answered than the one asked for');
}

function judgeOther(judging: JudgingCall, slot: Slot, kind: 'switch' | 'reroute', to: KnownRoute, why: string): Ruling {
  const { call, nowMs } = judging;
  const { standIn, primary } = slot.usual;
  if (kind === 'switch' && beganBefore(orderOf(call, nowMs), standIn?.sinceMs))
    return { why: 'it began before the lane last moved' };
  replace(judging, slot, kind, to, call);
  return { why, standsInFor: primary };
}

function judgeKnown(judging: JudgingCall, slot: Slot, route: KnownRoute): Ruling {
  const { usual } = slot;
  if (isPrimaryOf(usual, route)) {
    return {
      why: primaryAnswered(judging, slot, route, judging.call) ? 'the primary answered again' : 'it is on the primary',
    };
  }
  stay(judging, slot, route, judging.call);
  return { why: 'it is still on the fallback', standsInFor: usual.primary };
}
