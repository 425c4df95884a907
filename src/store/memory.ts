import type { State, Table, TableSpec } from '../model/state.ts';

const TICK_MS = 100;

interface Entry<T> {
  readonly record: T;
  /** Whole ticks since the table was made, which V8 stores without an object of their own. */
  usedAt: number;
  /** Used again since it joined the queue. */
  revisited: boolean;
}

/**
 * A bounded map that gives each record a second chance before it goes, which is close to least recently used. Every model
 * call updates a record, and keeping a true LRU order cost more than all the rest of a call's detection.
 */
class MemoryTable<T extends object> implements Table<T> {
  readonly #spec: TableSpec<T>;
  readonly #entries = new Map<string, Entry<T>>();
  readonly #clock: () => number;
  readonly #madeAtMs: number;
  readonly #idle: number;
  /** Kept between evictions: a new iterator would step over every deleted slot again. */
  #queue: Iterator<[string, Entry<T>]> | undefined;
  #sweptAt = 0;

  constructor(spec: TableSpec<T>, clock: () => number) {
    this.#clock = clock;
    this.#madeAtMs = clock();
    this.#spec = spec;
    this.#idle = spec.idleMs / TICK_MS;
  }

  get size(): number {
    this.#sweep(this.#now());
    return this.#entries.size;
  }

  update<R>(key: string, change: (record: T) => R, done: (result: R) => void): void {
    const now = this.#now();
    let entry = this.#entries.get(key);
    if (entry && now - entry.usedAt <= this.#idle) {
      entry.usedAt = now;
      entry.revisited = true;
    } else {
      entry = this.#add(key, now);
    }
    done(change(entry.record));
  }

  forget(key: string): void {
    this.#entries.delete(key);
  }

  peek(key: string): T | undefined {
    const entry = this.#entries.get(key);
    return entry && this.#now() - entry.usedAt <= this.#idle ? entry.record : undefined;
  }

  #add(key: string, now: number): Entry<T> {
    if (now - this.#sweptAt > this.#idle / 4) this.#sweep(now);
    this.#entries.delete(key);
    while (this.#entries.size >= this.#spec.limit) this.#evictOrRequeue();
    const entry = { record: this.#spec.create(), usedAt: now, revisited: false };
    this.#entries.set(key, entry);
    return entry;
  }

  #evictOrRequeue(): void {
    this.#queue ??= this.#entries.entries();
    const next = this.#queue.next();
    if (next.done) {
      this.#queue = undefined;
      return;
    }
    const [key, entry] = next.value;
    this.#entries.delete(key);
    if (entry.revisited) this.#entries.set(key, entry);
    else this.#spec.evicted?.(key, entry.record);
    entry.revisited = false;
  }

  #sweep(now: number): void {
    this.#sweptAt = now;
    this.#queue = undefined;
    for (const [key, { usedAt }] of this.#entries) if (now - usedAt > this.#idle) this.#entries.delete(key);
  }

  #now(): number {
    return Math.floor((this.#clock() - this.#madeAtMs) / TICK_MS);
  }
}

/** The state of one process. Records expire by `clock`, which for saved traces is the spans' own time. */
export function createMemoryState(clock: () => number): State {
  return {
    shared: false,
    table: (spec) => new MemoryTable(spec, clock),
    settled: async () => {},
    close: async () => {},
  };
}

export const memoryState: State = createMemoryState(() => Date.now());
