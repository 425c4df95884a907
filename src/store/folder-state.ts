import { detached } from '../common/detached.ts';
import { messageOf } from '../common/text.ts';
import type { Log } from '../model/log.ts';
import type { State, StoredTables, Table, TableSpec } from '../model/state.ts';
import { Folder, type FolderSettings } from './folder.ts';
import { FolderTable } from './folder-table.ts';
import { type Job, Jobs } from './jobs.ts';
import { recordLine } from './record-lines.ts';

const SAVE_MS = 1000;
/** After a save of more than one slice. A busy process changes the same sessions again and again. */
const BUSY_SAVE_MS = 5000;
const UPKEEP_MS = 1000;
/** The records that are restored, or the updates that are caught up on, in one turn of the event loop. */
const PER_STEP = 250;
const MAX_PUT_OFF = 100_000;

type OpenTable = Omit<FolderTable<object>, keyof Table<object>>;

/**
 * Tables in memory, which a folder carries over a restart. A small folder is read as this is made. A large one is read
 * between the app's own work, and updates wait for it. Where the folder cannot be used, the tables work all the same.
 */
export class FolderState implements State {
  readonly shared = false;
  readonly #log: Log;
  readonly #folder: Folder;
  readonly #jobs = new Jobs();
  readonly #tables = new Map<string, OpenTable>();
  /** Records that were read before their table was opened. */
  readonly #unclaimed: StoredTables = new Map();
  /** The updates that wait for the folder to be read. Absent from then on. */
  #putOff: (() => void)[] | undefined = [];
  #upkeepTimer: NodeJS.Timeout | undefined;
  #saveTimer: NodeJS.Timeout | undefined;
  #saveMs = SAVE_MS;
  #urgentIsQueued = false;
  /** A save that has yet to start. All who ask for one meanwhile share it. */
  #nextSave: { done?: Promise<void> } | undefined;
  /** Once closed: whether the last save succeeded. */
  #closedWhole = false;

  constructor(settings: FolderSettings, log: Log) {
    this.#log = log;
    this.#folder = new Folder(settings, log, {
      restore: (tables) => this.#restore(tables),
      liveLines: () => this.#liveLines(),
      beforeExit: () => this.saveAtExit(),
    });
    void this.#jobs.run(this.#open());
  }

  get durable(): boolean {
    return this.#putOff !== undefined || this.#folder.writable || this.#closedWhole;
  }

  table<T extends object>(spec: TableSpec<T>): Table<T> {
    const table = new FolderTable(spec, {
      log: this.#log,
      isOpening: () => this.#putOff !== undefined,
      putOff: (update) => (this.#putOff?.push(update) ?? 0) >= MAX_PUT_OFF && this.#jobs.finish(),
      onChange: (urgent) => (urgent ? this.#saveAtOnce() : this.#saveSoon()),
    });
    for (const [key, stored] of this.#unclaimed.get(spec.name) ?? []) table.restore(key, stored);
    this.#unclaimed.delete(spec.name);
    this.#tables.set(spec.name, table);
    return table;
  }

  settled(): Promise<void> {
    if (this.#nextSave?.done) return this.#nextSave.done;
    const save: { done?: Promise<void> } = {};
    this.#nextSave = save;
    save.done = this.#jobs.run(this.#save());
    return save.done;
  }

  saveAtExit(): boolean {
    this.#jobs.finish();
    this.#appendAll(() => true);
    return this.durable;
  }

  async close(): Promise<void> {
    this.#closedWhole = this.saveAtExit();
    clearTimeout(this.#saveTimer);
    clearTimeout(this.#upkeepTimer);
    await this.#folder.close();
  }

  *#open(): Job {
    yield* this.#folder.open();
    // The queue grows meanwhile, and the loop takes those too.
    for (const [index, update] of this.#putOff?.entries() ?? []) {
      try {
        update();
      } catch (error) {
        this.#log.warnOnce('folder done', `Handling an update failed: ${messageOf(error)}`);
      }
      if ((index + 1) % PER_STEP === 0) yield;
    }
    this.#putOff = undefined;
    this.#afterUpkeep(true);
  }

  *#upkeep(): Job {
    this.#afterUpkeep(yield* this.#folder.upkeep());
  }

  #afterUpkeep(hasRestored: boolean): void {
    if (hasRestored) for (const table of this.#tables.values()) table.tellWatchers();
    this.#upkeepTimer = detached(() => setTimeout(() => void this.#jobs.run(this.#upkeep()), UPKEEP_MS).unref());
  }

  *#restore(tables: StoredTables): Job {
    let count = 0;
    for (const [name, records] of tables) {
      for (const [key, stored] of records) {
        const table = this.#tables.get(name);
        if (table) table.restore(key, stored);
        else this.#unclaimed.set(name, (this.#unclaimed.get(name) ?? new Map()).set(key, stored));
        if (++count % PER_STEP === 0) yield;
      }
    }
  }

  #saveSoon(): void {
    if (this.#saveTimer) return;
    const save = (): void => {
      this.#saveTimer = undefined;
      void this.settled();
    };
    this.#saveTimer = detached(() => setTimeout(save, this.#saveMs).unref());
  }

  /** A microtask is past the span hook, and ahead of the send that the same update starts. */
  #saveAtOnce(): void {
    if (this.#urgentIsQueued) return;
    this.#urgentIsQueued = true;
    const save = (): void => {
      this.#urgentIsQueued = false;
      this.#appendAll(({ urgent }) => urgent);
      // The records that led to an alert follow it, or a restart would raise it again.
      void this.settled();
    };
    detached(() => queueMicrotask(save));
  }

  *#save(): Job {
    this.#nextSave = undefined;
    const lines = this.#unsavedLines(() => true);
    let slices = 1;
    for (; this.#folder.appendSlice(lines); slices++) yield;
    this.#saveMs = slices > 1 ? BUSY_SAVE_MS : SAVE_MS;
    this.#folder.commit();
  }

  #appendAll(isWanted: (table: OpenTable) => boolean): void {
    const lines = this.#unsavedLines(isWanted);
    while (this.#folder.appendSlice(lines));
  }

  /**
   * Urgent tables go first: a throttle that was saved without its alert would silence that alert for good. Then come the
   * tables with the fewest changes, so that an incident does not wait behind thousands of lanes.
   */
  *#unsavedLines(isWanted: (table: OpenTable) => boolean): Generator<string> {
    const tables = [...this.#tables.values()].filter(isWanted);
    tables.sort((a, b) => Number(b.urgent) - Number(a.urgent) || a.unsaved - b.unsaved);
    for (const table of tables) yield* table.takeUnsavedLines();
  }

  *#liveLines(): Generator<string> {
    for (const [name, records] of [...this.#unclaimed])
      for (const [key, stored] of records) yield recordLine(name, key, stored);
    for (const table of this.#tables.values()) yield* table.liveLines();
  }
}
