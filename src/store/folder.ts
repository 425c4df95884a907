import { mkdirSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../common/text.ts';
import type { Log } from '../model/log.ts';
import { FolderLock } from './folder-lock.ts';

/** What a state folder keeps: the tables' records, and the stage's unsent spans. */
type Use = 'records' | 'spool';

export interface HeldFolder {
  /** Absolute, so that it still holds after the app changes its working directory. */
  readonly path: string;
  /** False once it is released, or its lock was taken away. Nothing may be written then. */
  readonly held: boolean;
  /** Runs `save` when the process exits, before the lock file is removed. */
  atExit(save: () => void): void;
  release(): void;
}

/** The folders that this process holds. One lock serves all the uses of a folder, and each use may save at exit. */
const holdings = new Map<string, { readonly lock: FolderLock; readonly uses: Map<Use, (() => void) | undefined> }>();

/** Makes the state folder if need be, and takes it for one use. If it cannot, it warns and gives `undefined`. */
export function holdFolder(stateDir: string, use: Use, log: Log): HeldFolder | undefined {
  try {
    mkdirSync(stateDir, { recursive: true, mode: 0o700 });
    return hold(realpathSync(stateDir), use, log);
  } catch (error) {
    warnUnusable(log, stateDir, error);
    return undefined;
  }
}

export function warnUnusable(log: Log, path: string, why: unknown): void {
  const effect = 'Alerts go on from memory, but nothing is saved there for the next start.';
  log.warnOnce('stateDir', `The state folder ${path} cannot be used: ${messageOf(why)}. ${effect}`);
}

function hold(path: string, use: Use, log: Log): HeldFolder {
  let holding = holdings.get(path);
  if (!holding?.lock.held) {
    const onLost = (): void => warnUnusable(log, path, 'its lock was removed, or taken by another process');
    holding = { lock: new FolderLock(join(path, 'lock'), onLost), uses: new Map() };
    if (holdings.size === 0) process.on('exit', onExit);
    holdings.set(path, holding);
  }
  const { lock, uses } = holding;
  if (uses.has(use)) throw new Error('it is in use by another processor in this process');
  uses.set(use, undefined);
  let released = false;
  return {
    path,
    get held() {
      return !released && lock.held;
    },
    atExit: (save) => void uses.set(use, save),
    release() {
      if (released) return;
      released = true;
      uses.delete(use);
      if (uses.size > 0) return;
      lock.release();
      if (holdings.get(path) === holding) holdings.delete(path);
      if (holdings.size === 0) process.off('exit', onExit);
    },
  };
}

function onExit(): void {
  for (const { lock, uses } of holdings.values()) {
    for (const save of uses.values()) save?.();
    lock.leave();
  }
}
