import { detached } from '../common/detached.ts';
import type { Log } from '../model/log.ts';
import type { StoredRecord, Table, TableSpec } from '../model/state.ts';
import { RecentRecords } from './recent-records.ts';
import { recordLine } from './record-lines.ts';
import { warnUnreadable, withDefaults } from './stored-record.ts';

interface FolderTableParts {
  readonly log: Log;
  /** Whether the folder is still being read, so that a record which is missing may yet turn up. */
  isOpening(): boolean;
  /** Runs an update once the folder has been read. */
  putOff(update: () => void): void;
  /** Called for every change, perhaps inside a span hook. */
  onChange(urgent: boolean): void;
}

/** A table in memory that notes which records have changed, for its state to save later. */
export class FolderTable<T extends object> implements Table<T> {
  readonly urgent: boolean;
  readonly #spec: TableSpec<T>;
  readonly #parts: FolderTableParts;
  readonly #records: RecentRecords<T>;
  /** Oldest change first. */
  readonly #unsaved = new Set<string>();
  readonly #watchers = new Set<{ readonly key: string; readonly listener: () => void }>();

  constructor(spec: TableSpec<T>, parts: FolderTableParts) {
    this.urgent = spec.urgent ?? false;
    this.#spec = spec;
    this.#parts = parts;
    // An evicted record needs no line to remove it: a start keeps only the latest records, up to the limit.
    this.#records = new RecentRecords({ ...spec, evicted: (key) => this.#unsaved.delete(key) });
  }

  get size(): number {
    return this.#records.size;
  }

  get unsaved(): number {
    return this.#unsaved.size;
  }

  update<R>(key: string, change: (record: T) => R, done: (result: R) => void): void {
    if (this.#parts.isOpening()) this.#parts.putOff(() => done(this.#change(key, change)));
    else done(this.#change(key, change));
  }

  forget(key: string): void {
    if (this.#records.delete(key)) this.#changed(key);
  }

  peek(key: string): T | undefined {
    return this.#records.peek(key)?.record;
  }

  watch(key: string, listener: () => void): () => void {
    const watcher = { key, listener };
    this.#watchers.add(watcher);
    if (!this.#parts.isOpening()) this.#tell(key, listener);
    return () => this.#watchers.delete(watcher);
  }

  /** Takes in a record from a file. Of two with one key, the one updated last is kept, unless the spec can merge them. */
  restore(key: string, { record, expiresAtMs }: StoredRecord): void {
    const spec = this.#spec;
    const own = this.#records.peek(key);
    if (own && !spec.merge && own.expiresAtMs >= expiresAtMs) return;
    try {
      const restored = withDefaults(spec, record);
      if (own) spec.merge?.(restored, structuredClone(own.record), spec.create());
      this.#records.set(
        key,
        restored,
        Math.min(Math.max(expiresAtMs, own?.expiresAtMs ?? 0), Date.now() + spec.idleMs),
      );
    } catch (error) {
      warnUnreadable(this.#parts.log, spec.name, error);
    }
  }

  tellWatchers(): void {
    for (const { key, listener } of this.#watchers) this.#tell(key, listener);
  }

  /** A line for each record that has changed by now. Each is made as it is taken, and then counts as saved. */
  *takeUnsavedLines(): Generator<string> {
    let left = this.#unsaved.size;
    for (const key of this.#unsaved) {
      if (left-- === 0) return;
      this.#unsaved.delete(key);
      yield recordLine(this.#spec.name, key, this.#records.peek(key));
    }
  }

  *liveLines(): Generator<string> {
    for (const key of this.#records.keys()) yield recordLine(this.#spec.name, key, this.#records.peek(key));
  }

  #change<R>(key: string, change: (record: T) => R): R {
    const record = this.#records.use(key) ?? this.#records.set(key, this.#spec.create());
    this.#changed(key);
    try {
      return change(record);
    } catch (error) {
      // A record of the wrong shape would otherwise fail every update, over every restart.
      warnUnreadable(this.#parts.log, this.#spec.name, error);
      return change(this.#records.set(key, this.#spec.create()));
    }
  }

  #changed(key: string): void {
    this.#unsaved.add(key);
    this.#parts.onChange(this.urgent);
  }

  #tell(key: string, listener: () => void): void {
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
}
