import { LRUCache } from 'lru-cache';
import { Batches } from '../assemble/batches.ts';
import type { Config } from '../config/resolve.ts';
import type { Metric } from '../model/metric.ts';
import type { Annotation, ArrivedSpan, Interest, Marker, SpanRef } from '../model/span.ts';
import type { Status } from '../model/status.ts';
import { Engine } from './engine.ts';

/** Annotations kept for requests that are retried. */
const MAX_ANNOTATIONS = 100_000;
/** Indexing a batch costs about as much as searching it this many times. */
const SEARCHES_WITHOUT_INDEX = 8;

/** The engine, for spans that arrive in batches. */
export interface Stage {
  readonly interest: Interest;
  /**
   * Reads one batch and returns the annotations known by now, by index in `spans`. It keeps no view, and never throws.
   * A span seen again alerts nothing and gets the same annotation.
   */
  ingest(spans: readonly ArrivedSpan[]): Map<number, Annotation>;
  metrics(): Metric[];
  /** With Redis, it first reads what the other replicas have stored. */
  status(): Promise<Status>;
  /** Settles open turns and summaries, and sends what is due, within the flush time limit. */
  shutdown(): Promise<void>;
}

/** The batch being read, whose spans can still be annotated. */
class Batch {
  readonly annotations = new Map<number, Annotation>();
  readonly #spans: readonly ArrivedSpan[];
  /** Made on demand, since most batches need few annotations or none. */
  #indexes: Map<string, number> | undefined;
  #searches = 0;

  constructor(spans: readonly ArrivedSpan[]) {
    this.#spans = spans;
  }

  indexOf(span: SpanRef): number | undefined {
    if (++this.#searches <= SEARCHES_WITHOUT_INDEX) {
      const { traceId, spanId } = span;
      const index = this.#spans.findLastIndex((one) => !one.plain && one.spanId === spanId && one.traceId === traceId);
      return index < 0 ? undefined : index;
    }
    if (!this.#indexes) {
      this.#indexes = new Map();
      for (const [index, one] of this.#spans.entries()) if (!one.plain) this.#indexes.set(keyOf(one), index);
    }
    return this.#indexes.get(keyOf(span));
  }
}

/** The annotations that were given lately, so that a request that is retried gets them again. */
class Given {
  readonly #annotations = new LRUCache<string, Annotation>({ maxSize: MAX_ANNOTATIONS, sizeCalculation: () => 1 });
  /** Nearly every span is from a trace that is not in here, which spares making its key. */
  readonly #traces = new LRUCache<string, true>({ maxSize: MAX_ANNOTATIONS, sizeCalculation: () => 1 });

  get(span: ArrivedSpan): Annotation | undefined {
    return !span.plain && this.#traces.get(span.traceId) ? this.#annotations.get(keyOf(span)) : undefined;
  }

  set(span: SpanRef, annotation: Annotation): void {
    this.#traces.set(span.traceId, true);
    this.#annotations.set(keyOf(span), annotation);
  }
}

/** A span id alone will not do: some senders count their spans afresh in each trace. */
function keyOf({ traceId, spanId }: Pick<SpanRef, 'traceId' | 'spanId'>): string {
  return traceId + spanId;
}

export function createStage(config: Config, onMarker: (marker: Marker) => void): Stage {
  const given = new Given();
  let batch: Batch | undefined;

  function annotate(span: SpanRef, annotation: Annotation, orMark: boolean): void {
    const { service, environment, traceId, spanId, endMs, sampled } = span;
    const index = batch?.indexOf(span);
    if (batch && index !== undefined) {
      const before = batch.annotations.get(index);
      const whole = before
        ? { ...annotation, attributes: { ...before.attributes, ...annotation.attributes } }
        : annotation;
      batch.annotations.set(index, whole);
      given.set(span, whole);
    } else if (orMark) {
      onMarker({ service, environment, traceId, spanId, endMs, sampled, attributes: annotation.attributes });
    }
  }

  const engine = new Engine(config, { annotate });
  const batches = new Batches(engine, () => Date.now());

  function ingest(spans: readonly ArrivedSpan[]): Map<number, Annotation> {
    batch = new Batch(spans);
    const { annotations } = batch;
    try {
      spans.forEach((span, index) => {
        const repeated = given.get(span);
        if (repeated) annotations.set(index, repeated);
      });
      batches.add(spans);
      engine.assembler.settle();
      batches.forgetOldTraces();
      engine.keepTime();
      engine.warnIfBlind();
    } catch (error) {
      engine.failed(error);
    }
    batch = undefined;
    return annotations;
  }

  return {
    interest: engine.reader.interest,
    ingest,
    metrics: () => engine.metrics(),
    status: () => engine.freshStatus(),
    shutdown: () => engine.shutdown(),
  };
}
