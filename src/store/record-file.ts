import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { detached } from '../common/detached.ts';
import type { Log } from '../model/log.ts';
import { AppendFile } from './append-file.ts';
import { type HeldFolder, warnUnusable } from './folder.ts';
import { HEADER, linesOf, readLines, type SavedRecords } from './record-lines.ts';

/** How much text is made and written in one turn of the event loop: about a millisecond's work. */
const SLICE_CHARS = 64 * 1024;
/** A file is written anew once it has doubled, and grown by at least this much. */
const MIN_GROWTH_BYTES = 1024 * 1024;
const RETRY_MS = 60_000;

/**
 * A state folder's records. Changes are appended, so a save costs what changed and not what is held. From time to time
 * the live records are written to a new file, which then takes the old one's place in one step.
 */
export class RecordFile {
  /** What the file held at the start. A table takes its own records out, and the rest are carried along. */
  readonly saved: SavedRecords;
  readonly #folder: HeldFolder;
  readonly #log: Log;
  readonly #path: string;
  readonly #draftPath: string;
  readonly #liveLines: () => Iterable<string>;
  /** Absent from a failed write until a rewrite succeeds. */
  #current: AppendFile | undefined;
  /** The new file, during a rewrite. It gets every append too, so it is complete whenever the live records are in. */
  #draft: AppendFile | undefined;
  #liveBytes = 0;
  #retry: NodeJS.Timeout | undefined;

  /** Reads the file, or makes it. Throws if it can do neither. `liveLines` gives every record of the open tables. */
  constructor(folder: HeldFolder, log: Log, liveLines: () => Iterable<string>) {
    this.#folder = folder;
    this.#log = log;
    this.#path = join(folder.path, 'records.jsonl');
    this.#draftPath = `${this.#path}.new`;
    this.#liveLines = liveLines;
    rmSync(this.#draftPath, { force: true });
    const found = existsSync(this.#path) ? readFileSync(this.#path) : undefined;
    const { saved, damaged } = readLines(found ?? Buffer.from(HEADER), Date.now());
    this.saved = saved;
    for (const records of saved.values()) for (const { bytes } of records.values()) this.#liveBytes += bytes;
    try {
      if (damaged || found?.at(-1) !== '\n'.charCodeAt(0)) this.#startAnew(damaged);
      this.#current = new AppendFile(this.#path);
    } catch (error) {
      this.#fail(error);
    }
  }

  get writable(): boolean {
    return this.#current !== undefined && this.#folder.held;
  }

  /** Appends the next slice of `lines`. Returns whether there may be more. Never throws. */
  appendSlice(lines: Iterator<string>): boolean {
    try {
      const text = sliceOf(lines);
      if (text && this.#folder.held) {
        this.#current?.append(text);
        this.#draft?.append(text);
      }
      return text.length >= SLICE_CHARS;
    } catch (error) {
      this.#fail(error);
      return false;
    }
  }

  /** Call after appending. It starts the wait for the disk, and a rewrite if one is due. */
  commit(): void {
    const file = this.#current;
    if (!file || !this.#folder.held) return;
    file.flush().catch((error) => file === this.#current && this.#fail(error));
    if (file.bytes - this.#liveBytes > Math.max(this.#liveBytes, MIN_GROWTH_BYTES)) void this.#rewrite();
  }

  async close(): Promise<void> {
    await this.#letGo();
  }

  #startAnew(damaged: boolean): void {
    writeFileSync(this.#draftPath, HEADER + [...linesOf(this.saved)].join(''), { mode: 0o600, flush: true });
    if (damaged) {
      const aside = `${this.#path}.corrupt`;
      renameSync(this.#path, aside);
      const kept = [...this.saved.values()].reduce((sum, { size }) => sum + size, 0);
      this.#log.warn(`The state file was corrupt, and is set aside as ${aside}. Records that could be read: ${kept}.`);
    }
    renameSync(this.#draftPath, this.#path);
  }

  async #rewrite(): Promise<void> {
    if (this.#draft || !this.#folder.held) return;
    let draft: AppendFile | undefined;
    const isWanted = (): boolean => draft === this.#draft && this.#folder.held;
    try {
      rmSync(this.#draftPath, { force: true });
      draft = new AppendFile(this.#draftPath);
      this.#draft = draft;
      draft.append(HEADER);
      for (const lines of [linesOf(this.saved), this.#liveLines()[Symbol.iterator]()]) {
        for (let text = sliceOf(lines); text; text = sliceOf(lines)) {
          draft.append(text);
          await nextTurn();
          if (!isWanted()) return;
        }
      }
      await draft.flush();
      if (!isWanted()) return;
      renameSync(this.#draftPath, this.#path);
      void this.#current?.close();
      this.#current = draft;
      this.#draft = undefined;
      this.#liveBytes = draft.bytes;
    } catch (error) {
      if (isWanted()) this.#fail(error);
    }
  }

  /** The file now lacks changes, so nothing more is added to it. Only a rewrite can make it whole. */
  #fail(error: unknown): void {
    warnUnusable(this.#log, this.#folder.path, error);
    void this.#letGo();
    this.#retry = detached(() => setTimeout(() => void this.#rewrite(), RETRY_MS).unref());
  }

  #letGo(): Promise<unknown> {
    const closed = Promise.all([this.#current?.close(), this.#draft?.close()]);
    this.#current = undefined;
    this.#draft = undefined;
    clearTimeout(this.#retry);
    try {
      if (this.#folder.held) rmSync(this.#draftPath, { force: true });
    } catch {
      // The next start or rewrite removes it.
    }
    return closed;
  }
}

function sliceOf(lines: Iterator<string>): string {
  let text = '';
  while (text.length < SLICE_CHARS) {
    const next = lines.next();
    if (next.done) break;
    text += next.value;
  }
  return text;
}
