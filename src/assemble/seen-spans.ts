import type { SpanView } from '../model/span.ts';

/** Spans are remembered in two generations of this many. */
const GENERATION = 100_000;
/** A power of two, with room enough that a search soon meets an empty slot. */
const SLOTS = 2 ** 17;
/** The constants of FNV-1a. */
const OFFSET = 0x811c9dc5;
const PRIME = 0x01000193;

/**
 * Knows a span that has come before, long after its trace is forgotten: a client may retry a request minutes later. It
 * keeps a 53-bit hash of the ids in a flat table, which takes a tenth of their room and makes no garbage.
 */
export class SeenSpans {
  #young = new Float64Array(SLOTS);
  #old = new Float64Array(SLOTS);
  #youngCount = 0;

  /** Returns whether the span is new. */
  add({ traceId, spanId }: SpanView): boolean {
    const ofTrace = hash(traceId, OFFSET);
    const low = hash(spanId, ofTrace);
    // Zero marks an empty slot.
    const fingerprint = ((hash(spanId, OFFSET) ^ ofTrace) >>> 11) * 2 ** 32 + (low >>> 0) || 1;
    const home = Math.imul(low, 0x9e3779b1) >>> Math.clz32(SLOTS - 1);
    if (this.#old[slotFor(this.#old, home, fingerprint)] !== 0) return false;
    const slot = slotFor(this.#young, home, fingerprint);
    if (this.#young[slot] !== 0) return false;
    this.#young[slot] = fingerprint;
    if (++this.#youngCount >= GENERATION) {
      [this.#young, this.#old] = [this.#old.fill(0), this.#young];
      this.#youngCount = 0;
    }
    return true;
  }
}

/** The slot that holds the fingerprint, or else the empty one where it belongs. */
function slotFor(table: Float64Array, home: number, fingerprint: number): number {
  let slot = home;
  while (table[slot] !== 0 && table[slot] !== fingerprint) slot = (slot + 1) & (SLOTS - 1);
  return slot;
}

function hash(text: string, seed: number): number {
  let value = seed;
  for (let index = 0; index < text.length; index++) value = Math.imul(value ^ text.charCodeAt(index), PRIME);
  return value;
}
