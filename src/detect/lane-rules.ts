import type { FailureReason, FallbackKind } from '../model/finding.ts';
import type { LaneSettings } from '../model/settings.ts';
import {
  betterKnown,
  type CallRoutes,
  changedBehindAlias,
  type KnownRoute,
  sameHost,
  sameRoute,
} from '../routes/routes.ts';
import { isExpected, namedPrimary } from './declared.ts';
import { explanationFor, hasLiveFailure, mendFailure, noteFailure } from './failures.ts';
import type { CallNote, Lane, LaneCall, Move, Pending, Verdict } from './lane.ts';
import { CLOCK_JUMP_MS, SLACK_MS, TURN_IDLE_MS } from './times.ts';

/** A lane that has asked for a route. */
type Started = Lane & { primary: KnownRoute; current: KnownRoute };

const isStarted = (lane: Lane): lane is Started => lane.current !== undefined;

const STEADY: Verdict = { moves: [], away: false, pending: false, late: false, why: 'it is on the primary' };

/** Nearly every call: one more answer from the primary, with nothing else going on. The rules below would agree. */
function isSteady(lane: Lane, call: LaneCall): boolean {
  if (call.outcome !== 'answered' || lane.current !== call.routes?.answered || lane.current !== lane.primary)
    return false;
  if (lane.pending || lane.exhausted || call.after || (lane.failure && lane.failure.mendedMs === undefined))
    return false;
  const inOrder = call.startMs >= lane.startMs && call.endMs >= lane.endMs;
  return inOrder && lane.current !== undefined && (call.platform === undefined || call.platform === lane.platform);
}

/** The rules of detection: edits `lane` for one more call. It touches nothing else, so it may run again on a copy. */
export function judgeCall(lane: Lane, call: LaneCall, settings: LaneSettings): Verdict {
  if (isSteady(lane, call)) {
    lane.startMs = call.startMs;
    lane.endMs = call.endMs;
    return STEADY;
  }
  const moves: Move[] = [];
  const age = lane.startMs - call.endMs;
  if (isStarted(lane) && age > SLACK_MS && age < CLOCK_JUMP_MS) {
    const late = call.outcome === 'answered' && !!call.routes && !sameRoute(call.routes.answered, lane.current);
    return { moves, away: false, pending: !!lane.pending, late, why: 'newer calls have been judged' };
  }
  if (lane.pending && isNewTurn(lane, lane.pending, call)) moves.push(...endTurn(lane, lane.endMs));

  const why = judge(lane, call, settings, moves);
  lane.startMs = age >= CLOCK_JUMP_MS ? call.startMs : Math.max(lane.startMs, call.startMs);
  lane.endMs = age >= CLOCK_JUMP_MS ? call.endMs : Math.max(lane.endMs, call.endMs);
  return { moves, away: isAway(lane, call), pending: !!lane.pending, late: false, why };
}

/** Reports what waited for the end of the turn. `lastEndMs` is the end of the last call that the caller knows of. */
export function endTurn(lane: Lane, lastEndMs: number): Move[] {
  const { pending } = lane;
  // A later finding is another replica's, in a turn that may still be going on.
  if (!pending || !isStarted(lane) || pending.startMs > lastEndMs) return [];
  lane.pending = undefined;
  const { kind, route, reason, about } = pending;
  if (kind === 'switch') return [move(lane, kind, route, { about, startMs: pending.startMs })];
  const type = lane.exhausted ? 'still' : 'found';
  lane.exhausted = route;
  return [{ type, kind, from: lane.primary, to: route, primary: lane.primary, reason, about }];
}

/** Whether a call is on a route other than the primary, and not as a side call. */
export function isAway({ primary, current, pending }: Readonly<Lane>, { outcome, routes }: LaneCall): boolean {
  if (!primary || !current || !routes || (outcome === 'answered' && current === primary)) return false;
  const onFallback = sameRoute(routes.answered, current) || (outcome === 'failed' && pending?.kind === 'exhausted');
  return onFallback && !sameRoute(routes.answered, primary);
}

function judge(lane: Lane, call: LaneCall, settings: LaneSettings, moves: Move[]): string {
  lane.platform = call.platform ?? lane.platform;
  const asked = call.after?.route ?? call.routes?.asked;
  if (asked && takesAsPrimary(lane, call, asked, settings)) {
    lane.primary = lane.current = namedPrimary(settings, call, asked) ?? asked;
    lane.sinceMs = call.startMs;
  }
  if (call.after) noteFailure(lane, call, { ...call.after, endMs: call.startMs });
  if (call.outcome === 'failed') return judgeFailure(lane, call, settings);
  if (call.outcome === 'aborted') {
    if (lane.pending?.kind === 'exhausted') lane.pending = undefined;
    return 'the caller aborted it';
  }
  if (!call.routes || !isStarted(lane)) return 'the lane has no primary yet';
  return judgeAnswer(lane, call, call.routes, settings, moves);
}

function takesAsPrimary(lane: Lane, call: LaneCall, asked: KnownRoute, settings: LaneSettings): boolean {
  // An app's classifier may run first. Expected as it is, it must not make the main model look like the change.
  const expected = isExpected(settings, asked);
  if (!isStarted(lane))
    return !expected || call.outcome === 'failed' || !!call.after || !!namedPrimary(settings, call, asked);
  if (!lane.moved && !expected) {
    // Calls are judged as they end, so of two parallel calls the one asked first may come second.
    if (call.startMs < lane.sinceMs && !sameRoute(asked, lane.primary)) return true;
    if (isExpected(settings, lane.primary) && !hasLiveFailure(lane, call)) return true;
  }
  // Wrapped calls are unrelated requests, and each may use any model. Only a failure ties one to the next.
  const unrelated = call.shared === 'wrapped' && lane.current === lane.primary && !hasLiveFailure(lane, call);
  return unrelated && !lane.exhausted && !sameRoute(asked, lane.current);
}

