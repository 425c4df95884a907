import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { isRecord, messageOf, parseJson } from '../common/text.ts';
import type { Log } from '../model/log.ts';
import type { Table, TableSpec } from '../model/state.ts';
import type { RedisLink } from './redis-link.ts';

const MAX_KEYS_IN_FLIGHT = 256;
const MAX_PENDING = 100_000;
/** The result of a change that throws even on a new record. */
const FAILED = Symbol('failed');

interface Update<T> {
  change(record: T): unknown;
  done(result: never): void;
}

/** This replica's copy of a record. */
interface Mirror<T> {
  record: T;
  /** What Redis held when last heard from. `''` is absence. */
  readonly base: string;
  /** `record` has changes that Redis lacks. */
  ahead: boolean;
}

export interface TableParts {
  readonly link: RedisLink;
  /** Starts each key. */
  readonly prefix: string;
  readonly log: Log;
  /** Called whenever the table runs out of work. */
  onIdle(): void;
}

/**
 * Runs updates on a copy of the record, and stores the result only if Redis still holds what the copy was made from.
 * Otherwise it runs them again on what Redis does hold. Updates of one key that wait together share one round trip.
 */
export class RedisTable<T extends object> implements Table<T> {
  readonly #spec: TableSpec<T>;
  readonly #parts: TableParts;
  readonly #mirrors: LRUCache<string, Mirror<T>>;
  /** Each key here is either in flight or `#waiting`. */
  readonly #queues = new Map<string, Update<T>[]>();
  #waiting: string[] = [];
  #nextWaiting = 0;
  #inFlight = 0;
  #pending = 0;

  constructor(spec: TableSpec<T>, parts: TableParts) {
    this.#spec = spec;
    this.#parts = parts;
    this.#mirrors = new LRUCache({
      max: spec.limit,
      ttl: spec.idleMs,
      ttlResolution: 0,
      perf: { now: () => Date.now() },
    });
  }

  get size(): number {
    this.#mirrors.purgeStale();
    return this.#mirrors.size;
  }

  get idle(): boolean {
    return this.#queues.size === 0;
  }

  peek(key: string): T | undefined {
    return this.#mirrors.peek(key)?.record;
  }

  watch(key: string, listener: () => void): void {
    this.update(key, () => {}, listener);
  }

  update<R>(key: string, change: (record: T) => R, done: (result: R) => void): void {
    const { link } = this.#parts;
    const update = { change, done };
    const queue = this.#queues.get(key);
    if (!queue && link.offline) {
      this.#finish([update], this.#applyLocally(key, [update]));
      return;
    }
    this.#pending += 1;
    if (this.#pending > MAX_PENDING && !link.offline) link.fail(`${MAX_PENDING} updates are waiting`);
    if (queue) {
      queue.push(update);
      return;
    }
    this.#queues.set(key, [update]);
    this.#waiting.push(key);
    if (this.#inFlight < MAX_KEYS_IN_FLIGHT) void this.#work();
  }

  async #work(): Promise<void> {
    this.#inFlight += 1;
    // Leaves the span hook, and lets the rest of this tick's updates join.
    await undefined;
    for (let key = this.#takeWaiting(); key !== undefined; key = this.#takeWaiting()) {
      const queue = this.#queues.get(key) ?? [];
      const updates = queue.splice(0);
      const results = (await this.#applyShared(key, updates)) ?? this.#applyLocally(key, updates);
      this.#pending -= updates.length;
      this.#finish(updates, results);
      if (queue.length > 0) this.#waiting.push(key);
      else this.#queues.delete(key);
    }
    this.#inFlight -= 1;
    if (this.idle) this.#parts.onIdle();
  }

  #takeWaiting(): string | undefined {
    if (this.#nextWaiting * 2 > this.#waiting.length) {
      this.#waiting = this.#waiting.slice(this.#nextWaiting);
      this.#nextWaiting = 0;
    }
    return this.#nextWaiting < this.#waiting.length ? this.#waiting[this.#nextWaiting++] : undefined;
  }

  /** `undefined` if Redis did not take them. */
  async #applyShared(key: string, updates: readonly Update<T>[]): Promise<unknown[] | undefined> {
    const { link, prefix } = this.#parts;
    // Keys hold session ids, which may be long or personal.
    const storedKey = `${prefix}:${this.#spec.name}:${hash('sha256', key, 'base64url').slice(0, 22)}`;
    const mirror = this.#mirrors.get(key);
    let held = mirror?.base ?? '';
    const request = { key: storedKey, ttlMs: this.#spec.idleMs, since: Date.now() };
    while (!link.offline) {
      const { record, results } = this.#apply(this.#startFrom(held, mirror), updates);
      const text = JSON.stringify(record);
      const swap = await link.swap({ ...request, expected: held, next: text === held ? '' : text });
      if (swap?.done) {
        this.#mirrors.set(key, { record, base: text, ahead: false });
        return results;
      }
      // Bytes that are not UTF-8 read the same each time, and would never match.
      if (!swap || swap.held === held) break;
      held = swap.held;
    }
    return undefined;
  }

  #applyLocally(key: string, updates: readonly Update<T>[]): unknown[] {
    const mirror = this.#mirrors.get(key);
    const { record, results } = this.#apply(mirror?.record ?? this.#spec.create(), updates);
    this.#mirrors.set(key, { record, base: mirror?.base ?? '', ahead: true });
    return results;
  }

  /** A fresh copy of what Redis holds, with whatever only this replica knows. */
  #startFrom(held: string, mirror: Mirror<T> | undefined): T {
    // Redis has lost the record, or nobody else has changed it while this replica was away.
    if (mirror && (held === '' || (mirror.ahead && held === mirror.base))) return structuredClone(mirror.record);
    const record = this.#parse(held);
    if (!mirror?.ahead || !this.#spec.merge) return record;
    try {
      this.#spec.merge(record, structuredClone(mirror.record), this.#parse(mirror.base));
      return record;
    } catch (error) {
      this.#warnUnreadable(error);
      return structuredClone(mirror.record);
    }
  }

  /** Fields that a later release adds get their defaults, and those that this release does not know are kept. */
  #parse(text: string): T {
    const stored = parseJson(text || '{}');
    if (!isRecord(stored)) this.#warnUnreadable('it is not a JSON object');
    return { ...this.#spec.create(), ...(isRecord(stored) ? stored : {}) };
  }

  #apply(start: T, updates: readonly Update<T>[]): { record: T; results: unknown[] } {
    try {
      return { record: start, results: updates.map(({ change }) => change(start)) };
    } catch (error) {
      this.#warnUnreadable(error);
    }
    const record = this.#spec.create();
    const results = updates.map(({ change }) => {
      try {
        return change(record);
      } catch {
        return FAILED;
      }
    });
    return { record, results };
  }

  #finish(updates: readonly Update<T>[], results: readonly unknown[]): void {
    for (const [index, { done }] of updates.entries()) {
      try {
        if (results[index] !== FAILED) done(results[index] as never);
      } catch (error) {
        this.#parts.log.warnOnce('redis done', `Handling a ${this.#spec.name} update failed: ${messageOf(error)}`);
      }
    }
  }

  #warnUnreadable(why: unknown): void {
    const { name } = this.#spec;
    this.#parts.log.warnOnce(
      `redis ${name}`,
      `A stored ${name} record is unusable, and starts afresh: ${messageOf(why)}`,
    );
  }
}
