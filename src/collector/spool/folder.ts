import { chmod, mkdir, open, readdir, readFile, rename, stat, unlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Log } from '../../model/log.ts';
import type { Export, Telemetry } from '../exchange.ts';
import { decodeSpoolFile, encodeSpoolFile } from './file.ts';

/** A request's place in the order, its signal, and a suffix while it is being written or once it is set aside. */
const NAME = /^(\d{16})\.(traces|metrics|logs)(\.tmp|\.corrupt|\.refused)?$/;
const REFUSED = '.refused';
/** Disks give out whole blocks, so many small files take more room than their bytes. */
const BLOCK_BYTES = 4096;
/** The two lines before the body are shorter than this. */
const HEAD_BYTES = 128;
/** Bounds the list in memory, and the time to read the folder at start. */
const MAX_FILES = 250_000;
const MAX_CORRUPT = 10;

/** One request in the folder. */
export interface SpoolFile {
  readonly name: string;
  readonly telemetry: Telemetry;
  /** Its room on the disk. */
  readonly bytes: number;
}

/** How a request left. A `refused` one had been set aside, and gave its room to another. */
type Result = 'sent' | 'refused' | 'unreadable';

/** The spool's files, one for each request. Only the process that holds the spool's lock may open it. */
export class SpoolFolder {
  readonly path: string;
  readonly maxBytes: number;
  readonly removed: Readonly<Record<Telemetry, Record<Result, number>>> = {
    traces: { sent: 0, refused: 0, unreadable: 0 },
    metrics: { sent: 0, refused: 0, unreadable: 0 },
    logs: { sent: 0, refused: 0, unreadable: 0 },
  };
  readonly #log: Log;
  /** The files that are there or being written. */
  readonly #files = new Set<SpoolFile>();
  /** Those of them that wait for the next start. */
  readonly #setAside = new Set<SpoolFile>();
  /** Those of these that give way when the spool is full, oldest first. */
  readonly #expendable = new Set<SpoolFile>();
  /** Oldest first. */
  readonly #corrupt: string[] = [];
  #bytes = 0;
  #lastNumber = 0;

  constructor(path: string, maxBytes: number, log: Log) {
    this.path = path;
    this.maxBytes = maxBytes;
    this.#log = log;
  }

  get bytes(): number {
    return this.#bytes;
  }

  get size(): number {
    return this.#files.size;
  }

  get setAsideCount(): number {
    return this.#setAside.size;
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
      else if (suffix === '.corrupt') this.#corrupt.push(name);
      else this.#track(name, telemetry as Telemetry, (await stat(join(this.path, name))).size);
    }
    return [...this.#files];
  }

  /** Takes the request's room and its place in the order at once. `undefined` if there is no room. */
  reserve({ telemetry, body }: Export): SpoolFile | undefined {
    const length = HEAD_BYTES + body.length;
    // Only traces raise alerts, so the other signals may not crowd them out.
    const share = telemetry === 'traces' ? 1 : 0.5;
    const spare = this.maxBytes * share - roomFor(length);
    const fits = (): boolean => this.#bytes <= spare && this.size < MAX_FILES * share;
    for (const file of this.#expendable) {
      if (fits() || spare < 0) break;
      this.#log.warnOnce('spool dropped', 'The spool is full, so it drops requests that the upstream keeps refusing.');
      void this.remove(file, 'refused');
      this.#untrack(file);
    }
    if (!fits()) return undefined;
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
    if (request === 'corrupt') {
      this.#corrupt.push(await this.#rename(file, '.corrupt'));
      for (const old of this.#corrupt.splice(0, this.#corrupt.length - MAX_CORRUPT)) await this.#delete(old);
    }
    this.#untrack(file);
    this.removed[file.telemetry].unreadable++;
    const problem = {
      missing: 'was deleted before it was sent',
      corrupt: 'is damaged, and was set aside with the suffix .corrupt',
      newer: 'was written by a later release, and is left for that release to send',
    }[request];
    this.#log.warnOnce(`spool ${request}`, `The spool file ${path} ${problem}. The other files are still sent.`);
    return undefined;
  }

  /**
   * Keeps a refused request for the next start, since the upstream may be what is broken. Traces keep their room until
   * they are refused after a start too. Without that end, they would fill the spool for good.
   */
  async setAside(file: SpoolFile): Promise<void> {
    const kept = { ...file, name: await this.#rename(file, REFUSED) };
    this.#files.delete(file);
    this.#files.add(kept);
    this.#setAside.add(kept);
    if (file.name.endsWith(REFUSED) || file.telemetry !== 'traces') this.#expendable.add(kept);
  }

  async remove(file: SpoolFile, result?: Result): Promise<void> {
    await this.#delete(file.name);
    this.#untrack(file);
    if (result) this.removed[file.telemetry][result]++;
  }

  #make(): Promise<unknown> {
    return mkdir(this.path, { recursive: true, mode: 0o700 });
  }

  /** Resolves to the name that the file has afterwards. */
  #rename({ name }: SpoolFile, suffix: string): Promise<string> {
    const renamed = name.replace(REFUSED, '') + suffix;
    return rename(join(this.path, name), join(this.path, renamed)).then(
      () => renamed,
      () => name,
    );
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
    this.#setAside.delete(file);
    this.#expendable.delete(file);
  }
}

/** How many requests wait in a spool, for a process that will not open it. */
export async function countRequests(path: string): Promise<number> {
  const names = await readdir(path).catch(() => []);
  return names.filter((name) => NAME.test(name) && !/\.(tmp|corrupt)$/.test(name)).length;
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
