import { setFlagsFromString } from 'node:v8';

/**
 * Where memory is plentiful, V8 lets its heap grow to four times what is alive. The commands that read spans by the
 * million trade a little CPU time for a heap that stays near its content.
 *
 * @param growthPercent How much garbage may gather before a full collection, against what is alive.
 * @param young Held at the size that it has, the young generation takes 30 MiB less. In a server it then fills up
 *   within one request, so that the request's buffers outlive it and force full collections.
 */
export function keepHeapSmall(growthPercent: number, young: 'held' | 'growing' = 'held'): void {
  setFlagsFromString(`--heap-growing-percent=${growthPercent}`);
  if (young === 'held') setFlagsFromString('--semi-space-growth-factor=1');
  // Waking other threads to collect it costs more CPU time than they save.
  setFlagsFromString('--no-parallel-scavenge');
}
