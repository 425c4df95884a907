import type { Call } from '../assemble/call.ts';
import type { FailureReason, FallbackKind } from '../model/finding.ts';
import { betterKnown, type KnownRoute, sameRoute } from '../routes/routes.ts';
import type { Judging } from './judging.ts';
import { beganBefore, endedBefore, type Order, orderOf, spanTime } from './order.ts';
import { type AnswerNote, type CallNote, isTroubled, ownCopy, type Usual } from './record.ts';
import { asksForTool, currentOf, type Slot } from './usual.ts';

/** Batches overtake one another by seconds. Beyond this, an answer that seems to be later may be on another clock. */
const OVERTAKEN_MS = 90_000;

/** The call that a finding is about, or the note that a lane kept of it. */
type Answer = CallNote & Pick<Call, 'startMs' | 'agent'>;

/** Puts another route in the place of a usual one. */
export function replace(
  judging: Judging,
  slot: Slot,
  kind: FallbackKind,
  to: KnownRoute,
  about: Answer,
  reason?: FailureReason,
): void {
  const { lane, usual } = slot;
  const order = orderOf(about, judging.nowMs);
  if (endedBefore(order, usual.recoveredMs)) return;
  if (kind === 'switch' && cameFirst(usual, about, order)) {
    // The lane took the switch for its beginning, since the turn before it was late.
    const { answer, primary } = usual;
    Object.assign(usual, { primary: to, firstMs: about.startMs, answer: undefined });
    if (answer) replace(judging, slot, kind, primary, { ...noteOf(answer, judging.nowMs), agent: about.agent });
    return;
  }
  const isOld = endedBefore(order, usual.standIn?.sinceMs) && beganBefore(order, usual.standIn?.sinceMs);
  const from = isOld ? usual.primary : currentOf(usual);
  judging.changes.push({ type: 'found', kind, lane, from, to, primary: usual.primary, reason, about });
  if (isOld) return;
  usual.standIn = { route: to, agent: ownCopy(about.agent), kind, from, reason, sinceMs: order.startMs };
  usual.exhausted = undefined;
  recoverIfOvertaken(judging, slot, order);
}

/** The stand-in answered once more. */
export function stay({ changes, nowMs }: Judging, { lane, usual }: Slot, route: KnownRoute, about: Call): void {
  const { standIn, primary } = usual;
  if (!standIn) return;
  standIn.route = betterKnown(standIn.route, route);
  usual.exhausted = undefined;
  const { kind, from, reason } = standIn;
  if (kind === 'switch') standIn.answer = latest(standIn.answer, about, orderOf(about, nowMs));
  changes.push({ type: 'still', kind, lane, from, to: route, primary, reason, about });
}

/** Nothing answered for a usual route. `to` is the last route that was tried. */
export function exhaust(judging: Judging, slot: Slot, to: KnownRoute, about: CallNote, reason: FailureReason): void {
  const { lane, usual } = slot;
  const order = orderOf({ startMs: about.endMs, endMs: about.endMs }, judging.nowMs);
  if (endedBefore(order, usual.recoveredMs)) return;
  const { primary } = usual;
  const type = usual.exhausted ? 'still' : 'found';
  judging.changes.push({ type, kind: 'exhausted', lane, from: primary, to, primary, reason, about });
  usual.exhausted = { route: to, atMs: usual.exhausted?.atMs ?? order.endMs };
  recoverIfOvertaken(judging, slot, order);
}

/** The primary answered. Returns whether that is a recovery. */
export function primaryAnswered(judging: Judging, slot: Slot, route: KnownRoute, call: Call): boolean {
  const { usual } = slot;
  const order = orderOf(call, judging.nowMs);
  const troubleMs = usual.standIn?.sinceMs ?? usual.exhausted?.atMs;
  if (beganBefore(order, troubleMs)) return false;
  const recovers = isTroubled(usual);
  if (recovers) recover(judging, slot, route, call, order);
  usual.primary = sameRoute(usual.primary, route) ? betterKnown(usual.primary, route) : route;
  usual.former = undefined;
  noteAnswer(usual, call, order);
  return recovers;
}

export function noteAnswer(usual: Usual, call: Call, order: Order): void {
  usual.firstMs ??= call.startMs;
  usual.finishes ||= call.finishReason !== undefined && !asksForTool(call);
  usual.answer = latest(usual.answer, call, order);
}

function latest(answer: AnswerNote | undefined, { traceId, spanId, sampled }: Call, order: Order): AnswerNote {
  if (answer && beganBefore(order, answer.startMs)) return answer;
  return { traceId, spanId, sampled, startMs: order.startMs, endMs: order.endMs };
}

/** Trouble whose spans came late may be over already: the primary's later answer got here first. */
function recoverIfOvertaken(judging: Judging, slot: Slot, trouble: Order): void {
  const { answer, primary } = slot.usual;
  if (answer && overtook(answer, trouble)) recover(judging, slot, primary, noteOf(answer, judging.nowMs), answer);
}

function overtook(answer: AnswerNote, late: Order): boolean {
  return answer.startMs > late.startMs && endedBefore(late, answer.startMs, OVERTAKEN_MS);
}

/** Whether a late call is older than all that is known of the usual route. */
function cameFirst(usual: Usual, call: Answer, order: Order): boolean {
  return (
    !isTroubled(usual) &&
    (!usual.answer || overtook(usual.answer, order)) &&
    endedBefore(call, usual.firstMs, OVERTAKEN_MS)
  );
}

export function noteOf(answer: AnswerNote, nowMs: number): CallNote & Order {
  return { ...answer, startMs: spanTime(answer.startMs, nowMs), endMs: spanTime(answer.endMs, nowMs) };
}

function recover({ changes }: Judging, { lane, usual }: Slot, to: KnownRoute, about: CallNote, order: Order): void {
  const from = usual.standIn?.route ?? usual.exhausted?.route ?? to;
  const primary = sameRoute(usual.primary, to) ? usual.primary : to;
  changes.push({ type: 'found', kind: 'recovery', lane, from, to, primary, reason: undefined, about });
  usual.standIn = usual.exhausted = undefined;
  usual.recoveredMs = order.startMs;
}
