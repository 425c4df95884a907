import { REQUEST, RESOURCE_SPANS, SCOPE_SPANS, SPAN } from './fields.ts';
import { Wire } from './wire.ts';

/**
 * Whether a protobuf export request holds logs or metrics. A Collector may write them to the same file as traces, with
 * nothing to mark them, and the three have the same shape down to their records. So the first record tells: only a span
 * has times as its fields 7 and 8.
 */
export function isOtherSignal(data: Buffer): boolean {
  const wire = new Wire(data);
  try {
    let end = wire.len;
    for (const wanted of [REQUEST.resourceSpans, RESOURCE_SPANS.scopeSpans, SCOPE_SPANS.spans]) {
      for (let tag = wire.next(end); tag !== wanted; tag = wire.next(end)) {
        if (tag === 0) return false;
        wire.pass(tag, end);
      }
      end = wire.enter(end);
    }
    for (let tag = wire.next(end); tag; tag = wire.next(end)) {
      if (tag === SPAN.startTime || tag === SPAN.endTime) return false;
      wire.pass(tag, end);
    }
    return true;
  } catch {
    // The reader of traces says what is wrong with it.
    return false;
  }
}
