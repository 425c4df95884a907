import { close, fdatasync, fstatSync, ftruncateSync, openSync, rmSync, writeFileSync } from 'node:fs';
import { promisify } from 'node:util';

/**
 * A file that only grows. An append goes to the kernel at once, which takes microseconds and is enough to outlive the
 * process. Waiting for the disk, which only a power cut calls for, happens off the event loop.
 */
export class AppendFile {
  readonly #path: string;
  readonly #fd: number;
  #bytes: number;
  #flushedBytes: number;
  #flushed: Promise<void> = Promise.resolve();
  #nextFlush: Promise<void> | undefined;

  constructor(path: string) {
    this.#path = path;
    this.#fd = openSync(path, 'a', 0o600);
    this.#bytes = fstatSync(this.#fd).size;
    this.#flushedBytes = this.#bytes;
  }

  get bytes(): number {
    return this.#bytes;
  }

  /** Writes all of `text`, or throws and leaves none of it. */
  append(text: string): void {
    const data = Buffer.from(text);
    try {
      writeFileSync(this.#fd, data);
    } catch (error) {
      ftruncateSync(this.#fd, this.#bytes);
      throw error;
    }
    this.#bytes += data.length;
  }

  /** Resolves when all that was appended is on the disk. */
  flush(): Promise<void> {
    if (this.#bytes === this.#flushedBytes) return this.#flushed;
    this.#nextFlush ??= this.#flushed.then(() => {
      const flush = promisify(fdatasync)(this.#fd);
      this.#flushedBytes = this.#bytes;
      this.#nextFlush = undefined;
      this.#flushed = flush.catch(() => {});
      return flush;
    });
    return this.#nextFlush;
  }

  /** Never rejects. It waits for a flush under way, which would otherwise act on whichever file got the descriptor next. */
  async close(): Promise<void> {
    await (this.#nextFlush ?? this.#flushed).catch(() => {});
    await promisify(close)(this.#fd).catch(() => {});
  }

  /** Never rejects. */
  remove(): Promise<void> {
    try {
      rmSync(this.#path, { force: true });
    } catch {
      // Whoever next wants the path removes it.
    }
    return this.close();
  }
}
