// A state folder has one slot for each process or thread that uses it at a time. The first process has the folder itself,
// one that overlaps it has `copy-2`, and the workers of a cluster and worker threads have `worker-1`, `worker-2` and so on.
import cluster from 'node:cluster';
import { existsSync, readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { isMainThread } from 'node:worker_threads';
import { holderOf } from './folder-lock.ts';

const MAX_SLOTS = 256;
const SLOT = /^(copy|worker)-\d+$/;

export const isWorker = (): boolean => !isMainThread || cluster.isWorker;
export const lockIn = (slot: string): string => join(slot, 'lock');
export const recordsIn = (slot: string): string => join(slot, 'records.jsonl');

/** The slots that this process may take, best first. A worker's id is no use here, since its replacement gets another. */
export function* ownSlots(folder: string): Generator<string> {
  for (let n = 1; n <= MAX_SLOTS; n++) {
    if (isWorker()) yield join(folder, `worker-${n}`);
    else yield n === 1 ? folder : join(folder, `copy-${n}`);
  }
}

export function slotsWithRecords(folder: string): string[] {
  const inner = readdirSync(folder).filter((name) => SLOT.test(name));
  return [folder, ...inner.map((name) => join(folder, name))].filter((slot) => existsSync(recordsIn(slot)));
}

/** The slots whose records this process may take over. A cluster's primary has no traffic, so it leaves the workers'. */
export function abandonedSlots(folder: string, own: string | undefined): string[] {
  return slotsWithRecords(folder)
    .filter((slot) => slot !== own && (isWorker() || slot === folder || basename(slot).startsWith('copy')))
    .filter((slot) => holderOf(lockIn(slot)).status === 'none');
}
