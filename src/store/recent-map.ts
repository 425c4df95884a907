const TICK_MS = 100;
/** Bounds on the entries that one call looks at, so that no call blocks the event loop, however large the map. */
const EVICTION_STEPS = 32;
const SWEEP_STEPS_PER_ADD = 32;
const SWEEP_STEPS_PER_COUNT = 4096;

interface RecentEntry<V> {
  value: V;
  /** Whole ticks since the map was made, which V8 stores without an object of their own. */
  usedAt: number;
  /** Used again since it joined the queue. */
  revisited: boolean;
}

interface RecentMapOptions<V> {
  readonly limit: number;
  /** An entry that is not used for this long is forgotten. */
  readonly idleMs: number;
  /** Told of an entry that made room for another. */
  evicted?(key: string, value: V): void;
}

/**
 * A bounded map that gives each entry a second chance before it goes, which is close to least recently used. Every model
 * call updates a record, and keeping a true LRU order cost more than all the rest of a call's detection.
 */
export class RecentMap<V> {
  readonly #options: RecentMapOptions<V>;
  readonly #entries = new Map<string, RecentEntry<V>>();
  readonly #clock: () => number;
  readonly #madeAtMs: number;
  readonly #idle: number;
  /** Kept between evictions: a new iterator would step over every deleted slot again. */
  #queue: Iterator<[string, RecentEntry<V>]> | undefined;
  /** The pass over all entries that is under way, to drop the idle ones. */
  #sweep: Iterator<[string, RecentEntry<V>]> | undefined;
  #sweptAt = 0;

  constructor(options: RecentMapOptions<V>, clock: () => number) {
    this.#options = options;
    this.#clock = clock;
    this.#madeAtMs = clock();
    this.#idle = options.idleMs / TICK_MS;
  }

  /** In a large map this may count idle entries that the sweep has yet to reach. */
  get size(): number {
    if (this.#entries.size < SWEEP_STEPS_PER_COUNT) this.#sweep = undefined;
    this.#sweepOn(this.#now(), SWEEP_STEPS_PER_COUNT);
    return this.#entries.size;
  }

  keys(): string[] {
    return [...this.#entries.keys()];
  }

  /** Gives the value, and counts that as a use. */
  use(key: string): V | undefined {
    const entry = this.#entries.get(key);
    if (!entry) return undefined;
    const now = this.#now();
    if (now - entry.usedAt > this.#idle) return undefined;
    entry.usedAt = now;
    entry.revisited = true;
    return entry.value;
  }

  peek(key: string): V | undefined {
    const entry = this.#entries.get(key);
    return entry && this.#now() - entry.usedAt <= this.#idle ? entry.value : undefined;
  }

  /** When the entry will be forgotten, unless it is used before. */
  expiresAtMs(key: string): number | undefined {
    const entry = this.#entries.get(key);
    return entry && this.#madeAtMs + entry.usedAt * TICK_MS + this.#options.idleMs;
  }

  set(key: string, value: V): void {
    const now = this.#now();
    const entry = this.#entries.get(key);
    if (entry) {
      entry.revisited = now - entry.usedAt <= this.#idle;
      entry.usedAt = now;
      entry.value = value;
      return;
    }
    if (this.#sweep || now - this.#sweptAt > this.#idle / 4) this.#sweepOn(now, SWEEP_STEPS_PER_ADD);
    if (this.#entries.size >= this.#options.limit) this.#evict();
    this.#entries.set(copyOf(key), { value, usedAt: now, revisited: false });
  }

  /** Puts back an entry from before a restart. The caller keeps to the limit. */
  restore(key: string, value: V, expiresAtMs: number): void {
    const usedAt = Math.min(this.#tickOf(expiresAtMs - this.#options.idleMs), this.#now());
    this.#entries.set(key, { value, usedAt, revisited: false });
  }

  delete(key: string): boolean {
    return this.#entries.delete(key);
  }

  /** Takes the first in the queue that was not used again, or else the longest unused of those that it looked at. */
  #evict(): void {
    let chosen: [string, RecentEntry<V>] | undefined;
    for (let step = 0; step < EVICTION_STEPS; step++) {
      let next = this.#queue?.next();
      if (!next || next.done) {
        this.#queue = this.#entries.entries();
        next = this.#queue.next();
      }
      if (next.done) return;
      const [key, entry] = next.value;
      if (!chosen || !entry.revisited || entry.usedAt < chosen[1].usedAt) chosen = next.value;
      if (!entry.revisited) break;
      entry.revisited = false;
      this.#entries.delete(key);
      this.#entries.set(key, entry);
    }
    if (!chosen) return;
    this.#entries.delete(chosen[0]);
    this.#options.evicted?.(chosen[0], chosen[1].value);
  }

  #sweepOn(now: number, steps: number): void {
    if (!this.#sweep) {
      this.#sweep = this.#entries.entries();
      this.#sweptAt = now;
      // An iterator that stands still keeps alive every table that the Map has outgrown since.
      this.#queue = undefined;
    }
    for (let step = 0; step < steps; step++) {
      const next = this.#sweep.next();
      if (next.done) {
        this.#sweep = undefined;
        return;
      }
      if (now - next.value[1].usedAt > this.#idle) this.#entries.delete(next.value[0]);
    }
  }

  #now(): number {
    return this.#tickOf(this.#clock());
  }

  #tickOf(ms: number): number {
    return Math.floor((ms - this.#madeAtMs) / TICK_MS);
  }
}

/** In V8, a string that was cut from a longer one, such as a session id from a request's body, keeps all of that alive. */
function copyOf(key: string): string {
  return JSON.parse(JSON.stringify(key));
}
