/** Describes one kind of record. Records are plain JSON data, since replicas may share them. */
export interface TableSpec<T extends object> {
  /** A state opens each name once. */
  readonly name: string;
  /** The most records kept in memory. Those not used lately go first. */
  readonly limit: number;
  /** A record that nobody updates for this long is forgotten. */
  readonly idleMs: number;
  /** Set for a table whose keys are given to `watch`. Redis keeps such records together, to read them in one command. */
  readonly watched?: boolean;
  /** Set for records that a crash must not lose. A state folder saves them at once, and the others within seconds. */
  readonly urgent?: boolean;
  create(): T;
  /**
   * A number that does not fall as the record changes. If Redis comes back with a lower one than this replica has seen,
   * as when a lagging copy is promoted, this replica's record is kept.
   */
  versionOf?(record: T): number;
  /**
   * For records that hold work still to do. Folds what a replica gathered on its own, while the shared state was out of
   * reach, into the shared record. `base` is the shared record as this replica last saw it. A process that takes over
   * another's folder folds its own records into the other's, with a new record for `base`.
   */
  merge?(shared: T, local: T, base: T): void;
}

/** A record, and when it is forgotten unless somebody updates it. */
export interface StoredRecord<T = object> {
  readonly record: T;
  readonly expiresAtMs: number;
}

/** By table and key. Within a table, the record that was written last comes last. */
export type StoredTables = Map<string, Map<string, StoredRecord>>;

export interface Table<T extends object> {
  /** Records held in this process. */
  readonly size: number;
  /**
   * Changes one record atomically, and never waits or fails. Updates of one key apply in the order given.
   *
   * `change` edits the record in place. It may run more than once, on fresh copies, so it must do nothing else.
   * `done` runs once with the result that took effect: before `update` returns in memory, and later when shared or
   * while a folder is being read.
   */
  update<R>(key: string, change: (record: T) => R, done: (result: R) => void): void;
  /** Lets go of a record, when the state is this process's alone. A shared one is left to expire. */
  forget?(key: string): void;
  /** The record as this process last saw it. */
  peek(key: string): Readonly<T> | undefined;
  /**
   * Calls `listener` when the record turns up with changes that this process did not make: soon after the start, for one
   * from before a restart, and within 27 seconds of another replica's change. `peek` then gives the new record. It may
   * also be called when nothing is new. Returns what ends the watch.
   */
  watch(key: string, listener: () => void): () => void;
}

/** Where lanes, throttles, incidents and outboxes live. The rules that change them never know which kind it is. */
export interface State {
  /** Other replicas change the records too, so work may turn up that this process never queued. */
  readonly shared: boolean;
  /** Records outlive this process as things stand: Redis is in reach, or the state folder takes writes. */
  readonly durable: boolean;
  table<T extends object>(spec: TableSpec<T>): Table<T>;
  /**
   * Resolves once every update so far, and every update that their `done` callbacks started, has finished and is
   * stored. It does not wait for later updates.
   */
  settled(): Promise<void>;
  /** Stores what it can without waiting, for a process that is exiting. True if every update so far outlives it. */
  saveAtExit(): boolean;
  close(): Promise<void>;
}
