import type { FailureReason, FallbackKind } from '../model/finding.ts';
import { type KnownRoute, sameRoute } from '../routes/routes.ts';
import { addUsual, type CallNote, type Chain, createSession, laneOf, type SessionRecord } from './record.ts';

/** A lane as Redis format 1 stored it. The lanes of one session id were a linked list. */
interface Format1Lane {
  readonly service?: string;
  readonly agent?: string;
  readonly work?: string;
  readonly next?: Format1Lane;
  readonly primary?: KnownRoute;
  readonly current?: KnownRoute;
  readonly sinceMs: number;
  readonly endMs: number;
  readonly platform?: string;
  readonly failure?: {
    readonly route?: KnownRoute;
    readonly reason: FailureReason;
    readonly firstEndMs: number;
    readonly lastEndMs: number;
    readonly mendedMs?: number;
  };
  readonly pending?: {
    readonly kind: 'switch' | 'exhausted';
    readonly route: KnownRoute;
    readonly reason?: FailureReason;
    readonly about: CallNote;
  };
  readonly moved?: { readonly kind: FallbackKind; readonly from: KnownRoute; readonly reason?: FailureReason };
  readonly exhausted?: KnownRoute;
}

/** Each lane's one primary becomes its only usual route. A switch that was waiting for its turn is found by the next. */
export function upgradeSession(stored: unknown): SessionRecord {
  const session = createSession();
  for (let old = stored as Format1Lane | undefined; old; old = old.next) {
    const { service, agent, work, primary, current, moved, exhausted } = old;
    if (service === undefined || work === undefined || !primary) continue;
    const lane = laneOf(session, { service, agent, work });
    lane.environment = null;
    lane.platform = old.platform;
    const usual = addUsual(lane, primary, 0, true);
    if (current && !sameRoute(current, primary)) {
      const { kind = 'switch', from = primary, reason } = moved ?? {};
      usual.standIn = { route: current, agent, kind, from, reason, sinceMs: old.sinceMs };
    }
    usual.exhausted = exhausted && { route: exhausted, atMs: old.endMs };
    const chain = chainOf(old, { service, environment: null, agent, work });
    if (chain) session.chains = [...(session.chains ?? []), chain];
  }
  return session;
}

function chainOf({ failure, pending, current, agent }: Format1Lane, lane: Chain['lane']): Chain | undefined {
  const first = failure?.route ?? current;
  if (!failure || failure.mendedMs !== undefined || !first) return undefined;
  const exhausting = pending?.kind === 'exhausted' ? pending : undefined;
  const { traceId = '', spanId = '', sampled = false } = exhausting?.about ?? {};
  const reason = exhausting?.reason ?? failure.reason;
  return {
    lane,
    routes: exhausting ? [first, exhausting.route] : [first],
    first,
    reason: failure.reason,
    askedMs: failure.lastEndMs,
    retryFromMs: failure.firstEndMs,
    closedMs: undefined,
    last: { traceId, spanId, sampled, endMs: failure.lastEndMs, turnId: '', agent, reason, lone: true },
    state: 'failed',
    turnOver: true,
    exhaustingMs: exhausting && failure.lastEndMs,
    side: false,
    shared: false,
  };
}
