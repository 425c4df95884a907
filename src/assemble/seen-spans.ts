/** Spans are remembered in two generations of this many. A client may retry a request minutes later. */
const GENERATION = 100_000;
/** Enough for most slots to stay empty, so that a search ends soon. */
const SLOTS = 2 ** 18;

/**
 * The spans that have come lately, long after their traces are forgotten. Each is a 53-bit hash in an open-addressed
 * table: as strings in a `Set`, their ids would be a third of a busy stage's heap.
 */
export class SeenSpans {
  #young = new Float64Array(SLOTS);
  #old = new Float64Array(SLOTS);
  #youngCount = 0;

  /** Notes a span, and returns whether it is new. */
  add(traceId: string, spanId: string): boolean {
    const hash = hashOf(traceId, spanId);
    const slot = slotFor(this.#young, hash);
    if (this.#young[slot] === hash || this.#old[slotFor(this.#old, hash)] === hash) return false;
    this.#young[slot] = hash;
    if (++this.#youngCount === GENERATION) {
      [this.#young, this.#old] = [this.#old.fill(0), this.#young];
      this.#youngCount = 0;
    }
    return true;
  }
}

/** The slot that holds the hash, or else the empty one that would. */
function slotFor(table: Float64Array, hash: number): number {
  let slot = hash & (SLOTS - 1);
  while (table[slot] !== hash && table[slot] !== 0) slot = (slot + 1) % SLOTS;
  return slot;
}

/** Never zero, which marks an empty slot. */
function hashOf(...ids: string[]): number {
  let low = 1;
  let high = 1;
  for (const id of ids) {
    for (let index = 0; index < id.length; index++) {
      const code = id.charCodeAt(index);
      low = Math.imul(low ^ code, 0x9e3779b1);
      low ^= low >>> 15;
      high = Math.imul(high + code, 0x85ebca6b) ^ low;
    }
  }
  return (high >>> 11) * 2 ** 32 + (low >>> 0) || 1;
}
