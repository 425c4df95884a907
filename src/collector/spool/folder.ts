import { chmod, mkdir, open, readdir, readFile, rename, stat, unlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Log } from '../../model/log.ts';
import type { Export, Telemetry } from '../exchange.ts';
import { decodeSpoolFile, encodeSpoolFile } from './file.ts';

/** A request's place in the order, its signal, and a suffix while it is being written or once it is set aside. */
const NAME = /^(\d{16})\.(traces|metrics|logs)(\.tmp|\.corrupt)?$/;
/** Disks give out whole blocks, so many small files take more room than their bytes. */
const BLOCK_BYTES = 4096;
/** The two lines before the body are shorter than this. */
const HEAD_BYTES = 128;
const MAX_SET_ASIDE = 10;

/** One request in the folder. */
export interface SpoolFile {
  readonly name: string;
  readonly telemetry: Telemetry;
  /** Its room on the disk. */
  readonly bytes: number;
}

/** The spool's files, one for each request. Only the process that holds the state folder may open it. */
export class SpoolFolder {
  readonly path: string;
  readonly #log: Log;
  /** The files that are there or being written. */
  readonly #files = new Set<SpoolFile>();
  /** Oldest first. */
  readonly #setAside: string[] = [];
  #bytes = 0;
  #lastNumber = 0;

  constructor(path: string, log: Log) {
    this.path = path;
    this.#log = log;
  }

  get bytes(): number {
    return this.#bytes;
  }

  get size(): number {
    return this.#files.size;
  }

  /** Resolves to the requests that an earlier process left, oldest first. */
  async open(): Promise<SpoolFile[]> {
    await this.#make();
    // Some mounts have no modes to change. The files get theirs as they are made.
    await chmod(this.path, 0o700).catch(() => {});
    for (const name of (await readdir(this.path)).sort()) {
      const [, number, telemetry, suffix] = NAME.exec(name) ?? [];
      if (!number) continue;
      this.#lastNumber = Number(number);
      // A write that never finished was never acknowledged, so its client has sent it again.
      if (suffix === '.tmp') await this.#delete(name);
      else if (suffix) this.#setAside.push(name);
      else this.#track(name, telemetry as Telemetry, (await stat(join(this.path, name))).size);
    }
    return [...this.#files];
  }

  /** Takes the request's room and its place in the order at once. `undefined` if the folder would pass `maxBytes`. */
  reserve({ telemetry, body }: Export, maxBytes: number): SpoolFile | undefined {
    const length = HEAD_BYTES + body.length;
    if (this.#bytes + roomFor(length) > maxBytes) return undefined;
    return this.#track(`${String(++this.#lastNumber).padStart(16, '0')}.${telemetry}`, telemetry, length);
  }

  /** Resolves once the request would survive a power cut. If it rejects, the file and its room are gone. */
  async write(file: SpoolFile, request: Export): Promise<void> {
    const path = join(this.path, file.name);
    try {
      // Deleting the folder is how an operator gives up on what waits in it.
      await this.#make();
      await writeFile(`${path}.tmp`, encodeSpoolFile(request), { mode: 0o600, flag: 'wx', flush: true });
      await rename(`${path}.tmp`, path);
      await syncFolder(this.path);
    } catch (error) {
      await this.#delete(`${file.name}.tmp`);
      await this.remove(file);
      throw error;
    }
  }

  /** `undefined` for a file that can never be sent, which is then no longer counted. It rejects if the disk fails. */
  async read(file: SpoolFile): Promise<Export | undefined> {
    const path = join(this.path, file.name);
    const content = await readFile(path).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== 'ENOENT') throw error;
    });
    const request = content ? decodeSpoolFile(content, file.telemetry) : 'missing';
    if (typeof request === 'object') return request;
    this.#untrack(file);
    if (request === 'corrupt') await this.#putAside(file);
    const problem = {
      missing: 'was deleted before it was sent',
      corrupt: `is damaged, and was set aside as ${file.name}.corrupt`,
      newer: 'was written by a later release, and is left for that release to send',
    }[request];
    this.#log.warnOnce(`spool ${request}`, `The spool file ${path} ${problem}. The other files are still sent.`);
    return undefined;
  }

  async remove(file: SpoolFile): Promise<void> {
    await this.#delete(file.name);
    this.#untrack(file);
  }

  #make(): Promise<unknown> {
    return mkdir(this.path, { recursive: true, mode: 0o700 });
  }

  async #putAside({ name }: SpoolFile): Promise<void> {
    await rename(join(this.path, name), join(this.path, `${name}.corrupt`)).catch(() => {});
    this.#setAside.push(`${name}.corrupt`);
    for (const old of this.#setAside.splice(0, this.#setAside.length - MAX_SET_ASIDE)) await this.#delete(old);
  }

  /** A file that cannot be deleted is sent again after a restart, which does less harm than stopping. */
  #delete(name: string): Promise<void> {
    return unlink(join(this.path, name)).catch(() => {});
  }

  #track(name: string, telemetry: Telemetry, length: number): SpoolFile {
    const file = { name, telemetry, bytes: roomFor(length) };
    this.#files.add(file);
    this.#bytes += file.bytes;
    return file;
  }

  #untrack(file: SpoolFile): void {
    if (this.#files.delete(file)) this.#bytes -= file.bytes;
  }
}

function roomFor(length: number): number {
  return Math.ceil(length / BLOCK_BYTES) * BLOCK_BYTES;
}

/** Makes a rename last. Windows, and some network and container mounts, cannot do this for a folder. */
async function syncFolder(path: string): Promise<void> {
  if (process.platform === 'win32') return;
  const folder = await open(path, 'r');
  try {
    await folder.sync();
  } catch (error) {
    if (!['EINVAL', 'ENOTSUP'].includes((error as NodeJS.ErrnoException).code ?? '')) throw error;
  } finally {
    await folder.close();
  }
}
