import type { State, Table, TableSpec } from '../model/state.ts';
import { RecentRecords } from './recent-records.ts';

class MemoryTable<T extends object> implements Table<T> {
  readonly #spec: TableSpec<T>;
  readonly #records: RecentRecords<T>;

  constructor(spec: TableSpec<T>, clock: () => number) {
    this.#spec = spec;
    this.#records = new RecentRecords(spec, clock);
  }

  get size(): number {
    return this.#records.size;
  }

  update<R>(key: string, change: (record: T) => R, done: (result: R) => void): void {
    done(change(this.#records.use(key) ?? this.#records.set(key, this.#spec.create())));
  }

  forget(key: string): void {
    this.#records.delete(key);
  }

  peek(key: string): T | undefined {
    return this.#records.peek(key)?.record;
  }

  /** Nobody else changes these records. */
  watch(): () => void {
    return () => {};
  }
}

/** The state of one process. Records expire by `clock`, which for saved traces is the spans' own time. */
export function createMemoryState(clock: () => number): State {
  return {
    shared: false,
    durable: false,
    table: (spec) => new MemoryTable(spec, clock),
    settled: async () => {},
    saveAtExit: () => false,
    close: async () => {},
  };
}

export const memoryState: State = createMemoryState(() => Date.now());
