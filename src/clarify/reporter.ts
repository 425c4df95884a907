import { isoTime, withoutUndefined } from '../common/plain-data.ts';
import { sessionKeyOf } from '../common/session-key.ts';
import type { ClarifyVerdict } from '../model/clarify.ts';
import type { Sink } from '../model/signal.ts';
import type { SpanRef } from '../model/span.ts';

/** Turns the verdict on a clarify span into its annotation and, for a question, its finding and signal. */
export function reportClarify(
  sink: Sink,
  { question, annotation }: ClarifyVerdict,
  span: SpanRef & { session?: string; platform?: string },
): void {
  if (annotation) sink.annotate(span, annotation, false);
  if (!question) return;
  const { service, environment, session, traceId, spanId, platform, sampled } = span;
  const time = isoTime(span.endMs);
  const finding = withoutUndefined({
    kind: 'clarify',
    service,
    environment,
    session,
    traceId,
    spanId,
    time,
    ...question,
  } as const);
  sink.finding(finding, span);
  sink.signal({ type: 'clarify', finding, sessionKey: sessionKeyOf({ ...span, session }), platform, sampled });
}
