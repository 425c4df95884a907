import type { BlindSpots } from '../dialects/blind-spots.ts';
import { CLARIFY_SPAN_NAMES } from '../dialects/clarify.ts';
import type { SpanReader } from '../dialects/reader.ts';
import type { Facts } from '../model/facts.ts';
import type { ArrivedSpan } from '../model/span.ts';
import type { Assembler, Feed } from './assembler.ts';
import { BatchTrace } from './batch-trace.ts';
import { SeenSpans } from './seen-spans.ts';
import { ANCESTOR_WAIT_MS } from './times.ts';
import type { EndedSpan } from './trace.ts';

/** Spans are remembered in two generations of this many, for their children. */
const SPANS_PER_GENERATION = 20_000;

/** Links spans that come in any order, in any batches, and perhaps twice, and feeds them to the assembler. */
export class Batches {
  readonly #reader: SpanReader;
  readonly #assembler: Assembler;
  readonly #blindSpots: BlindSpots;
  readonly #now: () => number;
  readonly #seen = new SeenSpans();
  #young = new Map<string, BatchTrace>();
  #old = new Map<string, BatchTrace>();
  #youngSpans = 0;
  #youngSinceMs: number;

  constructor({ reader, assembler, blindSpots }: Feed, now: () => number) {
    this.#blindSpots = blindSpots;
    this.#reader = reader;
    this.#assembler = assembler;
    this.#now = now;
    this.#youngSinceMs = now();
  }

  add(spans: readonly ArrivedSpan[]): void {
    const ended: EndedSpan[] = [];
    const touched = new Set<BatchTrace>();
    this.#youngSpans += spans.length;
    let lastId: string | undefined;
    let trace: BatchTrace | undefined;
    for (const span of spans) {
      const { traceId, spanId, parentId, isLocalRoot } = span;
      if (!trace || traceId !== lastId) trace = this.#traceOf(traceId);
      lastId = traceId;
      if (this.#blindSpots.countOther()) this.#blindSpots.inspect(span);
      if (span.plain && parentId !== undefined && !isLocalRoot) {
        trace.arrivePlain(spanId, parentId);
        if (trace.waiting.length > 0) touched.add(trace);
        continue;
      }
      const node = trace.arrive(spanId, parentId, isLocalRoot);
      if (!node) continue;
      node.known = span.plain ? undefined : this.#reader.read(span);
      node.endMs = span.endMs;
      if (node.known || trace.waiting.length > 0) touched.add(trace);
      ended.push({
        span,
        facts: this.#isRepeat(span, node.known) ? undefined : node.known,
        node,
        trace,
        sampled: true,
      });
    }
    for (const trace of touched) trace.fillGaps();
    this.#assembler.add(ended, touched);
  }

  /** Call it once what was added has been settled. */
  forgetOldTraces(): void {
    if (this.#youngSpans < SPANS_PER_GENERATION && this.#now() - this.#youngSinceMs <= ANCESTOR_WAIT_MS) return;
    const young = new Map<string, BatchTrace>();
    // The assembler bounds how many traces are open, and for how long.
    for (const [traceId, trace] of this.#old) if (trace.isOpen) young.set(traceId, trace);
    [this.#young, this.#old] = [young, this.#young];
    this.#youngSpans = 0;
    this.#youngSinceMs = this.#now();
  }

  /** Only the spans that can make a finding are worth remembering. */
  #isRepeat(span: ArrivedSpan, facts: Facts | undefined): boolean {
    return (
      (facts?.call !== undefined || (facts !== undefined && CLARIFY_SPAN_NAMES.includes(span.name))) &&
      !this.#seen.add(span)
    );
  }

  #traceOf(traceId: string): BatchTrace {
    let trace = this.#young.get(traceId);
    if (!trace) {
      trace = this.#old.get(traceId) ?? new BatchTrace();
      this.#young.set(traceId, trace);
    }
    return trace;
  }
}
