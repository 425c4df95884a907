import { alikeModels } from '../routes/model-names.ts';
import type { RouteCache } from '../routes/route-cache.ts';
import { sameRoute } from '../routes/routes.ts';
import type { Move } from './lane.ts';
import { SLACK_MS } from './times.ts';
import type { Attempt } from './trace.ts';

/** A failover that two calls of one trace show by themselves, for an answer whose lane cannot be asked. */
export function failoverInTrace(answer: Attempt, routes: RouteCache): { move: Move; failed: Attempt } | undefined {
  const { trace, call, place } = answer;
  if (call.outcome !== 'answered' || trace.judged.length + trace.waiting.length < 2) return undefined;
  const mayShareLane = (other: Attempt): boolean =>
    other !== answer &&
    other.service === answer.service &&
    agree(other.call.work, call.work) &&
    agree(other.place.session, place.session) &&
    agree(other.place.agent, place.agent);
  const others = [...trace.judged, ...trace.waiting].filter(mayShareLane);
  const answeredSince = (failure: Attempt): boolean =>
    others.some(
      (other) =>
        other.call.outcome === 'answered' &&
        other.startMs >= failure.endMs - SLACK_MS &&
        other.endMs > failure.endMs &&
        (other.marked || other.endMs < answer.endMs),
    );
  const [failed] = others
    .filter(
      (other) =>
        other.call.outcome === 'failed' && other.endMs <= answer.startMs + SLACK_MS && other.endMs <= answer.endMs + 1,
    )
    .filter((other) => other.call.requestModel !== undefined && !answeredSince(other))
    .sort((a, b) => a.endMs - b.endMs);
  if (!failed) return undefined;

  const [from, to] = [routes.get(failed.call)?.asked, routes.get(call)?.answered];
  if (!from || !to || sameRoute(from, to)) return undefined;
  // Two libraries may give one provider two names.
  if (failed.scope !== answer.scope && alikeModels(from.model, to.model)) return undefined;
  const about = { ...answer, finishReason: call.finishReason, platform: place.platform ?? failed.place.platform };
  return {
    failed,
    move: { type: 'found', kind: 'failover', from, to, primary: from, reason: failed.call.reason, about },
  };
}

function agree(a: string | undefined, b: string | undefined): boolean {
  return a === undefined || b === undefined || a === b;
}