function judgeFailure(lane: Lane, call: LaneCall, settings: LaneSettings): string {
  const route = call.routes?.asked;
  const reason = call.reason ?? 'unknown';
  if (route && isStarted(lane) && !hasLiveFailure(lane, call) && isSideCall(lane, call, route))
    return 'it failed, as a side call';
  const isOnlyExpected = !!route && !hasLiveFailure(lane, call) && isExpected(settings, route);
  noteFailure(lane, call, { route, reason, endMs: call.endMs });
  if (!route || !isStarted(lane)) return 'it failed, on a route that its span does not name';
  if (sameRoute(route, lane.primary)) {
    if (lane.pending?.kind === 'switch') lane.pending = undefined;
    return 'it failed on the primary';
  }
  if (isOnlyExpected && !sameRoute(route, lane.current)) return 'it failed on an expected route';
  hold(lane, call, 'exhausted', route);
  return 'it failed away from the primary: exhausted, if the turn ends on it';
}

/** The turn has had its answer, so a call to another of the provider's models is a title or the like. */
function isSideCall({ current, primary }: Started, call: LaneCall, route: KnownRoute): boolean {
  return call.followsAnswer && sameHost(route, current) && !sameRoute(route, current) && !sameRoute(route, primary);
}

function judgeAnswer(lane: Started, call: LaneCall, routes: CallRoutes, settings: LaneSettings, moves: Move[]): string {
  // An expected model that answers for another name is what that name stands for.
  const route =
    routes.asked !== routes.answered && isExpected(settings, routes.answered) ? routes.asked : routes.answered;
  if (sameRoute(route, lane.current)) return stay(lane, call, route, moves);

  const cause = { about: call, startMs: call.startMs };
  const reason = explanationFor(lane, call, route);
  if (reason === undefined && call.startMs < lane.sinceMs - SLACK_MS) return 'it began before the lane last moved';
  if (sameRoute(route, lane.primary)) {
    moves.push(move(lane, 'recovery', route, cause));
    return 'the primary answered again';
  }
  if (reason !== undefined) {
    moves.push(move(lane, 'failover', route, { ...cause, reason }));
    return 'it answered after a failure';
  }
  if (lane.pending?.kind === 'exhausted') lane.pending = undefined;
  if (isExpected(settings, route)) return 'its route is expected';
  if (routes.asked !== route || changedBehindAlias(lane.current, route)) {
    // A library that hides a fallback behind an alias goes on to ask for the new model by its own name.
    moves.push(move(lane, 'reroute', { ...route, doubt: route.doubt ?? 'provider' }, cause));
    return 'another model answered than the one asked for';
  }
  if (!sameHost(route, lane.current)) {
    moves.push(move(lane, 'switch', route, cause));
    return 'it asked for another provider';
  }
  if (call.startMs < lane.endMs - SLACK_MS && !hasLiveFailure(lane, call) && !lane.pending) {
    return 'it ran beside another call, as a side call';
  }
  const isHeld = lane.pending && lane.pending.about.traceId === call.traceId && sameRoute(lane.pending.route, route);
  if (!isHeld) hold(lane, call, 'switch', route);
  return 'it asked for another model: a switch, if the turn ends on it';
}

function stay(lane: Started, call: LaneCall, route: KnownRoute, moves: Move[]): string {
  const { exhausted, moved } = lane;
  const onPrimary = lane.current === lane.primary || sameRoute(lane.current, lane.primary);
  lane.current = betterKnown(lane.current, route);
  lane.pending = lane.exhausted = undefined;
  mendFailure(lane, call);
  if (onPrimary) lane.primary = lane.current;
  const { primary } = lane;

  if (onPrimary && exhausted) {
    const about = noteOf(lane, call);
    moves.push({ type: 'found', kind: 'recovery', from: exhausted, to: route, primary, reason: undefined, about });
    return 'the primary answered again';
  }
  if (onPrimary || !moved) return 'it is on the primary';
  const { kind, from, reason } = moved;
  moves.push({ type: 'still', kind, from, to: route, primary, reason, about: noteOf(lane, call) });
  return 'it is still on the fallback';
}

function move(
  lane: Started,
  kind: FallbackKind,
  to: KnownRoute,
  { about, startMs, reason }: { about: CallNote; startMs: number; reason?: FailureReason },
): Move {
  const from = lane.current;
  if (kind === 'recovery') lane.primary = betterKnown(lane.primary, to);
  lane.current = kind === 'recovery' ? lane.primary : to;
  lane.sinceMs = startMs;
  lane.moved = { kind, from, reason };
  lane.failure = lane.pending = lane.exhausted = undefined;
  return { type: 'found', kind, from, to, primary: lane.primary, reason, about: noteOf(lane, about) };
}

function hold(lane: Lane, call: LaneCall, kind: Pending['kind'], route: KnownRoute): void {
  const { reason, startMs, straggler } = call;
  lane.pending = { kind, route, reason, startMs, about: noteOf(lane, call), turnOver: straggler };
}

/** Catches the end of a turn that no timer saw: in a file, in one large batch, or on another replica. */
function isNewTurn(lane: Lane, pending: Pending, call: LaneCall): boolean {
  return call.startMs - lane.endMs > TURN_IDLE_MS || (pending.turnOver && call.traceId !== pending.about.traceId);
}

/** A copy, so that the lane keeps none of the trace. */
function noteOf(
  lane: Lane,
  { service, environment, traceId, spanId, endMs, sampled, finishReason }: CallNote,
): CallNote {
  return { service, environment, traceId, spanId, endMs, sampled, finishReason, platform: lane.platform };
}
