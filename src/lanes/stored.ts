import type { KnownRoute } from '../routes/routes.ts';
import { addUsual, createSession, laneOf, type SessionRecord, type StandIn } from './record.ts';

/**
 * A session's record as it lies in memory, in Redis and in the state folder, so this shape is a stored format.
 *
 * Most sessions have one lane with one usual route. Those are kept flat, in this one object, which halves their size and
 * spares each call a dozen cache misses. Any other session is in `whole`. The rules only ever see the whole form.
 */
export interface StoredSession {
  whole: SessionRecord | undefined;
  service: string;
  environment: string | undefined | null;
  agent: string | undefined;
  work: string;
  platform: string | undefined;
  chosen: string | undefined;
  /** Absent in a new record, and in one that is `whole`. */
  primary: KnownRoute | undefined;
  firstMs: number | undefined;
  finishes: boolean;
  standIn: StandIn | undefined;
  recoveredMs: number | undefined;
  /** The primary's latest answer, if it has given one. */
  traceId: string | undefined;
  spanId: string;
  sampled: boolean;
  startMs: number;
  tookMs: number;
}

export function createStored(): StoredSession {
  return {
    whole: undefined,
    service: '',
    environment: undefined,
    agent: undefined,
    work: '',
    platform: undefined,
    chosen: undefined,
    primary: undefined,
    firstMs: undefined,
    finishes: false,
    standIn: undefined,
    recoveredMs: undefined,
    traceId: undefined,
    spanId: '',
    sampled: false,
    startMs: 0,
    tookMs: 0,
  };
}

/** Runs a rule on the whole form, and stores what it leaves. */
export function edit<R>(stored: StoredSession, rule: (session: SessionRecord) => R): R {
  const session = unpack(stored);
  const result = rule(session);
  pack(stored, session);
  return result;
}

export function unpack(stored: Readonly<StoredSession>): SessionRecord {
  const { whole, primary, traceId, spanId, sampled, startMs, tookMs } = stored;
  if (whole || !primary) return whole ?? createSession();
  const session = createSession();
  const lane = laneOf(session, stored);
  lane.platform = stored.platform;
  lane.chosen = stored.chosen;
  const usual = addUsual(lane, primary, stored.firstMs, true);
  usual.finishes = stored.finishes;
  usual.standIn = stored.standIn;
  usual.recoveredMs = stored.recoveredMs;
  usual.answer = traceId === undefined ? undefined : { traceId, spanId, sampled, startMs, endMs: startMs + tookMs };
  return session;
}

export function pack(stored: StoredSession, session: SessionRecord): void {
  const lane = session.lanes.length === 1 && !session.chains ? session.lanes[0] : undefined;
  const usual = lane?.usual.length === 1 ? lane.usual[0] : undefined;
  if (!lane || !usual?.everyTurn || usual.former || usual.exhausted) {
    if (!stored.whole) Object.assign(stored, createStored());
    stored.whole = session;
    return;
  }
  const { answer } = usual;
  stored.whole = undefined;
  stored.service = lane.service;
  stored.environment = lane.environment;
  stored.agent = lane.agent;
  stored.work = lane.work;
  stored.platform = lane.platform;
  stored.chosen = lane.chosen;
  stored.primary = usual.primary;
  stored.firstMs = usual.firstMs;
  stored.finishes = usual.finishes;
  stored.standIn = usual.standIn;
  stored.recoveredMs = usual.recoveredMs;
  stored.traceId = answer?.traceId;
  stored.spanId = answer?.spanId ?? '';
  stored.sampled = answer?.sampled ?? false;
  stored.startMs = answer?.startMs ?? 0;
  stored.tookMs = answer ? Math.round(answer.endMs - answer.startMs) : 0;
}
