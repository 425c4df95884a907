import { SLACK_MS } from '../common/clock-slack.ts';
import { sameModel } from '../routes/model-names.ts';
import type { RouteCache } from '../routes/route-cache.ts';
import type { Call } from './call.ts';
import type { Cause } from './causes.ts';
import { holds, MAX_DEPTH } from './placement.ts';
import { type CallSpan, NONE } from './trace.ts';

export function toCall(span: CallSpan, turnId: string, routes: RouteCache, cause?: Cause): Call {
  const { call, place, trace, duplicates } = span;
  const wanted = place.wanted?.wanted;
  return {
    service: span.service,
    environment: span.environment,
    version: span.version,
    traceId: span.traceId,
    spanId: span.spanId,
    sampled: span.sampled,
    startMs: call.requestId === undefined ? span.startMs : startOfAttempt(span),
    endMs: span.endMs,
    dialect: span.dialect,
    outcome: call.outcome,
    routes: routes.get(call, wanted && wanted.model === call.requestModel ? wanted.provider : undefined),
    reason: call.reason,
    finishReason: call.finishReason,
    usage: call.usage,
    costUsd: call.costUsd,
    after: call.after || wanted ? hiddenFailure(span, routes) : undefined,
    cause,
    session: place.session ?? trace.session,
    agent: place.agent,
    work: call.work ?? 'text',
    platform: place.platform,
    primary: place.primary,
    oneLoop: call.oneLoop === true,
    turnId,
    parentless: place.parentless,
    isPartial: place.top === undefined,
    gaveUp: trace.passed.some(isUnanswered) ? agentsThatGaveUp(span) : NONE,
    duplicates: duplicates.length > 0 ? duplicates.map(({ spanId }) => spanId) : NONE,
    again: span.passed,
  };
}

function startOfAttempt({ trace, call, startMs, endMs }: CallSpan): number {
  const failures = trace.passed.filter((other) => other.call.requestId === call.requestId && isUnanswered(other));
  return Math.max(startMs, ...failures.map((failure) => failure.endMs).filter((failedMs) => failedMs < endMs));
}

export function isUnanswered({ call }: CallSpan): boolean {
  return call.outcome !== 'answered';
}

/**
 * Whether the part of the trace that made `failed` was over when `next` began. An agent that is still running may retry
 * by itself, so what another agent asks meanwhile is not in its place.
 */
export function hadGivenUp(failed: CallSpan, next: CallSpan): boolean {
  let sawAgentEnd = false;
  let node = failed.node.parent;
  for (let depth = 0; node && depth < MAX_DEPTH && !holds(node, next.node); depth++, node = node.parent) {
    if (node.state !== 'ended')
      return (
        sawAgentEnd || (node.state === 'missing' && failed.place.agent === undefined && depth > 0 && !next.place.waits)
      );
    if (node.endMs !== undefined && node.endMs > next.startMs + SLACK_MS) return false;
    sawAgentEnd ||= failed.place.agent !== undefined && node.facts()?.agent === failed.place.agent;
  }
  return true;
}

function agentsThatGaveUp(span: CallSpan): (string | undefined)[] {
  const before = span.trace.passed.filter((other) => other !== span && other.endMs <= span.startMs + SLACK_MS);
  const wasFollowed = (failed: CallSpan): boolean =>
    before.some((other) => !isUnanswered(other) && other.startMs >= failed.endMs - SLACK_MS);
  return before
    .filter((other) => isUnanswered(other) && other.place.agent !== span.place.agent)
    .filter((failed) => !wasFollowed(failed) && hadGivenUp(failed, span))
    .map(({ place }) => place.agent);
}

/** A failure with no span: the call's own span tells of it, or the chain above it had another first choice. */
function hiddenFailure({ call, place }: CallSpan, routes: RouteCache): Call['after'] {
  const firstChoice = place.wanted?.role === 'alternatives' && !place.enclosing ? place.wanted.wanted : undefined;
  const skipped = firstChoice?.model && call.requestModel && !sameModel(firstChoice.model, call.requestModel);
  const failed = call.after ?? (skipped ? firstChoice : undefined);
  const route =
    failed && routes.get({ outcome: 'failed', provider: failed.provider, requestModel: failed.model })?.asked;
  return route && { route, reason: call.after?.reason ?? 'unknown' };
}
