const registered = new Set<WeakRef<() => void>>();

/**
 * Runs `work` as the process exits, unless its owner is gone by then. All engines share one listener, so that many of
 * them raise no warning about a leak.
 */
export function atExit(work: () => void): void {
  if (registered.size === 0) process.once('exit', runAll);
  registered.add(new WeakRef(work));
  for (const one of registered) if (!one.deref()) registered.delete(one);
}

function runAll(): void {
  for (const one of registered) one.deref()?.();
}
