import { detached } from '../common/detached.ts';
import { messageOf } from '../common/text.ts';
import type { Table, TableSpec } from '../model/state.ts';
import type { Cohort } from './pending-updates.ts';
import { recordKey } from './redis-keys.ts';
import { FAILED, type RecordEdit, type RedisParts, RedisRecords } from './redis-records.ts';

const MAX_KEYS_IN_FLIGHT = 256;
const MAX_PENDING = 100_000;

interface Update<T> {
  readonly change: RecordEdit<T>;
  done(result: never): void;
  readonly cohort: Cohort;
}

/** Queues each key's updates for Redis. Those that wait together share one round trip. */
export class RedisTable<T extends object> implements Table<T> {
  readonly #spec: TableSpec<T>;
  readonly #parts: RedisParts;
  readonly #records: RedisRecords<T>;
  /** Each key here is either in flight or `#waiting`. */
  readonly #queues = new Map<string, Update<T>[]>();
  readonly #waiting = new Set<string>();
  #inFlight = 0;

  constructor(spec: TableSpec<T>, parts: RedisParts) {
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
    this.#waiting.add(key);
    if (this.#inFlight < MAX_KEYS_IN_FLIGHT) void detached(() => this.#work());
  }

  watch(key: string, listener: () => void): () => void {
    const catchUp = (): void => this.update(key, () => {}, listener);
    let lastHeld = '';
    const onRead = () => {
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
    const watched = { table: this.#spec.name, key, redisKey, onRead };
    this.#parts.watched.add(watched);
    catchUp();
    return () => this.#parts.watched.delete(watched);
  }

  async #work(): Promise<void> {
    this.#inFlight += 1;
    // Leaves the span hook, and lets the rest of this tick's updates join.
    await undefined;
    // The loop also takes the keys that are added meanwhile, and skips those that another has taken.
    for (const key of this.#waiting) {
      this.#waiting.delete(key);
      const queue = this.#queues.get(key) ?? [];
      const updates = queue.splice(0);
      const changes = updates.map(({ change }) => change);
      const results = (await this.#records.changeShared(key, changes)) ?? this.#records.changeLocally(key, changes);
      this.#finish(updates, results);
      if (queue.length > 0) this.#waiting.add(key);
      else this.#queues.delete(key);
    }
    this.#inFlight -= 1;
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
