import { existsSync, renameSync, rmSync } from 'node:fs';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../common/text.ts';
import type { Log } from '../model/log.ts';
import type { StateSettings } from '../model/settings.ts';
import type { StoredTables } from '../model/state.ts';
import { FolderLock, holderOf, LOOK_MS, SILENT_MS } from './folder-lock.ts';
import { abandonedSlots, isWorker, lockIn, ownSlots, recordsIn } from './folder-slots.ts';
import type { Job } from './jobs.ts';
import { RecordFile } from './record-file.ts';
import { type FileContent, headerLine, readRecords } from './record-lines.ts';

/** These count rounds of upkeep, which are a second apart. A worker's slot is left for its replacement for a while. */
const RETRY_ROUNDS = 60;
const WORKER_GRACE_ROUNDS = 10;

export type FolderSettings = Omit<StateSettings, 'redis'> & { readonly stateDir: string };

interface Tables {
  restore(tables: StoredTables): Job;
  liveLines(): Iterable<string>;
  beforeExit(): void;
}

interface Slot {
  readonly path: string;
  readonly lock: FolderLock;
}

/** Holds a slot in a state folder, keeps its file, and takes over the records of slots whose holders have ended. */
export class Folder {
  /** Absolute, so that it still holds after the app changes its working directory. */
  readonly #path: string;
  readonly #settings: FolderSettings;
  readonly #log: Log;
  readonly #tables: Tables;
  readonly #file = new RecordFile((error) => this.#warn(error));
  /** The files that were read, and had lines that could not be. */
  readonly #damaged = new Set<string>();
  #slot: Slot | undefined;
  #isQuiet: boolean;
  #roundsUnwritable = 0;
  /** For how many rounds each abandoned slot has been so. */
  #abandoned = new Map<string, number>();

  constructor(settings: FolderSettings, log: Log, tables: Tables) {
    this.#path = resolve(settings.stateDir);
    this.#settings = settings;
    this.#log = log;
    this.#tables = tables;
    this.#isQuiet = settings.stateDirIsOptional;
  }

  get writable(): boolean {
    return this.#file.writable && this.#slot?.lock.held === true;
  }

  /** Takes the first slot that is free, and restores its records. */
  *open(): Job {
    let slot: Slot | undefined;
    try {
      slot = yield* this.#takeSlot();
      const file = recordsIn(slot.path);
      const content = existsSync(file) ? yield* this.#restore(slot) : undefined;
      const isAgain = this.#roundsUnwritable > 0;
      this.#slot = slot;
      if (content?.appendable && !isAgain) this.#file.open(file, content.liveBytes);
      else yield* this.#rewrite(slot);
    } catch (error) {
      slot?.lock.release();
      this.#slot = undefined;
      this.#warn(error);
    }
    if (this.writable) yield* this.#takeOver();
    this.#isQuiet &&= !this.writable;
  }

  /** Call every second. Gives whether records may have been restored. */
  *upkeep(): Job<boolean> {
    const slot = this.#slot;
    if (slot && !slot.lock.held) {
      this.#slot = undefined;
      void this.#file.close();
      this.#warn('its lock was removed, or taken by another process');
    }
    if (slot && this.writable) {
      if (this.#file.overgrown) yield* this.#rewrite(slot);
      return yield* this.#takeOver();
    }
    if (++this.#roundsUnwritable % RETRY_ROUNDS !== 0) return false;
    yield* this.#slot ? this.#rewrite(this.#slot) : this.open();
    return true;
  }

  /** Appends the next slice of `lines`. Returns whether there may be more. */
  appendSlice(lines: Iterator<string>): boolean {
    if (!this.#slot?.lock.held) void this.#file.close();
    return this.#file.appendSlice(lines);
  }

  commit(): void {
    this.#file.commit();
  }

  async close(): Promise<void> {
    this.#file.commit();
    const closed = this.#file.close();
    this.#slot?.lock.release();
    await closed;
  }

  *#takeSlot(): Job<Slot> {
    let patienceMs = SILENT_MS + LOOK_MS;
    for (const path of ownSlots(this.#path)) {
      for (; patienceMs > 0 && holderOf(lockIn(path)).status === 'unsure'; patienceMs -= LOOK_MS)
        yield sleep(LOOK_MS, undefined, { ref: false });
      const slot = this.#take(path);
      if (slot) return slot;
      if (path !== this.#path || this.#settings.stateDirIsOptional) continue;
      this.#log.warnOnce(
        'stateDir in use',
        `The state folder ${path} is in use by process ${holderOf(lockIn(path)).pid ?? 'elsewhere'}. This one takes ` +
          'its records over when that ends. If it is another app, give each a folder of its own.',
      );
    }
    throw new Error('too many processes use it');
  }

  #take(path: string): Slot | undefined {
    const lock = FolderLock.take(lockIn(path), this.#tables.beforeExit);
    return lock && { path, lock };
  }

  *#restore({ path }: Slot): Job<FileContent> {
    const content = yield* readRecords(recordsIn(path));
    yield* this.#tables.restore(content.tables);
    if (content.damaged) this.#damaged.add(recordsIn(path));
    return content;
  }

  *#rewrite({ path }: Slot): Job<boolean> {
    return yield* this.#file.rewrite(recordsIn(path), this.#allLines(), () => this.#setAside());
  }

  /** Only once its successor is written, or a kill in between would leave no file to start from. */
  #setAside(): void {
    for (const file of this.#damaged) {
      this.#damaged.delete(file);
      renameSync(file, `${file}.corrupt`);
      this.#log.warn(`The state file was corrupt, and is set aside as ${file}.corrupt. What could be read is kept.`);
    }
  }

  *#allLines(): Generator<string> {
    yield headerLine(this.#settings.program);
    yield* this.#tables.liveLines();
  }

  /** Gives whether it took any slot's records. */
  *#takeOver(): Job<boolean> {
    let hasTaken = false;
    try {
      const paths = abandonedSlots(this.#path, this.#slot?.path);
      this.#abandoned = new Map(paths.map((path) => [path, (this.#abandoned.get(path) ?? 0) + 1]));
      for (const [path, rounds] of this.#abandoned) {
        // One that is still there after its round could not be read, and is not tried again.
        const other = rounds === (isWorker() ? WORKER_GRACE_ROUNDS : 1) ? this.#take(path) : undefined;
        hasTaken ||= other !== undefined;
        if (other) yield* this.#join(other);
      }
    } catch (error) {
      this.#log.warnOnce('stateDir slot', `Records in ${this.#path} cannot be taken over: ${messageOf(error)}.`);
    }
    return hasTaken;
  }

  /** Makes one slot of two. A process that had overlapped another moves to the folder itself, where the next start looks. */
  *#join(other: Slot): Job {
    let spare = other;
    try {
      const own = this.#slot;
      if (!own || !existsSync(recordsIn(other.path))) return;
      yield* this.#restore(other);
      const [kept, left] = other.path === this.#path && !isWorker() ? [other, own] : [own, other];
      if (!(yield* this.#rewrite(kept))) return;
      [this.#slot, spare] = [kept, left];
      rmSync(recordsIn(left.path), { force: true });
    } finally {
      spare.lock.release();
    }
  }

  #warn(why: unknown): void {
    const message =
      `The state folder ${this.#path} cannot be used: ${messageOf(why)}. ` +
      'Alerts go on from memory, but nothing is saved there for the next start.';
    if (this.#isQuiet) this.#log.debug?.(message);
    else this.#log.warnOnce('stateDir', message);
  }
}
