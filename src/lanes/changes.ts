import type { Call } from '../assemble/call.ts';
import { ownCopy } from '../common/span-text.ts';
import type { FailureReason, FallbackKind } from '../model/finding.ts';
import { betterKnown, type KnownRoute } from '../routes/routes.ts';
import type { Change, Judging } from './judging.ts';
import { beganBefore, endedBefore, type Order, orderOf, spanTime } from './order.ts';
import type { AnswerNote, CallNote, Usual } from './record.ts';
import { asksForTool, currentOf, isTroubled, type Slot } from './usual.ts';

/** Batches overtake one another by seconds. Beyond this, an answer that seems to be later may be on another clock. */
const OVERTAKEN_MS = 90_000;
/** How long an agent that has asked for a tool is taken to be waiting for it. */
const TOOL_MS = 60_000;

/** Puts another route in the place of a usual one. */
export function replace(
  judging: Judging,
  slot: Slot,
  kind: FallbackKind,
  to: KnownRoute,
  about: AnswerNote & Pick<Call, 'agent'>,
  reason?: FailureReason,
): void {
  const { lane, usual } = slot;
  const order = orderOf(about, judging.nowMs);
  if (endedBefore(order, usual.recoveredMs)) return;
  if (kind === 'switch' && cameBefore(usual, to, about, order)) return;
  const from = currentOf(usual);
  add(judging, { type: 'found', kind, lane, from, to, primary: usual.primary, reason, about });
  usual.standIn = { route: to, agent: ownCopy(about.agent), kind, from, reason, sinceMs: order.startMs };
  usual.exhausted = undefined;
  recoverIfOvertaken(judging, slot, order);
}

/**
 * Whether a late call is older than the route that it seems to replace. If the lane took a later turn for its first, it
 * starts again from this call, and that route's next turn shows the switch the way that it went.
 */
function cameBefore(usual: Usual, route: KnownRoute, call: AnswerNote, order: Order): boolean {
  if (isTroubled(usual)) return predatesTrouble(usual, order);
  if (!isOvertaken(usual, order) || !endedBefore(call, usual.firstMs)) return false;
  Object.assign(usual, { primary: route, firstMs: call.startMs, answer: undefined });
  return true;
}

/** The stand-in answered once more. */
export function stay(judging: Judging, { lane, usual }: Slot, route: KnownRoute, about: Call): void {
  const { standIn, primary } = usual;
  if (!standIn) return;
  standIn.route = betterKnown(standIn.route, route);
  usual.exhausted = undefined;
  noteBusy(usual, about);
  const { kind, from, reason } = standIn;
  add(judging, { type: 'still', kind, lane, from, to: route, primary, reason, about });
}

/** Nothing answered for a usual route. `to` is the last route that was tried. */
export function exhaust(judging: Judging, slot: Slot, to: KnownRoute, about: CallNote, reason: FailureReason): void {
  const { lane, usual } = slot;
  const order = orderOf({ startMs: about.endMs, endMs: about.endMs }, judging.nowMs);
  const { primary } = usual;
  const type = usual.exhausted ? 'still' : 'found';
  add(judging, { type, kind: 'exhausted', lane, from: primary, to, primary, reason, about });
  usual.exhausted = { route: to, atMs: usual.exhausted?.atMs ?? order.endMs };
  recoverIfOvertaken(judging, slot, order);
}

/** The primary answered. Returns whether that is a recovery, which a slow answer from before the trouble is not. */
export function primaryAnswered(judging: Judging, slot: Slot, route: KnownRoute, call: Call): boolean {
  const { usual } = slot;
  const order = orderOf(call, judging.nowMs);
  if (predatesTrouble(usual, order)) return false;
  const recovers = isTroubled(usual);
  if (recovers) recover(judging, slot, route, call, order);
  usual.primary = betterKnown(usual.primary, route);
  noteAnswer(usual, call, order);
  return recovers;
}

export function noteAnswer(usual: Usual, call: Call, order: Order): void {
  usual.firstMs ??= call.startMs;
  usual.finishes ||= call.finishReason !== undefined && !asksForTool(call);
  if (usual.answer && beganBefore(order, usual.answer.startMs)) return;
  noteBusy(usual, call);
  usual.outputTokens = call.usage?.output ?? usual.outputTokens;
  // Written in place, since a record lives long, and each new object in it is one more for the collector to move.
  usual.answer ??= { traceId: '', spanId: '', sampled: false, startMs: 0, endMs: 0 };
  usual.answer.traceId = call.traceId;
  usual.answer.spanId = call.spanId;
  usual.answer.sampled = call.sampled;
  usual.answer.startMs = order.startMs;
  usual.answer.endMs = order.endMs;
}

export function noteBusy(usual: Usual, call: Call): void {
  usual.busyFromMs = call.startMs;
  usual.busyUntilMs = call.endMs + (call.parentless === 'wrapped' && asksForTool(call) ? TOOL_MS : 0);
}

export function noteOf(answer: AnswerNote, nowMs: number): AnswerNote {
  return { ...answer, startMs: spanTime(answer.startMs, nowMs), endMs: spanTime(answer.endMs, nowMs) };
}

/** Trouble whose spans came late may be over already: the primary's later answer got here first. */
function recoverIfOvertaken(judging: Judging, slot: Slot, trouble: Order): void {
  const { answer, primary } = slot.usual;
  if (answer && isOvertaken(slot.usual, trouble))
    recover(judging, slot, primary, noteOf(answer, judging.nowMs), answer);
}

function predatesTrouble({ standIn, exhausted }: Usual, call: Order): boolean {
  return beganBefore(call, standIn?.sinceMs ?? exhausted?.atMs);
}

function isOvertaken({ answer }: Usual, call: Order): boolean {
  return !!answer && answer.startMs > call.startMs && endedBefore(call, answer.startMs, OVERTAKEN_MS);
}

function recover(judging: Judging, { lane, usual }: Slot, to: KnownRoute, about: CallNote, order: Order): void {
  const from = usual.standIn?.route ?? usual.exhausted?.route ?? to;
  add(judging, { type: 'found', kind: 'recovery', lane, from, to, primary: usual.primary, reason: undefined, about });
  usual.standIn = usual.exhausted = undefined;
  usual.recoveredMs = order.startMs;
}

function add(judging: Judging, change: Change): void {
  judging.changes = [...judging.changes, change];
}
