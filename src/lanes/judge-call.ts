import type { Call } from '../assemble/call.ts';
import { ownCopy } from '../common/span-text.ts';
import type { LaneSettings } from '../model/settings.ts';
import { sameRoute } from '../routes/routes.ts';
import { dropChain, dropStaleChains } from './chains.ts';
import { followNamed } from './declared.ts';
import { judgeAnswer } from './judge-answer.ts';
import { judgeFailure } from './judge-failure.ts';
import type { Change, JudgingCall, Ruling } from './judging.ts';
import type { Lane, SessionRecord } from './record.ts';
import { isTroubled, laneOf, NONE } from './usual.ts';

export interface Verdict {
  readonly ruling: Ruling;
  readonly changes: readonly Change[];
  /** The turn as a whole may show more. */
  readonly needsTurnEnd: boolean;
}

/** Edits `session` for one more call. `turn` holds the calls of its turn so far. */
export function judgeCall(
  session: SessionRecord,
  call: Call,
  turn: readonly Call[],
  settings: LaneSettings,
  nowMs: number,
): Verdict {
  const lane = laneOf(session, call);
  const judging: JudgingCall = { session, settings, nowMs, changes: NONE, call, lane, turn };
  if (call.platform !== undefined && call.platform !== lane.platform) lane.platform = ownCopy(call.platform);
  dropStaleChains(judging);
  followNamed(judging);
  const ruling = judge(judging);
  if (call.outcome === 'answered') lane.answeredMs = call.endMs;
  // A chain that a stand-in has answered explains nothing more. With no session, other requests may be in it still.
  if (ruling.standsInFor && call.session !== undefined)
    for (const chain of session.chains) if (chain.state === 'answered') dropChain(judging, chain);
  return { ruling, changes: judging.changes, needsTurnEnd: !isPlain(lane, call) };
}

/** The lane has one route, which is in no trouble, and the call is an answer from it. */
export function isPlain({ usual }: Lane, { outcome, routes }: Call): boolean {
  const only = usual.length === 1 ? usual[0] : undefined;
  return !!only && !!routes && outcome === 'answered' && !isTroubled(only) && sameRoute(only.primary, routes.answered);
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
