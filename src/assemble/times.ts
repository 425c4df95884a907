/** A turn whose root does not end is over this long after its last call. */
export const TURN_IDLE_MS = 2 * 60_000;

/** How long a call waits for an ancestor that may name its session or its agent. */
export const ANCESTOR_WAIT_MS = 10 * 60_000;

/** How long a span that has certainly ended may take to arrive. Exporters send a batch every five seconds. */
export const EXPORT_WAIT_MS = 10_000;

interface Timed {
  readonly startMs: number;
  readonly endMs: number;
}

/** The order in which the SDK would have seen them. Within one millisecond times mislead, so the sort stays stable. */
export function byEnd(a: Timed, b: Timed): number {
  return Math.floor(a.endMs) - Math.floor(b.endMs) || a.startMs - b.startMs;
}
