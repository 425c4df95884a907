import { setFlagsFromString } from 'node:v8';

/**
 * Where memory is plentiful, V8 lets its heap grow to four times what is alive. The commands that read spans by the
 * million trade a little CPU time for a heap that stays near its content.
 *
 * @param growthPercent How much garbage may gather before a full collection, against what is alive.
 */
export function keepHeapSmall(growthPercent: number): void {
  setFlagsFromString(`--heap-growing-percent=${growthPercent}`);
  // A larger young generation would save little: traces are remembered for too long to die in it.
  setFlagsFromString('--semi-space-growth-factor=1');
  // At that size, waking other threads to collect it costs more than they save.
  setFlagsFromString('--no-parallel-scavenge');
}
