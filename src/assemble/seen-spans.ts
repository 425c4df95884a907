import type { SpanView } from '../model/span.ts';

/** Spans are remembered in two generations of this many. */
const GENERATION = 100_000;
/** The constants of FNV-1a. */
const OFFSET = 0x811c9dc5;
const PRIME = 0x01000193;

/**
 * Knows a span that has come before, long after its trace is forgotten: a client may retry a request minutes later. It
 * keeps a 53-bit hash of the ids, which takes a quarter of their room.
 */
export class SeenSpans {
  #young = new Set<number>();
  #old = new Set<number>();

  /** Returns whether the span is new. */
  add({ traceId, spanId }: SpanView): boolean {
    const ofTrace = hash(traceId, OFFSET);
    const fingerprint = ((hash(spanId, OFFSET) ^ ofTrace) >>> 11) * 2 ** 32 + (hash(spanId, ofTrace) >>> 0);
    if (this.#young.has(fingerprint) || this.#old.has(fingerprint)) return false;
    if (this.#young.size >= GENERATION) [this.#young, this.#old] = [new Set(), this.#young];
    this.#young.add(fingerprint);
    return true;
  }
}

function hash(text: string, seed: number): number {
  let value = seed;
  for (let index = 0; index < text.length; index++) value = Math.imul(value ^ text.charCodeAt(index), PRIME);
  return value;
}
