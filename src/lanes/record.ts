import type { NamedRoute } from '../model/dialect.ts';
import type { FailureReason, FallbackKind } from '../model/finding.ts';
import type { KnownRoute } from '../routes/routes.ts';

// These types are a stored format. A change to them needs a new format number, and a step in migrations/lanes.ts.

/** All that is remembered of one session. */
export interface SessionRecord {
  lanes: readonly Lane[];
  chains: readonly Chain[];
}

/** What tells apart the lanes of one session. A lane that has no environment or version takes its next call's. */
export interface LaneName {
  readonly service: string;
  environment?: string | undefined;
  version: string | undefined;
  readonly agent: string | undefined;
  readonly work: string;
}

export interface Lane extends LaneName {
  platform: string | undefined;
  /** The primary that the settings or, with `isChosen`, the app's own spans last named. */
  named: (NamedRoute & { readonly isChosen: boolean }) | undefined;
  /** The end of its latest answer, on any route. */
  answeredMs: number;
  usual: readonly Usual[];
}

/** One route that a lane uses when all is well, and what stands in for it now. */
export interface Usual {
  primary: KnownRoute;
  /** The start of its first call. Absent for a primary that the user named, until it is asked. */
  firstMs: number | undefined;
  /** Each turn so far has used it, so its absence means something. */
  everyTurn: boolean;
  /** From the start of its latest call until the work that this began was over. */
  busyFromMs: number;
  busyUntilMs: number;
  /** The primary's latest answer. */
  answer: AnswerNote | undefined;
  /** The length of its latest answer that had a count, or zero. */
  outputTokens: number;
  /** The primary has been seen to end an answer without asking for a tool. */
  finishes: boolean;
  standIn: StandIn | undefined;
  /** The route that failed last in a turn reported as exhausted, until something answers. */
  exhausted: { readonly route: KnownRoute; readonly atMs: number } | undefined;
  /** When the primary last recovered. */
  recoveredMs: number | undefined;
}

/** What a finding tells of the call that caused it. */
export interface CallNote {
  traceId: string;
  spanId: string;
  sampled: boolean;
  endMs: number;
}

/** Its times are for ordering calls, and come from `orderOf`, as do those of a stand-in, an exhaustion and a recovery. */
export interface AnswerNote extends CallNote {
  startMs: number;
}

export interface StandIn {
  route: KnownRoute;
  /** The agent that asks it, which is not the lane's after a fallback to a second agent. */
  readonly agent: string | undefined;
  /** The finding that put it there. */
  readonly kind: FallbackKind;
  readonly from: KnownRoute;
  readonly reason: FailureReason | undefined;
  readonly sinceMs: number;
}

/** A failed call, and the failures of the routes that were then asked in its place. */
export interface Chain {
  /** The lane of the first failure. */
  lane: LaneName;
  /** The route that failed first. Absent while no span has named one. */
  first: KnownRoute | undefined;
  /** Why `first` failed. */
  reason: FailureReason;
  /** When `first` was last asked. */
  askedMs: number;
  /** The routes that failed, each once, with the latest last. */
  routes: readonly KnownRoute[];
  /** A call that starts from this time on may be a retry. */
  retryFromMs: number;
  /** A call that starts from this time on is not: the app had gone on by then. */
  closedMs: number | undefined;
  last: LastFailure;
  /** `aborted`: the caller gave the latest call up. `answered`: a retry has answered. */
  state: 'failed' | 'aborted' | 'answered';
  /** The turn of the latest failure has ended with no answer, so a call of another turn may be its retry. */
  turnOver: boolean;
  /** A stand-in has failed too, and that has not been reported yet. */
  isRunningOut: boolean;
  /** The first failure was of a side call, after the turn had its answer. */
  readonly isSide: boolean;
}

export interface LastFailure extends CallNote {
  /** Absent where its root had not come, so that any call of its trace may be of its turn. */
  readonly turnId: string | undefined;
  readonly agent: string | undefined;
  readonly reason: FailureReason;
}
