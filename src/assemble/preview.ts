import { SLACK_MS } from '../common/clock-slack.ts';
import { alikeModels } from '../routes/model-names.ts';
import type { RouteCache } from '../routes/route-cache.ts';
import type { Call } from './call.ts';
import { byEnd } from './times.ts';
import { hadGivenUp, isUnanswered, toCall } from './to-call.ts';
import type { CallSpan, Trace } from './trace.ts';

const MAX_CALLS = 16;

export function hasTrouble({ waiting, passed }: Trace): boolean {
  const isTrouble = (span: CallSpan): boolean => isUnanswered(span) || span.call.after !== undefined;
  return waiting.some(isTrouble) || passed.some(isTrouble);
}

/** Another library's span for the same request may have been previewed already. */
export function isPreviewedElsewhere(span: CallSpan): boolean {
  return span.trace.waiting.some(
    (other) => other !== span && other.isUrgent && other.startMs < span.endMs && span.startMs < other.endMs,
  );
}

/**
 * For a waiting answer that comes right after a failure: it and the calls before it that must be of the same lane,
 * whatever their missing ancestors turn out to say.
 */
export function callsToPreview(answer: CallSpan, routes: RouteCache): Call[] | undefined {
  const { trace } = answer;
  const before = [...trace.passed, ...trace.waiting]
    .filter((other) => other !== answer && byEnd(other, answer) <= 0 && sharesLane(other, answer))
    .sort(byEnd)
    .slice(-MAX_CALLS);
  const failed = before.findLast(isUnanswered);
  const isAnswered = (other: CallSpan): boolean =>
    !isUnanswered(other) && !!failed && other.startMs >= failed.endMs - SLACK_MS;
  if (failed ? before.some(isAnswered) : !answer.call.after) return undefined;

  const { session = failed?.place.session ?? trace.session, agent = failed?.place.agent } = answer.place;
  return [...before, answer].map((span) => ({ ...toCall(span, answer.spanId, routes), session, agent, again: false }));
}

function sharesLane(other: CallSpan, answer: CallSpan): boolean {
  const [a, b] = [other.place, answer.place];
  if (other.service !== answer.service || (other.call.work ?? 'text') !== (answer.call.work ?? 'text')) return false;
  if (a.session !== undefined && b.session !== undefined && a.session !== b.session) return false;
  // Two libraries may give one provider two names.
  const { requestModel = '' } = other.call;
  if (other.scope !== answer.scope && alikeModels(requestModel, answer.call.requestModel ?? '')) return false;
  if (a.agent === b.agent && (a.gap === b.gap || a.agent !== undefined)) return true;
  return a.agent !== undefined && b.agent === undefined && isUnanswered(other) && hadGivenUp(other, answer);
}
