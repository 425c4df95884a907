import type { Chain, Lane, LaneName, SessionRecord, Usual } from '../lanes/record.ts';
import type { FailureReason, FallbackKind } from '../model/finding.ts';
import type { TraceRef } from '../model/stored.ts';
import { type KnownRoute, sameRoute } from '../routes/routes.ts';
import { type OldRecords, readFormat1 } from './old-records.ts';

/** A lane as Redis format 1 stored it. The lanes of one session were a linked list. */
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
    readonly about: TraceRef;
  };
  readonly moved?: { readonly kind: FallbackKind; readonly from: KnownRoute; readonly reason?: FailureReason };
  readonly exhausted?: KnownRoute;
}

/** An environment of `null` had been read from format 1, which knew none. */
type Format2Name = Pick<LaneName, 'service' | 'agent' | 'work'> & { readonly environment?: string | null };
type Format2Usual = Partial<Usual> & Pick<Usual, 'primary'>;
type Format2Lane = Format2Name & {
  readonly platform?: string;
  readonly chosen?: string;
  readonly usual: Format2Usual[];
};
type Format2Chain = Omit<Chain, 'lane'> & {
  readonly lane: Format2Name;
  readonly exhaustingMs?: number;
  readonly side: boolean;
};

/** Redis format 2 and folder format 1 kept a session of one lane and one route flat, and any other in `whole`. */
interface Format2Session extends Omit<Format2Lane, 'usual'>, Partial<Usual> {
  readonly whole?: { readonly lanes: Format2Lane[]; readonly chains?: Format2Chain[] };
  readonly traceId?: string;
  readonly spanId: string;
  readonly sampled: boolean;
  readonly startMs: number;
  readonly tookMs: number;
}

export function inheritSession(old: OldRecords, session: string): SessionRecord | undefined {
  const second = old.get(2, 'lane', session) as Format2Session | undefined;
  if (second) return sessionFromFormat2(second);
  const first = readFormat1<Format1Lane>(old, 'lane', session);
  return first && sessionFromFormat1(first);
}

/** Each lane's one primary becomes its only usual route. A switch that was waiting for its turn is found by the next. */
function sessionFromFormat1(first: Format1Lane): SessionRecord {
  const lanes: Lane[] = [];
  const chains: Chain[] = [];
  for (let old: Format1Lane | undefined = first; old; old = old.next) {
    const { service, agent, work, platform, primary, current, moved, exhausted, sinceMs, endMs } = old;
    if (service === undefined || work === undefined || !primary) continue;
    const { kind = 'switch', from = primary, reason } = moved ?? {};
    const standIn =
      current && !sameRoute(current, primary) ? { route: current, agent, kind, from, reason, sinceMs } : undefined;
    const usual = { primary, firstMs: 0, standIn, exhausted: exhausted && { route: exhausted, atMs: endMs } };
    lanes.push(laneOf({ service, agent, work, platform, usual: [usual] }));
    chains.push(...chainsOf(old, nameOf({ service, agent, work })));
  }
  return { lanes, chains };
}

function sessionFromFormat2(old: Format2Session): SessionRecord {
  const { whole, primary, traceId, spanId, sampled, startMs, tookMs } = old;
  if (whole || !primary) return { lanes: whole?.lanes.map(laneOf) ?? [], chains: whole?.chains?.map(chainOf) ?? [] };
  const answer = traceId === undefined ? undefined : { traceId, spanId, sampled, startMs, endMs: startMs + tookMs };
  return { lanes: [laneOf({ ...old, usual: [{ ...old, primary, answer }] })], chains: [] };
}

function nameOf({ service, environment, agent, work }: Format2Name): LaneName {
  return { service, environment: environment ?? undefined, version: undefined, agent, work };
}

function laneOf(old: Format2Lane): Lane {
  const [, provider, model] = /^([^/]*)\/(.*)$/s.exec(old.chosen ?? '') ?? [];
  return {
    ...nameOf(old),
    platform: old.platform,
    named: model === undefined ? undefined : { provider: provider || undefined, model, isChosen: true },
    answeredMs: Math.max(0, ...old.usual.map(({ answer, standIn }) => standIn?.sinceMs ?? answer?.endMs ?? 0)),
    usual: old.usual.map(usualOf),
  };
}

function usualOf(old: Format2Usual): Usual {
  const { primary, firstMs, everyTurn = true, answer, finishes = false, standIn, exhausted, recoveredMs } = old;
  const { startMs: busyFromMs = 0, endMs: busyUntilMs = 0 } = answer ?? {};
  const kept = { primary, firstMs, everyTurn, answer, finishes, standIn, exhausted, recoveredMs };
  return { ...kept, busyFromMs, busyUntilMs, outputTokens: 0 };
}

function chainOf(old: Format2Chain): Chain {
  const { first, reason, askedMs, routes, retryFromMs, closedMs, state, turnOver } = old;
  const { traceId, spanId, sampled, endMs, turnId, agent } = old.last;
  const last = { traceId, spanId, sampled, endMs, turnId, agent, reason: old.last.reason };
  const kept = { first, reason, askedMs, routes, retryFromMs, closedMs, last, state, turnOver };
  return { ...kept, lane: nameOf(old.lane), isRunningOut: old.exhaustingMs !== undefined, isSide: old.side };
}

function chainsOf({ failure, pending, current, agent }: Format1Lane, lane: LaneName): Chain[] {
  const first = failure?.route ?? current;
  if (!failure || failure.mendedMs !== undefined || !first) return [];
  const exhausting = pending?.kind === 'exhausted' ? pending : undefined;
  const { traceId = '', spanId = '', sampled = false } = exhausting?.about ?? {};
  const reason = exhausting?.reason ?? failure.reason;
  const chain: Chain = {
    lane,
    first,
    reason: failure.reason,
    askedMs: failure.lastEndMs,
    routes: exhausting ? [first, exhausting.route] : [first],
    retryFromMs: failure.firstEndMs,
    closedMs: undefined,
    last: { traceId, spanId, sampled, endMs: failure.lastEndMs, turnId: '', agent, reason },
    state: 'failed',
    turnOver: true,
    isRunningOut: exhausting !== undefined,
    isSide: false,
  };
  return [chain];
}
