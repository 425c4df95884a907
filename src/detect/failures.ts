import type { FailureReason } from '../model/finding.ts';
import { type KnownRoute, sameRoute } from '../routes/routes.ts';
import type { Failure, Lane, LaneCall } from './lane.ts';
import { RETRY_WINDOW_MS, SLACK_MS, TURN_IDLE_MS } from './times.ts';

/** Whether a failure seen earlier still bears on this call. */
export function hasLiveFailure({ failure }: Lane, call: LaneCall): boolean {
  if (!failure || failure.mendedMs !== undefined) return false;
  return isRecent(failure, call);
}

function isRecent({ lastEndMs, traceId }: Failure, call: LaneCall): boolean {
  return traceId === call.traceId || call.startMs - lastEndMs <= (call.shared ? RETRY_WINDOW_MS : TURN_IDLE_MS);
}

export function noteFailure(
  lane: Lane,
  call: LaneCall,
  { route, reason, endMs }: { route: KnownRoute | undefined; reason: FailureReason; endMs: number },
): void {
  const { failure } = lane;
  if (!failure || !hasLiveFailure(lane, call)) {
    lane.failure = { route, reason, several: false, firstEndMs: endMs, lastEndMs: endMs, traceId: call.traceId };
    return;
  }
  failure.traceId = call.traceId;
  failure.lastEndMs = Math.max(failure.lastEndMs, endMs);
  if (route && failure.route && !sameRoute(route, failure.route)) failure.several = true;
  if (isLanes(lane, failure.route) && !(route && isLanes(lane, route))) return;
  failure.route = route;
  if (reason !== 'unknown') failure.reason = reason;
}

/** The lane's route answered. Calls that were already under way may still be retries of the failure. */
export function mendFailure(lane: Lane, call: LaneCall): void {
  const { failure } = lane;
  if (!failure || call.startMs < failure.firstEndMs - SLACK_MS) return;
  failure.mendedMs ??= call.startMs;
  if (failure.traceId === call.traceId) failure.traceId = undefined;
}

/** The reason of the failure that made the lane try `route`, if one did. */
export function explanationFor(lane: Lane, call: LaneCall, route: KnownRoute): FailureReason | undefined {
  const { failure } = lane;
  if (!failure || call.startMs < failure.firstEndMs - SLACK_MS) return undefined;
  const isMended = call.startMs >= (failure.mendedMs ?? Number.POSITIVE_INFINITY) && failure.traceId !== call.traceId;
  if (isMended || !isRecent(failure, call)) return undefined;
  const onlyRetried =
    !failure.several && failure.route && !isLanes(lane, failure.route) && sameRoute(failure.route, route);
  return onlyRetried ? undefined : failure.reason;
}

/** A failure that names no route is taken to be of the lane's. */
function isLanes({ current }: Lane, route: KnownRoute | undefined): boolean {
  return !route || !current || sameRoute(route, current);
}
