import {
  close,
  closeSync,
  fstatSync,
  openSync,
  readFileSync,
  readlinkSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { stat, utimes } from 'node:fs/promises';
import { hostname } from 'node:os';
import { detached } from '../common/detached.ts';
import { isRecord, parseJson } from '../common/text.ts';

const HEARTBEAT_MS = 1000;
const SILENT_MS = 4000;
const LOOK_MS = 50;

/** What a lock file says of the process that made it. */
interface Holder {
  readonly pid: number;
  /** Where that pid means that process: on Linux one boot and one pid namespace, and elsewhere one host name. */
  readonly place: string;
  /** Tells the process from a later one with the same pid. */
  readonly started: string;
}

/**
 * A file that says which process has a folder. Node cannot ask the kernel for a lock, so the file outlives a process that
 * is killed, and the next one has to tell that. It looks the holder up where it can. A holder in another container cannot
 * be looked up, so each also touches the file every second.
 */
export class FolderLock {
  readonly #path: string;
  /** Kept open, so that no other file can get this one's inode number. */
  readonly #fd: number;
  readonly #inode: bigint;
  readonly #heartbeat: NodeJS.Timeout;
  #held = true;
  #beating = false;

  /** Throws if a live process has the lock, or the file cannot be made. `onLost` is told if the file is taken away. */
  constructor(path: string, onLost: () => void) {
    this.#path = path;
    this.#fd = take(path);
    this.#inode = fstatSync(this.#fd, { bigint: true }).ino;
    this.#heartbeat = detached(() => setInterval(() => void this.#beat(onLost), HEARTBEAT_MS).unref());
  }

  get held(): boolean {
    return this.#held;
  }

  release(): void {
    if (!this.#held) return;
    this.#held = false;
    clearInterval(this.#heartbeat);
    this.leave();
    close(this.#fd, () => {});
  }

  /** Removes the file, for a process that is exiting. It still counts as held, as later exit listeners may save too. */
  leave(): void {
    try {
      if (inodeOf(this.#path) === this.#inode) rmSync(this.#path);
    } catch {
      // The next process takes over a lock that is left behind.
    }
  }

  async #beat(onLost: () => void): Promise<void> {
    if (this.#beating) return;
    this.#beating = true;
    let lost: boolean;
    try {
      lost = (await stat(this.#path, { bigint: true })).ino !== this.#inode;
      if (!lost) await utimes(this.#path, new Date(), new Date());
    } catch (error) {
      lost = codeOf(error) === 'ENOENT';
    }
    this.#beating = false;
    if (!lost || !this.#held) return;
    this.release();
    onLost();
  }
}

function codeOf(error: unknown): unknown {
  return isRecord(error) ? error.code : undefined;
}

function take(path: string): number {
  const self = identify();
  const found = inodeOf(path);
  if (found !== undefined) {
    const holder = readHolder(path);
    if ((holder && isRunning(holder, self)) ?? isTouched(path))
      throw new Error(`it is in use by ${holder ? `process ${holder.pid}` : 'another process'}`);
    if (inodeOf(path) === found) rmSync(path, { force: true });
  }
  let fd: number | undefined;
  try {
    fd = openSync(path, 'wx', 0o600);
    writeFileSync(fd, `${JSON.stringify(self)}\n`);
    return fd;
  } catch (error) {
    if (fd !== undefined) {
      closeSync(fd);
      rmSync(path, { force: true });
    }
    throw codeOf(error) === 'EEXIST' ? new Error('it is in use by another process') : error;
  }
}

function inodeOf(path: string): bigint | undefined {
  return statSync(path, { bigint: true, throwIfNoEntry: false })?.ino;
}

function readHolder(path: string): Holder | undefined {
  const holder = parseJson(orUndefined(() => readFileSync(path, 'utf8')));
  if (!isRecord(holder)) return undefined;
  const { pid, place, started } = holder;
  const isWhole = typeof pid === 'number' && pid > 0 && typeof place === 'string' && typeof started === 'string';
  return isWhole ? { pid, place, started } : undefined;
}

function identify(): Holder {
  const { pid } = process;
  const place = orUndefined(
    () => `${readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()} ${readlinkSync('/proc/self/ns/pid')}`,
  );
  return { pid, place: place ?? hostname(), started: startOf(pid) ?? String(performance.timeOrigin) };
}

/** `undefined` when there is no telling. */
function isRunning(holder: Holder, self: Holder): boolean | undefined {
  if (holder.place !== self.place) return undefined;
  if (holder.pid === self.pid && holder.started === self.started) return true;
  try {
    // Signal 0 sends nothing. It only asks whether the process exists.
    process.kill(holder.pid, 0);
  } catch (error) {
    if (codeOf(error) === 'ESRCH') return false;
  }
  const started = startOf(holder.pid);
  return started === undefined ? undefined : started === holder.started;
}

/** When a process started, in the kernel's ticks since the boot. Only Linux tells. */
function startOf(pid: number): string | undefined {
  return orUndefined(() => {
    // A /proc that was mounted in another pid namespace describes other processes.
    if (readlinkSync('/proc/self') !== String(process.pid)) return undefined;
    const line = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const [state, ...fields] = line.slice(line.lastIndexOf(')') + 2).split(' ');
    return state === 'Z' ? 'ended' : fields[18];
  });
}

/** Waits for the holder's next heartbeat, or until the last is too old. It blocks, as the first span needs the records. */
function isTouched(path: string): boolean {
  const touchedAt = (): number | undefined => statSync(path, { throwIfNoEntry: false })?.mtimeMs;
  const first = touchedAt();
  const sleeper = new Int32Array(new SharedArrayBuffer(4));
  for (let silentMs = Math.max(0, Date.now() - (first ?? 0)); silentMs < SILENT_MS; silentMs += LOOK_MS) {
    Atomics.wait(sleeper, 0, 0, LOOK_MS);
    const latest = touchedAt();
    if (latest !== first) return latest !== undefined;
  }
  return false;
}

function orUndefined<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
