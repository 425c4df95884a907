import type { TokenUsage } from './dialect.ts';
import type { ClarifyFinding, FailureReason, Finding, Route, TimedFinding } from './finding.ts';
import type { Annotation, SpanRef } from './span.ts';

interface SignalBase {
  /** Names the service, environment and session, or what stands in for a session. Throttles are kept by it. */
  readonly sessionKey: string;
  /** Where the agent talks to its user, such as `telegram`. */
  readonly platform?: string;
  /** False when the trace is not in the backend, so that a link would lead nowhere. */
  readonly sampled: boolean;
}

export interface FallbackSignal extends SignalBase {
  /**
   * - `found`: a new finding.
   * - `still`: no new finding. The lane made another call on its fallback, or ended another turn exhausted. `finding`
   *   repeats the kind, routes and reason that it left its primary with, and has the ids of this call.
   */
  readonly type: 'found' | 'still';
  readonly finding: TimedFinding;
  /** Tells apart the lanes of one session. */
  readonly lane: string;
  readonly primary: KeyedRoute;
  /** `from` and `to` without differences of spelling. They equal the keys of a `CallOutcome`. */
  readonly fromKey: string;
  readonly toKey: string;
  /** The user or the app has named the primary. */
  readonly isNamed: boolean;
  readonly finishReason?: string;
  /** For a new failover, reroute or switch: the answers on `to` that show it, even if their outcomes have come already. */
  readonly answers: readonly CallOutcome[];
}

export interface ClarifySignal extends SignalBase {
  readonly type: 'clarify';
  readonly finding: ClarifyFinding;
}

export type Signal = FallbackSignal | ClarifySignal;

/** A route as people read it, with a key that is equal for all its spellings, and for its failures and its answers. */
export interface KeyedRoute {
  readonly key: string;
  readonly route: Route;
}

/** What became of one call, once its lane has judged it. Duplicate spans are folded, so each call comes once. */
export interface CallOutcome extends SpanRef {
  readonly startMs: number;
  readonly outcome: 'answered' | 'failed' | 'aborted';
  /** The route that answered, or else the one that was asked or due. Absent when nothing names a model. */
  readonly on: KeyedRoute | undefined;
  /** Set when the call was made in the place of a primary, whether it answered or not. */
  readonly standsInFor: KeyedRoute | undefined;
  /** Its session left the primary with no failure in sight. */
  readonly isMove: boolean;
  /** The failure just before it, where that has no span of its own. */
  readonly after: CallOutcome | undefined;
  /** The answer that its turn had last from this route or its primary, unless a call to them has failed since. */
  readonly follows: { readonly endMs: number; readonly isStandIn: boolean } | undefined;
  /** Tells apart the turns of one trace. */
  readonly turnId: string;
  /** The app has no span of its own around the call, so a retry would be another trace. */
  readonly isRootless: boolean;
  readonly session: string | undefined;
  /** A call beside the agent's own work, such as a title, whose failure is no trouble for the user. */
  readonly isSideCall: boolean;
  /** Set for a failure. */
  readonly reason: FailureReason | undefined;
  readonly usage: TokenUsage | undefined;
  readonly costUsd: number | undefined;
  /** As a signal's. It is put together when read, so leave it alone for a healthy call. */
  readonly sessionKey: string;
}

/** The end of a turn in which a call failed. No retry is expected any more, so a turn that a shutdown cuts short has none. */
export interface TurnOutcome {
  /** The turn's last failure. */
  readonly call: CallOutcome;
  /** A retry or a stand-in has answered it, perhaps on another replica. */
  readonly wasAnswered: boolean;
}

/** What detection tells alerting. All run inside span hooks: they return at once and never wait. */
export interface Signals {
  signal(signal: Signal): void;
  /** Called for every call, before any signal about it. This is the hot path. */
  outcome(call: CallOutcome): void;
  /** Called before any signal that the turn's end leads to. */
  turnEnded(turn: TurnOutcome): void;
}

/** Where all the results of detection go. */
export interface Sink extends Signals {
  finding(finding: Finding, span: SpanRef): void;
  /** Puts attributes on a span if it is passing now. With `orMark`, a marker carries them if it has gone. */
  annotate(span: SpanRef, annotation: Annotation, orMark: boolean): void;
}
