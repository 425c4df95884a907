import { SLACK_MS } from '../common/clock-slack.ts';
import { alikeModels } from '../routes/model-names.ts';
import type { RouteCache } from '../routes/route-cache.ts';
import type { Call, CallSink } from './call.ts';
import type { Gateways } from './gateways.ts';
import { byEnd } from './times.ts';
import { hadGivenUp, isUnanswered, toCall } from './to-call.ts';
import type { CallSpan, InFlight, Trace } from './trace.ts';

const MAX_CALLS = 16;
/** The `overdueAtMs` of a call whose failover has been told. */
const TOLD = Number.POSITIVE_INFINITY;

interface PreviewParts {
  readonly sink: CallSink;
  readonly now: () => number;
  readonly inFlight?: InFlight;
}

/** Shows the lanes a failover between calls of one trace, while those calls still wait for the rest of it. */
export class Previews {
  readonly #parts: PreviewParts;
  readonly #routes: RouteCache;
  readonly #gateways: Gateways;

  constructor(parts: PreviewParts, routes: RouteCache, gateways: Gateways) {
    this.#parts = parts;
    this.#routes = routes;
    this.#gateways = gateways;
  }

  /** Tells the trace's failovers that have waited `afterMs` for their session's name, or with `atOnce` all of them. */
  look(trace: Trace, afterMs: number, atOnce = false): void {
    const { sink, inFlight, now } = this.#parts;
    if (!trace.waiting.some(isTrouble) && !trace.passed.some(isTrouble)) return;
    for (const span of trace.waiting) {
      if (isUnanswered(span) || span.overdueAtMs === TOLD || this.#gateways.hasClients(span)) continue;
      const calls = isPreviewedElsewhere(span) ? undefined : callsToPreview(span, this.#routes);
      if (!calls) continue;
      // A batch's span is leaving now. In the SDK the span that is waited for has yet to pass, and is the better one to mark.
      if (span.overdueAtMs === undefined && !inFlight) sink.preview(calls, false);
      span.overdueAtMs ??= now() + afterMs;
      if (atOnce || span.overdueAtMs <= now()) {
        span.overdueAtMs = TOLD;
        sink.preview(calls, true);
      } else trace.lookAgainBy(span.overdueAtMs);
    }
  }

  /** Ends the wait of a trace in which a failover has been seen. */
  hurry(trace: Trace): void {
    if (trace.waiting.some(({ overdueAtMs }) => overdueAtMs !== undefined)) this.look(trace, 0, true);
  }
}

function isTrouble(span: CallSpan): boolean {
  return isUnanswered(span) || span.call.after !== undefined;
}

/** Another library's span for the same request may have been previewed already. */
function isPreviewedElsewhere(span: CallSpan): boolean {
  return span.trace.waiting.some(
    (other) =>
      other !== span && other.overdueAtMs !== undefined && other.startMs < span.endMs && span.startMs < other.endMs,
  );
}

/**
 * For a waiting answer that comes right after a failure: it and the calls before it that must be of the same lane,
 * whatever their missing ancestors turn out to say.
 */
function callsToPreview(answer: CallSpan, routes: RouteCache): Call[] | undefined {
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
