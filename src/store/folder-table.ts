import { detached } from '../common/detached.ts';
import type { Log } from '../model/log.ts';
import type { Table, TableSpec } from '../model/state.ts';
import { RecentMap } from './recent-map.ts';
import { recordLine, removalLine, type SavedRecord } from './record-lines.ts';
import { warnUnreadable, withDefaults } from './stored-record.ts';

interface FolderTableParts {
  readonly log: Log;
  /** Called for every change, perhaps inside a span hook. */
  onChange(urgent: boolean): void;
}

/** A table in memory that notes which records have changed, for its state to save later. */
export class FolderTable<T extends object> implements Table<T> {
  readonly urgent: boolean;
  readonly #spec: TableSpec<T>;
  readonly #parts: FolderTableParts;
  readonly #records: RecentMap<T>;
  /** Oldest change first. */
  readonly #unsaved = new Set<string>();

  constructor(spec: TableSpec<T>, saved: ReadonlyMap<string, SavedRecord>, parts: FolderTableParts) {
    this.urgent = spec.urgent ?? false;
    this.#spec = spec;
    this.#parts = parts;
    // An evicted record needs no line to remove it: a start takes only the latest records, up to the limit.
    const evicted = (key: string, record: T): void => {
      this.#unsaved.delete(key);
      spec.evicted?.(key, record);
    };
    this.#records = new RecentMap({ limit: spec.limit, idleMs: spec.idleMs, evicted }, () => Date.now());
    let surplus = saved.size - spec.limit;
    for (const [key, { record, expiresAtMs }] of saved)
      if (surplus-- <= 0) this.#records.restore(key, withDefaults(spec, record), expiresAtMs);
  }

  get size(): number {
    return this.#records.size;
  }

  get unsaved(): number {
    return this.#unsaved.size;
  }

  update<R>(key: string, change: (record: T) => R, done: (result: R) => void): void {
    const record = this.#records.use(key) ?? this.#create(key);
    this.#changed(key);
    let result: R;
    try {
      result = change(record);
    } catch (error) {
      // A record of the wrong shape would otherwise fail every update, over every restart.
      warnUnreadable(this.#parts.log, this.#spec.name, error);
      result = change(this.#create(key));
    }
    done(result);
  }

  forget(key: string): void {
    if (this.#records.delete(key)) this.#changed(key);
  }

  peek(key: string): T | undefined {
    return this.#records.peek(key);
  }

  watch(key: string, listener: () => void): void {
    if (!this.peek(key)) return;
    const tell = (): void => {
      try {
        listener();
      } catch (error) {
        warnUnreadable(this.#parts.log, this.#spec.name, error);
        this.forget(key);
      }
    };
    detached(() => queueMicrotask(tell));
  }

  /** A line for each record that has changed by now. Each is made as it is taken, and then counts as saved. */
  *takeUnsavedLines(): Generator<string> {
    let left = this.#unsaved.size;
    for (const key of this.#unsaved) {
      if (left-- === 0) return;
      this.#unsaved.delete(key);
      yield this.#lineOf(key) ?? removalLine(this.#spec.name, key);
    }
  }

  *liveLines(): Generator<string> {
    for (const key of this.#records.keys()) yield this.#lineOf(key) ?? '';
  }

  #create(key: string): T {
    const record = this.#spec.create();
    this.#records.set(key, record);
    return record;
  }

  #changed(key: string): void {
    this.#unsaved.add(key);
    this.#parts.onChange(this.urgent);
  }

  #lineOf(key: string): string | undefined {
    const record = this.#records.peek(key);
    return record && recordLine(this.#spec.name, key, this.#records.expiresAtMs(key) ?? 0, record);
  }
}
