import type { BlindSpots } from '../dialects/blind-spots.ts';
import { CLARIFY_SPAN_NAMES } from '../dialects/clarify.ts';
import { failedRequestOf } from '../dialects/outcome.ts';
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
    // The spans that say something go first, since they show which of the others are worth a look.
    for (const isPlain of [false, true]) {
      let lastId: string | undefined;
      let trace: BatchTrace | undefined;
      for (const span of spans) {
        if (!span.plain === isPlain) continue;
        if (!trace || span.traceId !== lastId) trace = this.#traceOf(span.traceId);
        lastId = span.traceId;
        const one = this.#link(span, trace);
        if (one) ended.push(one);
        if (one?.facts || trace.awaitsAncestors) touched.add(trace);
      }
    }
    for (const trace of touched) trace.fillGaps();
    this.#assembler.add(ended, touched);
  }

  #link(span: ArrivedSpan, trace: BatchTrace): EndedSpan | undefined {
    const { spanId, parentId, isLocalRoot } = span;
    if (this.#blindSpots.countOther()) this.#blindSpots.inspect(span);
    const ending = span.status === 'error' && !isLocalRoot ? failedRequestOf(span) : undefined;
    if (ending && parentId !== undefined) trace.noteFailedRequest(parentId, { ending, endMs: span.endMs });
    // An ancestor of a call may name its session under a key that nobody has declared.
    const isRead = !span.plain || (trace.hasCall && !trace.hasSession && (isLocalRoot || trace.isMissing(spanId)));
    if (!isRead && parentId !== undefined && !isLocalRoot) {
      trace.arrivePlain(spanId, parentId);
      return undefined;
    }
    const node = trace.arrive(spanId, parentId, isLocalRoot);
    if (!node) return undefined;
    const facts = isRead ? this.#reader.read(span) : undefined;
    node.known = facts;
    node.endMs = span.endMs;
    trace.hasCall ||= facts?.call !== undefined;
    trace.hasSession ||= facts?.session !== undefined && !facts.weakSession;
    return { span, facts: facts && !this.#isRepeat(span, facts) ? facts : undefined, node, trace, sampled: true };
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
  #isRepeat({ name, traceId, spanId }: ArrivedSpan, facts: Facts): boolean {
    return (!!facts.call || CLARIFY_SPAN_NAMES.includes(name)) && !this.#seen.add(traceId, spanId);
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
