import type { FailureReason } from '../model/finding.ts';
import type { KeyedRoute } from '../model/signal.ts';
import { addReason, addStandIn, emptyImpact, type StandInWork, triedRoute } from './impact.ts';
import type { MoveKind } from './levels.ts';
import type { Answers } from './meters.ts';
import { addSlot, failedShare, slotStart } from './recent-calls.ts';
import type { RouteRecord, Trouble } from './route-record.ts';
import type { TraceRef } from './subject.ts';
import { MINUTE, SECOND } from './time.ts';

/** A failure that the route has answered after is no part of a trouble that starts this much later. */
const UNRELATED_MS = 30 * SECOND;
/** In a busy service some call has always just failed. An incident's counts reach back no further into those than this. */
const LEAD_UP_MS = 2 * MINUTE;
/** Failed calls that nothing stands in for keep an incident open while they are at least this share of the calls. */
const FAILING_SHARE = 0.2;
/** The usual call time follows about this many of the latest answers. */
const USUAL_CALLS = 1000;

interface TroubledCall {
  readonly atMs: number;
  readonly trace: TraceRef;
  /** When the session was last counted for this route. */
  readonly countedAt: number | undefined;
}

export interface FailedCall extends TroubledCall {
  readonly type: 'failure';
  readonly reason: FailureReason;
  /** `side` is a call beside the agent's own work, such as a title. */
  readonly role: 'own' | 'side' | 'stand-in';
  readonly on: KeyedRoute | undefined;
}

/** A call that another route answered, or a turn that none did. */
export interface Miss extends TroubledCall {
  readonly type: 'miss';
  readonly kind: MoveKind | 'exhausted';
  /** False for a further call or turn of a session that had already left the route. */
  readonly isNew: boolean;
  readonly reason: FailureReason | undefined;
  readonly to: KeyedRoute;
  /** A digest of the session's key. */
  readonly session: string;
  /** The session's throttle lets it through. */
  readonly alerts: boolean;
}

export function addAnswers(record: RouteRecord, answers: Answers, now: number): void {
  const { slots, calls, ms, ownMs, standInMs } = answers;
  if (ownMs === 0 && standInMs === 0) return;
  record.calledAt = now;
  for (const slot of slots) addSlot(record.recent, slot);
  record.answeredMs = Math.max(record.answeredMs, ownMs);
  if (record.trouble && ownMs >= record.trouble.lastMs)
    Object.assign(record.trouble, { answered: true, doubted: false });

  noteServed(record, Math.max(ownMs, standInMs));

  const { usual } = record;
  const kept = Math.min(1, USUAL_CALLS / (usual.calls + calls));
  record.usual = { calls: Math.round((usual.calls + calls) * kept), ms: Math.round((usual.ms + ms) * kept) };
}

export function addFailure(record: RouteRecord, call: FailedCall, now: number): Trouble {
  const { atMs, reason, role, on } = call;
  const trouble = troubleFor(record, atMs, now);
  addReason(trouble.impact.failures, reason);
  noteReason(trouble, reason, atMs);
  if (role === 'side') return trouble;
  countSession(trouble, call, now);
  if (role === 'stand-in' && on) addStandIn(trouble.impact.standIns, triedRoute(on));
  if (role === 'own' && !isThePromptsFault(reason)) {
    addSlot(record.recent, [slotStart(atMs), 0, 0, 1]);
    // The first and the last two are enough to tell how many there were, and over how long.
    if (atMs >= record.servedMs) record.failedMs = keep([...record.failedMs, atMs], 1, 2);
  }
  const isTelling = !isThePromptsFault(reason) && (role === 'stand-in' || failedShare(record.recent) >= FAILING_SHARE);
  if (!trouble.incident || isTelling) noteTrouble(record, trouble, call, now);
  return trouble;
}

/** `standIns` are the answers that came with it. The first of them began when the route failed, however long it took. */
export function addMiss(record: RouteRecord, miss: Miss, standIns: readonly StandInWork[], now: number): Trouble {
  const { atMs, kind, isNew, reason, to } = miss;
  const longestMs = Math.max(0, ...standIns.map(({ work }) => work.ms / work.calls));
  const trouble = troubleFor(record, atMs, now, atMs - longestMs);
  countSession(trouble, miss, now);
  noteTrouble(record, trouble, miss, now);
  addSlot(record.recent, [slotStart(atMs), 0, 1, 0]);
  addStandIn(trouble.impact.standIns, triedRoute(to));
  if (isNew && reason) {
    addReason(trouble.impact.blamed, reason);
    noteReason(trouble, reason, atMs);
  }
  if (kind !== 'exhausted') {
    trouble.moves = [...trouble.moves.filter((move) => move !== kind), kind];
    noteServed(record, atMs);
  } else if (atMs >= record.servedMs && !isThePromptsFault(reason)) {
    record.exhaustedMs = keep([...record.exhaustedMs, atMs], 0, 3);
  }
  return trouble;
}

/** The trouble that a call belongs to: the one at hand, unless that was a passing failure and is over. */
function troubleFor(record: RouteRecord, atMs: number, now: number, missedSinceMs?: number): Trouble {
  const { trouble } = record;
  record.calledAt = now;
  if (trouble) {
    const gapMs = (missedSinceMs ?? atMs) - trouble.lastMs;
    const isLong = missedSinceMs === undefined && atMs - trouble.firstMs > LEAD_UP_MS;
    if (trouble.incident || !trouble.answered || (gapMs <= UNRELATED_MS && !isLong)) return trouble;
  }
  const answered = record.answeredMs > atMs;
  record.trouble = { firstMs: atMs, lastMs: atMs, answered, countsFromAt: now, impact: emptyImpact(), moves: [] };
  return record.trouble;
}

function noteReason(trouble: Trouble, reason: FailureReason, atMs: number): void {
  trouble.reasonMs ??= {};
  trouble.reasonMs[reason] = Math.max(trouble.reasonMs[reason] ?? 0, atMs);
}

function noteServed(record: RouteRecord, servedMs: number): void {
  record.servedMs = Math.max(record.servedMs, servedMs);
  record.failedMs = record.failedMs.filter((atMs) => atMs > servedMs);
  record.exhaustedMs = record.exhaustedMs.filter((atMs) => atMs > servedMs);
}

function noteTrouble(record: RouteRecord, trouble: Trouble, { atMs, trace }: TroubledCall, now: number): void {
  trouble.firstMs = Math.min(trouble.firstMs, atMs);
  trouble.lastMs = Math.max(trouble.lastMs, atMs);
  if (atMs >= record.answeredMs) trouble.answered = false;
  if (trace.sampled || !trouble.trace?.sampled) trouble.trace = trace;
  if (!trouble.incident) return;
  record.troubledAt = now;
  // Trouble that comes to light late is not the route's present state, but the all-clear has to hold afresh.
  delete trouble.incident.betterAt.degraded;
}

function countSession(trouble: Trouble, { countedAt }: TroubledCall, now: number): void {
  if (countedAt !== undefined && countedAt >= trouble.countsFromAt && trouble.impact.sessions > 0) return;
  trouble.impact.sessions += 1;
  // Another replica may have started the count while this call was on its way to the record.
  trouble.countsFromAt = Math.min(trouble.countsFromAt, now);
}

function isThePromptsFault(reason: FailureReason | undefined): boolean {
  return reason === 'context_length' || reason === 'content_filter';
}

/** The `first` earliest and the `last` latest times. */
function keep(times: number[], first: number, last: number): number[] {
  times.sort((a, b) => a - b);
  return times.length > first + last ? [...times.slice(0, first), ...times.slice(-last)] : times;
}
