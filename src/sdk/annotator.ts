import { ROOT_CONTEXT, SpanStatusCode, TraceFlags, type TracerProvider, trace } from '@opentelemetry/api';
import { MARKER_NAME, SCOPE_NAME } from '../common/names.ts';
import type { Annotation, SpanRef } from '../model/span.ts';
import type { SdkSpan } from './sdk-span.ts';

/** Puts verdicts where the exporter will find them: on the span that is ending, or on a marker below an earlier one. */
export class Annotator {
  /** The span whose end is being handled. */
  passing: SdkSpan | undefined;
  readonly #tracerProvider: TracerProvider | undefined;

  constructor(tracerProvider: TracerProvider | undefined) {
    this.#tracerProvider = tracerProvider;
  }

  annotate(target: SpanRef, annotation: Annotation, orMark: boolean): void {
    const span = this.passing;
    if (span?.spanContext().spanId === target.spanId && write(span, annotation)) return;
    if (!orMark || !target.sampled) return;
    const { traceId, spanId, endMs } = target;
    const parent = trace.setSpanContext(ROOT_CONTEXT, { traceId, spanId, traceFlags: TraceFlags.SAMPLED });
    const at: [number, number] = [Math.floor(endMs / 1e3), Math.floor((endMs % 1e3) * 1e6)];
    (this.#tracerProvider ?? trace.getTracerProvider())
      .getTracer(SCOPE_NAME)
      .startSpan(MARKER_NAME, { attributes: annotation.attributes, startTime: at }, parent)
      .end(at);
  }
}

/**
 * Not `setAttribute`, which ignores a span that is at its attribute limit, as one with a long conversation often is, and
 * before SDK 2.3 ignores every span that a processor gets to see ended.
 */
function write(span: SdkSpan, { attributes, error }: Annotation): boolean {
  if (error !== undefined) Reflect.set(span, 'status', { code: SpanStatusCode.ERROR, message: error });
  return Object.entries(attributes).every(([key, value]) => Reflect.set(span.attributes, key, value));
}
