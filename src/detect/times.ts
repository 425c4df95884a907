export { SLACK_MS } from '../common/clock-slack.ts';

/** A turn whose root does not end is over this long after its lane's last call. */
export const TURN_IDLE_MS = 2 * 60_000;

/** How long a verdict waits for an ancestor that may name the session or the agent. */
export const ANCESTOR_WAIT_MS = 10 * 60_000;

/** How long spans may trail their root. Exporters send a batch every five seconds. */
export const STRAGGLER_WAIT_MS = 10_000;

/** Among calls with neither a session nor a parent, how soon a retry must start for a failure to explain it. */
export const RETRY_WINDOW_MS = 5_000;

/** A call this much older than its lane's latest is not late: one of the two clocks is wrong. */
export const CLOCK_JUMP_MS = 24 * 3_600_000;

/** A lane with no call for this long is forgotten. */
export const LANE_IDLE_MS = 24 * 3_600_000;

interface Timed {
  readonly startMs: number;
  readonly endMs: number;
}

/** The order in which the SDK would have seen them. Within one millisecond times mislead, so the sort stays stable. */
export function byEnd(a: Timed, b: Timed): number {
  return Math.floor(a.endMs) - Math.floor(b.endMs) || a.startMs - b.startMs;
}
