import { sameModel } from '../routes/model-names.ts';
import type { RouteCache } from '../routes/route-cache.ts';
import type { LaneCall } from './lane.ts';
import { rootOf } from './placement.ts';
import { SLACK_MS } from './times.ts';
import type { Attempt } from './trace.ts';

/** One attempt at a model, with all that its span, its ancestors and its duplicates say of it. */
export interface Call extends LaneCall {
  readonly session: string | undefined;
  readonly dialect: string;
}

export function callOf(attempt: Attempt, routes: RouteCache): Call {
  const { call, place, trace } = attempt;
  const session = place.session ?? trace.session;
  const wanted = place.wanted?.wanted;
  const root = rootOf(attempt);
  return {
    service: attempt.service,
    environment: attempt.environment,
    traceId: attempt.traceId,
    spanId: attempt.spanId,
    startMs: attempt.startMs,
    endMs: attempt.endMs,
    sampled: attempt.sampled,
    dialect: attempt.dialect,
    outcome: call.outcome,
    routes: routes.get(call, wanted && wanted.model === call.requestModel ? wanted.provider : undefined),
    reason: call.reason,
    finishReason: call.finishReason,
    session,
    agent: place.agent,
    work: call.work ?? 'text',
    platform: place.platform,
    after: call.after || wanted ? hiddenFailure(attempt, routes) : undefined,
    shared: session === undefined && !place.inRequest ? place.parentless : undefined,
    straggler: root?.passed === true && attempt.endMs <= root.endMs + SLACK_MS,
    followsAnswer: call.outcome === 'failed' && followsAnswer(attempt),
  };
}

/** A failure with no span: the call's own span tells of it, or the chain above it had another first choice. */
function hiddenFailure({ call, place }: Attempt, routes: RouteCache): LaneCall['after'] {
  const firstChoice = place.wanted?.role === 'alternatives' && !place.enclosing ? place.wanted.wanted : undefined;
  const skipped = firstChoice?.model && call.requestModel && !sameModel(firstChoice.model, call.requestModel);
  const failed = call.after ?? (skipped ? firstChoice : undefined);
  const route =
    failed && routes.get({ outcome: 'failed', provider: failed.provider, requestModel: failed.model })?.asked;
  return route && { route, reason: call.after?.reason ?? 'unknown' };
}

function followsAnswer({ trace, call, place }: Attempt): boolean {
  return trace.judged.some(
    (other) => other.call.outcome === 'answered' && other.call.work === call.work && other.place.agent === place.agent,
  );
}
