import { setImmediate as nextTurn } from 'node:timers/promises';
import { detached } from '../common/detached.ts';
import type { Log } from '../model/log.ts';
import type { State, Table, TableSpec } from '../model/state.ts';
import { type HeldFolder, holdFolder, warnUnusable } from './folder.ts';
import { FolderTable } from './folder-table.ts';
import { RecordFile } from './record-file.ts';

const SAVE_MS = 1000;

type OpenTable = Pick<FolderTable<object>, 'urgent' | 'unsaved' | 'takeUnsavedLines' | 'liveLines'>;

/** State that a folder carries over a restart. If the folder cannot be used, it warns and gives `undefined`. */
export function openFolderState(stateDir: string, log: Log): State | undefined {
  const folder = holdFolder(stateDir, 'records', log);
  if (!folder) return undefined;
  try {
    return new FolderState(folder, log);
  } catch (error) {
    warnUnusable(log, folder.path, error);
    folder.release();
    return undefined;
  }
}

/** Decides when the tables' changes are written. It reads the folder as it is made, so the first span finds its lane. */
class FolderState implements State {
  readonly shared = false;
  readonly #folder: HeldFolder;
  readonly #log: Log;
  readonly #file: RecordFile;
  readonly #tables: OpenTable[] = [];
  #timer: NodeJS.Timeout | undefined;
  #urgentIsQueued = false;
  #saving: Promise<void> | undefined;
  #nextSave: Promise<void> | undefined;
  #closing: Promise<void> | undefined;
  /** Once closed: whether the last save succeeded. */
  #closedWhole = false;

  constructor(folder: HeldFolder, log: Log) {
    this.#folder = folder;
    this.#log = log;
    this.#file = new RecordFile(folder, log, () => this.#liveLines());
    folder.atExit(() => this.saveAtExit());
  }

  get durable(): boolean {
    return this.#file.writable || this.#closedWhole;
  }

  table<T extends object>(spec: TableSpec<T>): Table<T> {
    const { saved } = this.#file;
    const onChange = (urgent: boolean): void => (urgent ? this.#saveAtOnce() : this.#saveSoon());
    const table = new FolderTable(spec, saved.get(spec.name) ?? new Map(), { log: this.#log, onChange });
    saved.delete(spec.name);
    this.#tables.push(table);
    return table;
  }

  settled(): Promise<void> {
    return detached(() => this.#save());
  }

  saveAtExit(): boolean {
    this.#appendAll(this.#tables);
    return this.durable;
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    await this.settled();
    this.#closedWhole = this.saveAtExit();
    clearTimeout(this.#timer);
    const closed = this.#file.close();
    this.#folder.release();
    await closed;
  }

  #saveSoon(): void {
    if (this.#timer) return;
    const save = (): void => {
      this.#timer = undefined;
      void this.#save();
    };
    this.#timer = detached(() => setTimeout(save, SAVE_MS).unref());
  }

  /** A microtask is past the span hook, and ahead of the send that the same update starts. */
  #saveAtOnce(): void {
    if (this.#urgentIsQueued) return;
    this.#urgentIsQueued = true;
    const save = (): void => {
      this.#urgentIsQueued = false;
      this.#appendAll(this.#tables.filter(({ urgent }) => urgent));
      // The records that led to an alert follow it, or a restart would raise it again.
      void this.#save();
    };
    detached(() => queueMicrotask(save));
  }

  /** Saves what has changed by now. One save runs at a time, and all who ask meanwhile share the next. */
  #save(): Promise<void> {
    if (!this.#saving) {
      this.#saving = this.#appendInSlices().finally(() => {
        this.#saving = undefined;
      });
      return this.#saving;
    }
    this.#nextSave ??= this.#saving.then(() => {
      this.#nextSave = undefined;
      return this.#save();
    });
    return this.#nextSave;
  }

  async #appendInSlices(): Promise<void> {
    const lines = unsavedLines(this.#tables);
    while (this.#file.appendSlice(lines)) await nextTurn();
    this.#file.commit();
  }

  #appendAll(tables: readonly OpenTable[]): void {
    const lines = unsavedLines(tables);
    while (this.#file.appendSlice(lines));
  }

  *#liveLines(): Generator<string> {
    for (const table of this.#tables) yield* table.liveLines();
  }
}

/**
 * Urgent tables go first: a throttle that was saved without its alert would silence that alert for good. Then come the
 * tables with the fewest changes, so that an incident does not wait behind thousands of lanes.
 */
function* unsavedLines(tables: readonly OpenTable[]): Generator<string> {
  const inOrder = tables.toSorted((a, b) => Number(b.urgent) - Number(a.urgent) || a.unsaved - b.unsaved);
  for (const table of inOrder) yield* table.takeUnsavedLines();
}
