import { bounded } from '../dialects/names.ts';
import type { CallFacts } from '../model/dialect.ts';
import type { SpanView } from '../model/span.ts';
import { UNPLACED } from './placement.ts';
import { type CallSpan, type EndedSpan, NONE } from './trace.ts';

/** What the assembler keeps of a call's span, before it has been placed. */
export function toCallSpan({ span, node, trace, sampled }: EndedSpan, dialect: string, call: CallFacts): CallSpan {
  return {
    service: serviceOf(span),
    environment: bounded(span.environment),
    version: bounded(span.version),
    traceId: span.traceId,
    spanId: span.spanId,
    sampled,
    startMs: span.startMs,
    endMs: span.endMs,
    node,
    trace,
    scope: bounded(span.scope) ?? '',
    dialect,
    call,
    place: UNPLACED,
    duplicates: NONE,
    waitUntilMs: undefined,
    isUrgent: false,
    isShared: false,
    hasRival: false,
    isFolded: false,
    passed: false,
  };
}

export function serviceOf({ service }: SpanView): string {
  return bounded(service) ?? service;
}
