import type { State, Table, TableSpec } from '../model/state.ts';
import { RecentMap } from './recent-map.ts';

class MemoryTable<T extends object> implements Table<T> {
  readonly #spec: TableSpec<T>;
  readonly #records: RecentMap<T>;

  constructor(spec: TableSpec<T>, clock: () => number) {
    this.#spec = spec;
    this.#records = new RecentMap(spec, clock);
  }

  get size(): number {
    return this.#records.size;
  }

  update<R>(key: string, change: (record: T) => R, done: (result: R) => void): void {
    let record = this.#records.use(key);
    if (!record) {
      record = this.#spec.create();
      this.#records.set(key, record);
    }
    done(change(record));
  }

  forget(key: string): void {
    this.#records.delete(key);
  }

  peek(key: string): T | undefined {
    return this.#records.peek(key);
  }

  watch(): void {
    // Nobody else changes these records.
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
