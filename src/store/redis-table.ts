import { detached } from '../common/detached.ts';
import { messageOf } from '../common/text.ts';
import type { Table, TableSpec } from '../model/state.ts';
import type { Cohort, PendingUpdates } from './pending-updates.ts';
import { recordKey } from './redis-keys.ts';
import { FAILED, type RecordEdit, type RecordsParts, RedisRecords } from './redis-records.ts';

const MAX_KEYS_IN_FLIGHT = 256;
const MAX_PENDING = 100_000;

interface Update<T> {
  readonly change: RecordEdit<T>;
  done(result: never): void;
  readonly cohort: Cohort;
}

interface TableParts extends RecordsParts {
  readonly pending: PendingUpdates;
}

/** Queues each key's updates for Redis. Those that wait together share one round trip. */
export class RedisTable<T extends object> implements Table<T> {
  readonly #spec: TableSpec<T>;
  readonly #parts: TableParts;
  readonly #records: RedisRecords<T>;
  /** Each key here is either in flight or `#waiting`. */
  readonly #queues = new Map<string, Update<T>[]>();
  #waiting: string[] = [];
  #nextWaiting = 0;
  #inFlight = 0;

  constructor(spec: TableSpec<T>, parts: TableParts) {
    this.#spec = spec;
    this.#parts = parts;
    this.#records = new RedisRecords(spec, parts);
  }

  get size(): number {
    return this.#records.size;
  }

  peek(key: string): T | undefined {
    return this.#records.mirror(key)?.record;
  }

  update<R>(key: string, change: (record: T) => R, done: (result: R) => void): void {
    const { link, pending } = this.#parts;
    const update = { change, done, cohort: pending.add() };
    const queue = this.#queues.get(key);
    if (!queue && link.offline) {
      this.#finish([update], this.#records.changeLocally(key, [change]));
      return;
    }
    if (pending.size > MAX_PENDING && !link.offline) link.fail(`${MAX_PENDING} updates are waiting`);
    if (queue) {
      queue.push(update);
      return;
    }
    this.#queues.set(key, [update]);
    this.#waiting.push(key);
    if (this.#inFlight < MAX_KEYS_IN_FLIGHT) void detached(() => this.#work());
  }

  watch(key: string, listener: () => void): () => void {
    const catchUp = (): void => this.update(key, () => {}, listener);
    let lastHeld = '';
    const watcher = () => {
      const asked = this.#records.mirror(key);
      return (held: string): void => {
        const isNews = held !== '' && held !== lastHeld;
        lastHeld = held;
        // An update that overlapped the read may have seen a later record, so the read cannot be taken as it is.
        const overlapped = this.#queues.has(key) || this.#records.mirror(key) !== asked;
        if (asked?.ahead || (isNews && overlapped)) catchUp();
        else if (isNews) {
          this.#records.adopt(key, held);
          this.#guard(listener);
        }
      };
    };
    const redisKey = recordKey(this.#parts.prefix, this.#spec, key);
    const unwatch = this.#parts.watch.add({ table: this.#spec.name, key, redisKey, watcher });
    catchUp();
    return unwatch;
  }

  async #work(): Promise<void> {
    this.#inFlight += 1;
    // Leaves the span hook, and lets the rest of this tick's updates join.
    await undefined;
    for (let key = this.#takeWaiting(); key !== undefined; key = this.#takeWaiting()) {
      const queue = this.#queues.get(key) ?? [];
      const updates = queue.splice(0);
      const changes = updates.map(({ change }) => change);
      const results = (await this.#records.changeShared(key, changes)) ?? this.#records.changeLocally(key, changes);
      this.#finish(updates, results);
      if (queue.length > 0) this.#waiting.push(key);
      else this.#queues.delete(key);
    }
    this.#inFlight -= 1;
  }

  #takeWaiting(): string | undefined {
    if (this.#nextWaiting * 2 > this.#waiting.length) {
      this.#waiting = this.#waiting.slice(this.#nextWaiting);
      this.#nextWaiting = 0;
    }
    return this.#nextWaiting < this.#waiting.length ? this.#waiting[this.#nextWaiting++] : undefined;
  }

  #finish(updates: readonly Update<T>[], results: readonly unknown[]): void {
    for (const [index, { done, cohort }] of updates.entries()) {
      this.#parts.pending.finish(cohort, () => {
        if (results[index] !== FAILED) this.#guard(() => done(results[index] as never));
      });
    }
  }

  #guard(callback: () => void): void {
    try {
      callback();
    } catch (error) {
      this.#parts.log.warnOnce('redis done', `Handling a ${this.#spec.name} update failed: ${messageOf(error)}`);
    }
  }
}
