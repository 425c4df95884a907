import type { CallOutcome, KeyedRoute } from './signal.ts';

/**
 * What became of a request.
 *
 * - `answered`: its route answered, at once or on a retry.
 * - `stoodIn`: another route answered after a failure or a reroute, or its session is still on that stand-in.
 * - `moved`: another route answered, with no failure in sight.
 * - `unanswered`: nothing answered.
 * - `late`: its route answered, but far more slowly than it usually does.
 */
export type Fate = 'answered' | 'stoodIn' | 'moved' | 'unanswered' | 'late';

/** The work asked of one route in a turn, with its retries and its stand-ins. It comes again with each further answer. */
export interface Request {
  readonly fate: Fate;
  /** The route that it is counted for. */
  readonly route: KeyedRoute;
  /** The answer, or else the last failure. */
  readonly call: CallOutcome;
  /** Its calls that failed, on the route or on a stand-in. */
  readonly failures: readonly CallOutcome[];
  /** How the same request was counted at its last answer. This takes the place of that. */
  readonly replaces: { readonly fate: Fate; readonly endMs: number } | undefined;
  /** How long after `call` ended it was given up on. */
  readonly waitedMs: number;
  /** `-1` takes back a request that was counted too soon. It then comes again, with its true fate. */
  readonly weight: 1 | -1;
}
