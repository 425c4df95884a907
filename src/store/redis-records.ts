import { setTimeout as sleep } from 'node:timers/promises';
import { isRecord, parseJson } from '../common/text.ts';
import { hasForerunner, inheritFromRedis } from '../migrations/redis.ts';
import type { Log } from '../model/log.ts';
import type { TableSpec } from '../model/state.ts';
import type { PendingUpdates } from './pending-updates.ts';
import { RecentRecords } from './recent-records.ts';
import { recordKey } from './redis-keys.ts';
import type { RedisLink } from './redis-link.ts';
import { SWAPPED, swapCommand } from './redis-swap.ts';
import { warnUnreadable, withDefaults } from './stored-record.ts';

/** With the pauses below, these outlast the turn of a replica that died, which is half a second. */
const MAX_TRIES = 100;
const LONGEST_PAUSE_MS = 10;

/** The result of a change that throws even on a new record. */
export const FAILED = Symbol('failed');

export type RecordEdit<T> = (record: T) => unknown;

/** This replica's copy of a record. */
interface Mirror<T> {
  readonly record: T;
  /** What Redis held when last heard from. `''` is absence. */
  readonly base: string;
  /** `record` has changes that Redis lacks. */
  readonly ahead: boolean;
}

/** A record in which this replica looks for the others' changes. */
export interface Watched {
  readonly table: string;
  readonly key: string;
  readonly redisKey: string;
  /** Called as a read starts. What it returns is given the text that Redis held, or `''` for none. */
  onRead(): (held: string) => void;
}

/** What the tables of one state share. */
export interface RedisParts {
  readonly link: RedisLink;
  /** Starts each key. */
  readonly prefix: string;
  readonly log: Log;
  readonly pending: PendingUpdates;
  readonly watched: Set<Watched>;
}

/**
 * One table's records in Redis, and this replica's copies of them. It runs changes on a copy, and stores the result only
 * if Redis still holds what the copy was made from. Otherwise it runs them again on what Redis does hold.
 */
export class RedisRecords<T extends object> {
  readonly #mirrors: RecentRecords<Mirror<T>>;
  readonly #spec: TableSpec<T>;
  readonly #parts: RedisParts;

  constructor(spec: TableSpec<T>, parts: RedisParts) {
    this.#spec = spec;
    this.#parts = parts;
    const evicted = (_key: string, { ahead }: Mirror<T>): void => {
      if (!ahead) return;
      const full = `Over ${spec.limit} ${spec.name} records are in use`;
      parts.log.warnOnce(`redis copies ${spec.name}`, `${full}, so changes that never reached Redis are being lost.`);
    };
    this.#mirrors = new RecentRecords({ limit: spec.limit, idleMs: spec.idleMs, evicted });
  }

  get size(): number {
    return this.#mirrors.size;
  }

  mirror(key: string): Mirror<T> | undefined {
    return this.#mirrors.peek(key)?.record;
  }

