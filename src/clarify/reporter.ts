import { isoTime, withoutUndefined } from '../common/plain-data.ts';
import { sessionKeyOf } from '../common/session-key.ts';
import type { ClarifyVerdict } from '../model/clarify.ts';
import type { Sink } from '../model/signal.ts';
import type { SpanRef } from '../model/span.ts';

/**
 * Turns the verdict on a clarify span into its annotation, finding and signal. A question has one finding, when its
 * wait ends. Its signal comes then too, unless it was rescued: the user may take an hour to answer the text.
 */
export function reportClarify(
  sink: Sink,
  { question, told, rescue, annotation }: ClarifyVerdict,
  span: SpanRef & { session?: string; platform?: string },
): void {
  if (annotation) sink.annotate(span, annotation, false);
  const news = question ?? rescue;
  if (!news) return;
  const { service, environment, session, traceId, spanId, platform, sampled } = span;
  const where = { service, environment, session, traceId, spanId, time: isoTime(span.endMs) };
  const finding = withoutUndefined({ kind: 'clarify', ...where, ...news } as const);
  if (question) sink.finding(finding, span);
  if (told) return;
  sink.signal({ type: 'clarify', finding, sessionKey: sessionKeyOf({ ...span, session }), platform, sampled });
}
