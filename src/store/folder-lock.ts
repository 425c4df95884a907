import * as fs from 'node:fs';
import { stat, utimes } from 'node:fs/promises';
import { hostname } from 'node:os';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { detached } from '../common/detached.ts';
import { isRecord, parseJson } from '../common/text.ts';

const HEARTBEAT_MS = 1000;
/** A holder that has not touched its lock for this long, and cannot be looked up, has ended. */
export const SILENT_MS = 4000;
export const LOOK_MS = 250;

/** `unsure` is a lock from another container or host that was touched lately: its holder runs, or has just been killed. */
export interface Holder {
  readonly status: 'none' | 'running' | 'unsure';
  readonly pid?: number;
}

/** The locks of this thread, each with what to do before it goes at exit. */
const locks = new Map<FolderLock, (() => void) | undefined>();

/**
 * A file that says who has a folder. Node cannot ask the kernel for a lock, so the file outlives a holder that is killed,
 * and the next one has to tell that. A holder keeps the file open, which shows to its neighbours and ends with its process
 * or thread. For those who cannot see that, it also touches the file every second.
 */
export class FolderLock {
  readonly #path: string;
  readonly #fd: number;
  readonly #inode: bigint;
  readonly #heartbeat: NodeJS.Timeout;
  #beating = false;

  /** Gives `undefined` if the lock is another's. Makes its folder if need be, and throws if that cannot be written. */
  static take(path: string, beforeExit?: () => void): FolderLock | undefined {
    makeFolder(dirname(path));
    const found = stampOf(path);
    if (holderOf(path).status !== 'none') return undefined;
    if (found !== undefined && stampOf(path) === found) fs.rmSync(path, { force: true });
    try {
      return new FolderLock(path, beforeExit);
    } catch (error) {
      if (codeOf(error) === 'EEXIST') return undefined;
      throw error;
    }
  }

  private constructor(path: string, beforeExit?: () => void) {
    const fd = fs.openSync(path, 'wx', 0o600);
    this.#path = path;
    this.#fd = fd;
    this.#inode = fs.fstatSync(fd, { bigint: true }).ino;
    // On a full disk the file stays empty, and the heartbeat alone has to do.
    attempt(() =>
      fs.writeFileSync(fd, `${JSON.stringify({ pid: process.pid, fd, place: procPlace() ?? hostname() })}\n`),
    );
    this.#heartbeat = detached(() => setInterval(() => void this.#beat(), HEARTBEAT_MS).unref());
    if (locks.size === 0) process.on('exit', FolderLock.#onExit);
    locks.set(this, beforeExit);
  }

  /** False once it is released, or the file was taken away. Nothing may be written then. */
  get held(): boolean {
    return locks.has(this);
  }

  release(): void {
    if (!locks.delete(this)) return;
    if (locks.size === 0) process.off('exit', FolderLock.#onExit);
    clearInterval(this.#heartbeat);
    this.#remove();
    fs.close(this.#fd, () => {});
  }

  /** The locks still count as held afterwards, as later exit listeners may save too. */
  static #onExit(): void {
    for (const beforeExit of locks.values()) beforeExit?.();
    for (const lock of locks.keys()) lock.#remove();
  }

  #remove(): void {
    attempt(() => fs.statSync(this.#path, { bigint: true }).ino === this.#inode && fs.rmSync(this.#path));
  }

  async #beat(): Promise<void> {
    if (this.#beating) return;
    this.#beating = true;
    try {
      if ((await stat(this.#path, { bigint: true })).ino !== this.#inode) this.release();
      else await utimes(this.#path, new Date(), new Date());
    } catch (error) {
      if (codeOf(error) === 'ENOENT') this.release();
    }
    this.#beating = false;
  }
}

/** Takes the lock as soon as it is free. The wait does not keep the process alive. */
export async function waitForLock(path: string, signal: AbortSignal): Promise<FolderLock> {
  for (;;) {
    const lock = FolderLock.take(path);
    if (lock) return lock;
    await sleep(LOOK_MS, undefined, { signal, ref: false });
  }
}

/** Changes nothing. */
export function holderOf(path: string): Holder {
  const file = fs.statSync(path, { bigint: true, throwIfNoEntry: false });
  if (!file) return { status: 'none' };
  const isTouched = Math.abs(Date.now() - Number(file.mtimeMs)) < SILENT_MS;
  const said = parseJson(attempt(() => fs.readFileSync(path, 'utf8')));
  const { pid, fd, place } = isRecord(said) ? said : {};
  const proc = procPlace();
  if (typeof pid !== 'number' || pid <= 0 || typeof fd !== 'number' || place !== (proc ?? hostname()))
    return { status: isTouched ? 'unsure' : 'none' };

  const isHere = pid === process.pid;
  try {
    // Signal 0 sends nothing. It only asks whether the process exists.
    if (!isHere && !proc) return process.kill(pid, 0) && isTouched ? { status: 'running', pid } : { status: 'none' };
    const open = isHere ? fs.fstatSync(fd, { bigint: true }) : fs.statSync(`/proc/${pid}/fd/${fd}`, { bigint: true });
    return open.ino === file.ino ? { status: 'running', pid } : { status: 'none' };
  } catch (error) {
    // A process of another user, or one that has given up privileges, may not be looked into.
    const isHidden = codeOf(error) === 'EACCES' || codeOf(error) === 'EPERM';
    return isHidden && isTouched ? { status: 'running', pid } : { status: 'none' };
  }
}

/** On Linux, the boot and the pid namespace, in which a pid means one process and /proc describes it. */
function procPlace(): string | undefined {
  return attempt(() => {
    if (fs.readlinkSync('/proc/self') !== String(process.pid)) return undefined;
    const boot = fs.readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
    return `${boot} ${fs.readlinkSync('/proc/self/ns/pid')}`;
  });
}

/** Tells a file from a later one at its path, which may get the same inode. */
function stampOf(path: string): string | undefined {
  const file = fs.statSync(path, { bigint: true, throwIfNoEntry: false });
  return file && `${file.ino} ${file.mtimeNs}`;
}

/** Node's `recursive` option never returns where a folder exists and cannot have children, as in /proc. */
function makeFolder(path: string): void {
  if (dirname(path) === path || fs.existsSync(path)) return;
  makeFolder(dirname(path));
  try {
    fs.mkdirSync(path, 0o700);
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
  }
}

function codeOf(error: unknown): unknown {
  return isRecord(error) ? error.code : undefined;
}

function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
