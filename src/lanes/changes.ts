import type { Call } from '../assemble/call.ts';
import type { FailureReason, FallbackKind } from '../model/finding.ts';
import { betterKnown, type KnownRoute, sameRoute } from '../routes/routes.ts';
import type { Judging } from './judging.ts';
import { beganBefore, endedBefore, type Order, orderOf, spanTime } from './order.ts';
import { type CallNote, isTroubled, nameOf, type Usual } from './record.ts';
import { asksForTool, currentOf, type Slot } from './usual.ts';

/** Batches overtake one another by seconds. Beyond this, an answer that seems to be later may be on another clock. */
const OVERTAKEN_MS = 90_000;

/** Puts another route in the place of a usual one. */
export function replace(
  judging: Judging,
  slot: Slot,
  kind: FallbackKind,
  to: KnownRoute,
  about: Call,
  reason?: FailureReason,
): void {
  const { lane, usual } = slot;
  const order = orderOf(about, judging.nowMs);
  if (endedBefore(order, usual.recoveredMs)) return;
  const isOld = endedBefore(order, usual.standIn?.sinceMs) && beganBefore(order, usual.standIn?.sinceMs);
  const from = isOld ? usual.primary : currentOf(usual);
  judging.changes.push({ type: 'found', kind, lane, from, to, primary: usual.primary, reason, about });
  if (isOld) return;
  usual.standIn = { route: to, agent: nameOf(about).agent, kind, from, reason, sinceMs: order.startMs };
  usual.exhausted = undefined;
  recoverIfOvertaken(judging, slot, order);
}

/** The stand-in answered once more. */
export function stay({ changes }: Judging, { lane, usual }: Slot, route: KnownRoute, about: Call): void {
  const { standIn, primary } = usual;
  if (!standIn) return;
  standIn.route = betterKnown(standIn.route, route);
  usual.exhausted = undefined;
  const { kind, from, reason } = standIn;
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
  const { traceId, spanId, sampled } = call;
  const { answer } = usual;
  usual.firstMs ??= call.startMs;
  usual.finishes ||= call.finishReason !== undefined && !asksForTool(call);
  if (!answer) {
    usual.answer = { traceId, spanId, sampled, startMs: order.startMs, endMs: order.endMs };
  } else if (!beganBefore(order, answer.startMs)) {
    // Edited in place, since nearly every call comes through here.
    answer.traceId = traceId;
    answer.spanId = spanId;
    answer.sampled = sampled;
    answer.startMs = order.startMs;
    answer.endMs = order.endMs;
  }
}

/** Trouble whose spans came late may be over already: the primary's later answer got here first. */
function recoverIfOvertaken(judging: Judging, slot: Slot, trouble: Order): void {
  const { answer, primary } = slot.usual;
  if (!answer || answer.startMs <= trouble.startMs || !endedBefore(trouble, answer.startMs, OVERTAKEN_MS)) return;
  recover(judging, slot, primary, { ...answer, endMs: spanTime(answer.endMs, judging.nowMs) }, answer);
}

function recover({ changes }: Judging, { lane, usual }: Slot, to: KnownRoute, about: CallNote, order: Order): void {
  const from = usual.standIn?.route ?? usual.exhausted?.route ?? to;
  const primary = sameRoute(usual.primary, to) ? usual.primary : to;
  changes.push({ type: 'found', kind: 'recovery', lane, from, to, primary, reason: undefined, about });
  usual.standIn = usual.exhausted = undefined;
  usual.recoveredMs = order.startMs;
}
