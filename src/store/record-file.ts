import { renameSync, rmSync } from 'node:fs';
import { AppendFile } from './append-file.ts';
import type { Job } from './jobs.ts';
import { SLICE_BYTES } from './record-lines.ts';

/** A file is written anew once it has doubled, and grown by at least this much. */
const MIN_GROWTH_BYTES = 1024 * 1024;

/**
 * The file that takes a process's records. Changes are appended, so a save costs what changed and not what is held. From
 * time to time the live records are written to a new file, which then takes the old one's place in one step.
 */
export class RecordFile {
  /** Told of a write that failed. The file then lacks changes, so it takes no more until a rewrite makes it whole. */
  readonly #onFailure: (error: unknown) => void;
  #current: AppendFile | undefined;
  /** The new file, during a rewrite. It gets every append too, so it is complete whenever the live records are in. */
  #draft: AppendFile | undefined;
  #liveBytes = 0;

  constructor(onFailure: (error: unknown) => void) {
    this.#onFailure = onFailure;
  }

  get writable(): boolean {
    return this.#current !== undefined;
  }

  get overgrown(): boolean {
    return (this.#current?.bytes ?? 0) - this.#liveBytes > Math.max(this.#liveBytes, MIN_GROWTH_BYTES);
  }

  open(path: string, liveBytes: number): void {
    this.#current = new AppendFile(path);
    this.#liveBytes = liveBytes;
  }

  /** Appends the next slice of `lines`. Returns whether there may be more. */
  appendSlice(lines: Iterator<string>): boolean {
    try {
      const text = sliceOf(lines);
      if (text) for (const file of [this.#current, this.#draft]) file?.append(text);
      return text.length >= SLICE_BYTES;
    } catch (error) {
      this.#fail(error);
      return false;
    }
  }

  /** Starts the wait for the disk. */
  commit(): void {
    if (this.#current) void this.#flush(this.#current);
  }

  /** Makes `lines` the file at `path`, and appends there from then on. Gives whether it did. */
  *rewrite(path: string, lines: Iterator<string>, beforeRename: () => void): Job<boolean> {
    const draftPath = `${path}.new`;
    try {
      rmSync(draftPath, { force: true });
      const draft = new AppendFile(draftPath);
      this.#draft = draft;
      for (let text = sliceOf(lines); text && draft === this.#draft; text = sliceOf(lines)) {
        draft.append(text);
        if (text.length >= SLICE_BYTES) yield;
      }
      // With no file that takes changes meanwhile, a kill during the wait is a greater risk than a power cut without it.
      if (this.#current) yield this.#flush(draft);
      if (draft !== this.#draft) return false;
      beforeRename();
      renameSync(draftPath, path);
      void this.#current?.close();
      [this.#current, this.#draft, this.#liveBytes] = [draft, undefined, draft.bytes];
      this.commit();
      return true;
    } catch (error) {
      this.#fail(error);
      return false;
    }
  }

  async close(): Promise<void> {
    const closed = Promise.all([this.#current?.close(), this.#draft?.remove()]);
    [this.#current, this.#draft] = [undefined, undefined];
    await closed;
  }

  #flush(file: AppendFile): Promise<void> {
    return file.flush().catch((error) => {
      if (file === this.#current || file === this.#draft) this.#fail(error);
    });
  }

  #fail(error: unknown): void {
    void this.close();
    this.#onFailure(error);
  }
}

function sliceOf(lines: Iterator<string>): string {
  let text = '';
  while (text.length < SLICE_BYTES) {
    const next = lines.next();
    if (next.done) break;
    text += next.value;
  }
  return text;
}
