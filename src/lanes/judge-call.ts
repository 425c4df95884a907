import type { Call } from '../assemble/call.ts';
import type { LaneSettings } from '../model/settings.ts';
import { dropChain, dropOldChains } from './chains.ts';
import { followDeclared } from './declared.ts';
import { judgeAnswer } from './judge-answer.ts';
import { judgeFailure } from './judge-failure.ts';
import type { Change, JudgingCall, Ruling } from './judging.ts';
import { type Lane, laneOf, type SessionRecord, sameLane } from './record.ts';

export interface Verdict extends Ruling {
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
  const earlier = turn.filter((other) => other.session === call.session && sameLane(other, call));
  const judging: JudgingCall = { session, settings, nowMs, changes: [], call, lane, earlier };
  lane.platform = call.platform ?? lane.platform;
  dropOldChains(judging, call);
  followDeclared(judging);
  const ruling = judge(judging);
  // A chain that ended in a stand-in's answer explains nothing more. With no session, other requests may be in it still.
  if (session.chains && ruling.standsInFor && call.outcome === 'answered' && call.session !== undefined) {
    for (const chain of session.chains) if (chain.state === 'answered') dropChain(judging, chain);
  }
  const needsTurnEnd = !isPlain(lane, ruling) || call.outcome !== 'answered';
  const { why, standsInFor, isSideCall, due } = ruling;
  const isMove = !!standsInFor && judging.changes.some(({ kind }) => kind === 'switch');
  return { why, standsInFor, isSideCall, due, isMove, changes: judging.changes, needsTurnEnd };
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
