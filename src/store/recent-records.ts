import { LRUCache } from 'lru-cache';
import type { StoredRecord } from '../model/state.ts';

interface Limits<T> {
  readonly limit: number;
  readonly idleMs: number;
  evicted?(key: string, record: T): void;
}

/** One table's records in this process. They expire by `clock`, and those not used lately make room for others. */
export class RecentRecords<T> {
  readonly #cache: LRUCache<string, { readonly record: T; expiresAtMs: number }>;
  readonly #idleMs: number;
  readonly #clock: () => number;

  constructor({ limit, idleMs, evicted }: Limits<T>, clock = () => Date.now()) {
    // With `max`, the cache would take the room for all its entries at once.
    this.#cache = new LRUCache({
      maxSize: limit,
      sizeCalculation: () => 1,
      dispose: ({ record }, key, why) => {
        if (why === 'evict') evicted?.(key, record);
      },
    });
    this.#idleMs = idleMs;
    this.#clock = clock;
  }

  /** In a large table this may count records that have expired and are yet to be dropped. */
  get size(): number {
    this.#dropExpired(4096);
    return this.#cache.size;
  }

  /** The longest unused first. It is a copy, since the cache cannot be listed while it changes. */
  keys(): string[] {
    return [...this.#cache.rkeys()];
  }

  peek(key: string): StoredRecord<T> | undefined {
    const entry = this.#cache.peek(key);
    return entry && entry.expiresAtMs >= this.#clock() ? entry : undefined;
  }

  /** Gives the record, and starts its idle time again. */
  use(key: string): T | undefined {
    const entry = this.#cache.get(key);
    const nowMs = this.#clock();
    if (!entry || entry.expiresAtMs < nowMs) return undefined;
    entry.expiresAtMs = nowMs + this.#idleMs;
    return entry.record;
  }

  set(key: string, record: T, expiresAtMs = this.#clock() + this.#idleMs): T {
    this.#dropExpired(2);
    // In V8, a string that was cut from a longer one, such as a session id from a request's body, keeps all of that alive.
    const copy: string = JSON.parse(JSON.stringify(key));
    this.#cache.set(copy, { record, expiresAtMs });
    return record;
  }

  delete(key: string): boolean {
    return this.#cache.delete(key);
  }

  #dropExpired(most: number): void {
    for (let left = most; left > 0; left--) {
      const [oldest] = this.#cache.rkeys();
      if (oldest === undefined || this.peek(oldest)) return;
      this.#cache.delete(oldest);
    }
  }
}