  /** Gives each change's result, or `undefined` if Redis did not take them. One call for a key may run at a time. */
  async changeShared(key: string, changes: readonly RecordEdit<T>[]): Promise<unknown[] | undefined> {
    const { link, prefix, log } = this.#parts;
    const request = { key: recordKey(prefix, this.#spec, key), ttlMs: this.#spec.idleMs, since: Date.now() };
    const mirror = this.mirror(key);
    let held = mirror?.base ?? '';
    let inherited: object | undefined;
    if (held === '' && hasForerunner(this.#spec.name)) {
      const [old, text] = await Promise.all([this.#inherit(key), link.send(['GET', request.key])]);
      inherited = old;
      held = typeof text === 'string' ? text : '';
    }

    for (let tries = 1; tries <= MAX_TRIES; tries++) {
      if (link.offline) return undefined;
      const { record, results } = this.#apply(this.#startFrom(held, mirror, inherited), changes);
      const text = JSON.stringify(record);
      const reply = await link.send(swapCommand({ ...request, expected: held, next: text === held ? '' : text }));
      if (reply === SWAPPED) {
        this.#mirrors.set(key, { record, base: text, ahead: false });
        return results;
      }
      // Bytes that are not UTF-8 read the same each time, and would never match.
      if (reply === undefined || reply === held) return undefined;
      if (typeof reply === 'string') held = reply;
      else await sleep(Math.min(tries, LONGEST_PAUSE_MS), undefined, { ref: false });
    }
    const lost = `Other replicas got to a ${this.#spec.name} record in Redis first, ${MAX_TRIES} times in a row`;
    log.warnOnce('redis tries', `${lost}. This one goes on from its own copy, so an alert may come twice.`);
    return undefined;
  }

  changeLocally(key: string, changes: readonly RecordEdit<T>[]): unknown[] {
    const mirror = this.mirror(key);
    const { record, results } = this.#apply(mirror?.record ?? this.#spec.create(), changes);
    this.#mirrors.set(key, { record, base: mirror?.base ?? '', ahead: true });
    return results;
  }

  /** Takes what Redis was seen to hold as this replica's copy. */
  adopt(key: string, held: string): void {
    const [record, mirror] = [this.#parse(held), this.mirror(key)];
    const ahead = !!mirror && this.#wentBack(record, mirror);
    this.#mirrors.set(key, { record: ahead ? mirror.record : record, base: held, ahead });
  }

  /** A fresh copy of what Redis holds, or of what it inherits, with whatever only this replica knows. */
  #startFrom(held: string, mirror: Mirror<T> | undefined, inherited: object | undefined): T {
    const upgraded = held === '' && inherited ? withDefaults(this.#spec, structuredClone(inherited)) : undefined;
    // Redis has lost the record, or nobody else has changed it while this replica was away.
    if (mirror && !upgraded && (held === '' || (mirror.ahead && held === mirror.base)))
      return structuredClone(mirror.record);
    const record = upgraded ?? this.#parse(held);
    if (mirror && held !== mirror.base && this.#wentBack(record, mirror)) return structuredClone(mirror.record);
    if (!mirror?.ahead || !this.#spec.merge) return record;
    try {
      this.#spec.merge(record, structuredClone(mirror.record), this.#parse(mirror.base));
      return record;
    } catch (error) {
      this.#warnUnreadable(error);
      return structuredClone(mirror.record);
    }
  }

  #wentBack(held: T, { base }: Mirror<T>): boolean {
    const { versionOf } = this.#spec;
    return !!versionOf && versionOf(held) < versionOf(this.#parse(base));
  }

  /** A read that fails looks like a missing record, but it leaves the link offline, so nothing is stored. */
  #inherit(key: string): Promise<object | undefined> {
    const { link, prefix, watched } = this.#parts;
    const fetch = (name: string) => link.send(['GET', `${prefix}:${name}`]);
    const inherited = inheritFromRedis({ table: this.#spec.name, key }, watched, fetch);
    return inherited.catch((error) => void this.#warnUnreadable(error));
  }

  #parse(text: string): T {
    const stored = parseJson(text || '{}');
    if (!isRecord(stored)) this.#warnUnreadable('it is not a JSON object');
    return withDefaults(this.#spec, isRecord(stored) ? stored : {});
  }

  #apply(start: T, changes: readonly RecordEdit<T>[]): { record: T; results: unknown[] } {
    try {
      return { record: start, results: changes.map((change) => change(start)) };
    } catch (error) {
      this.#warnUnreadable(error);
    }
    const record = this.#spec.create();
    const results = changes.map((change) => {
      try {
        return change(record);
      } catch {
        return FAILED;
      }
    });
    return { record, results };
  }

  #warnUnreadable(why: unknown): void {
    warnUnreadable(this.#parts.log, this.#spec.name, why);
  }
}
