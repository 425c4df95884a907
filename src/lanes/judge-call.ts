import type { Call } from '../assemble/call.ts';
import type { LaneSettings } from '../model/settings.ts';
import { dropOldChains } from './chains.ts';
import { noteAnswer } from './changes.ts';
import { followDeclared } from './declared.ts';
import { judgeAnswer } from './judge-answer.ts';
import { judgeFailure } from './judge-failure.ts';
import type { Change, JudgingCall, Ruling } from './judging.ts';
import { orderOf } from './order.ts';
import { findLane, isTroubled, type Lane, laneOf, type SessionRecord, sameLane, type Usual } from './record.ts';

export interface Verdict extends Ruling {
  readonly changes: readonly Change[];
  /** The turn as a whole may show more. */
  readonly needsTurnEnd: boolean;
}

const STEADY: Verdict = { why: 'it is on the primary', changes: [], needsTurnEnd: false };

/** Nearly every call: one more answer from a lane's only route, with nothing else going on. The full rules would agree. */
export function steadyRoute(session: Readonly<SessionRecord>, call: Call): Usual | undefined {
  const lane = session.chains || call.after || call.outcome !== 'answered' ? undefined : findLane(session, call);
  const usual = lane?.usual.length === 1 ? lane.usual[0] : undefined;
  if (!lane || !usual || usual.primary !== call.routes?.asked || usual.primary !== call.routes.answered)
    return undefined;
  const isSameSetting =
    !call.primary && lane.environment !== null && lane.platform === (call.platform ?? lane.platform);
  return isSameSetting && !isTroubled(usual) ? usual : undefined;
}

/** Edits `session` for one more call. `turn` holds the calls of its turn so far. */
export function judgeCall(
  session: SessionRecord,
  call: Call,
  turn: readonly Call[],
  settings: LaneSettings,
  nowMs: number,
): Verdict {
  const steady = steadyRoute(session, call);
  if (steady) {
    noteAnswer(steady, call, orderOf(call, nowMs));
    return STEADY;
  }
  const lane = laneOf(session, call);
  const earlier = turn.filter((other) => other.session === call.session && sameLane(other, call));
  const judging: JudgingCall = { session, settings, nowMs, changes: [], call, lane, earlier };
  lane.platform = call.platform ?? lane.platform;
  dropOldChains(judging, call);
  followDeclared(judging);
  const ruling = judge(judging);
  return { ...ruling, changes: judging.changes, needsTurnEnd: !isPlain(lane, ruling) || call.outcome !== 'answered' };
}

function judge(judging: JudgingCall): Ruling {
  const { outcome, routes, after, reason, startMs, endMs } = judging.call;
  if (after) judgeFailure(judging, { ...after, endMs: startMs, aborted: false });
  switch (outcome) {
    case 'answered':
      return routes ? judgeAnswer(judging, routes) : { why: 'its span names no model' };
    case 'failed':
      return judgeFailure(judging, { route: routes?.asked, reason: reason ?? 'unknown', endMs, aborted: false });
    case 'aborted':
      return judgeFailure(judging, { route: routes?.asked, reason: reason ?? 'timeout', endMs, aborted: true });
  }
}

/** The lane has one route, and the call was for it. */
function isPlain({ usual }: Lane, { isNew }: Ruling): boolean {
  return usual.length <= 1 && !isNew;
}
