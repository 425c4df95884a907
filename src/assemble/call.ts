import type { CallFacts, NamedRoute, SpanFacts, TokenUsage } from '../model/dialect.ts';
import type { FailureReason } from '../model/finding.ts';
import type { SpanRef } from '../model/span.ts';
import type { CallRoutes, KnownRoute } from '../routes/routes.ts';

/** One attempt at a model, with all that its span, its ancestors and its duplicates say of it. */
export interface Call extends SpanRef {
  readonly startMs: number;
  readonly version: string | undefined;
  readonly dialect: string;
  readonly outcome: CallFacts['outcome'];
  /** Absent for a failure whose span names no model. */
  readonly routes: CallRoutes | undefined;
  readonly reason: FailureReason | undefined;
  readonly finishReason: string | undefined;
  readonly usage: TokenUsage | undefined;
  readonly costUsd: number | undefined;
  /** A failure that has no span of its own, just before this call. */
  readonly after: { readonly route: KnownRoute; readonly reason: FailureReason } | undefined;
  /** Why a call to some route had just failed, where a span of its own said so. */
  readonly cause: SpanFacts['cause'];

  readonly session: string | undefined;
  readonly agent: string | undefined;
  readonly work: string;
  readonly platform: string | undefined;
  /** The route that the app says it means to use. */
  readonly primary: NamedRoute | undefined;
  readonly oneLoop: boolean;

  /** Tells apart the turns of one trace. */
  readonly turnId: string;
  /**
   * Set when the app has no span of its own around the call, so that a retry would be another trace.
   * - `bare`: the call has no parent.
   * - `wrapped`: its trace starts at a library's span, such as an agent's.
   */
  readonly parentless: 'bare' | 'wrapped' | undefined;
  /** Some of its ancestors have not come, so other calls of its turn may have gone elsewhere too. */
  readonly isPartial: boolean;
  /** The other agents of its turn that had just ended on a failure when this call began. */
  readonly gaveUp: readonly (string | undefined)[];
  /** The ids of the other spans that told of this call. */
  readonly duplicates: readonly string[];
  /** It was handed over before. Since then its session or agent has turned up, or a failure that came before it. */
  readonly again: boolean;
}

export interface TurnEnd {
  /** In a long turn, the first and the latest calls of each kind. */
  readonly calls: readonly Call[];
  /**
   * - `root`: the span around the turn has ended. If the last call failed and is parentless, `quiet` follows.
   * - `quiet`: no further call has come.
   */
  readonly cause: 'root' | 'quiet';
  readonly hasRoot: boolean;
  /** It has no span of the app's around it, and a call of its session to another model is still under way. */
  readonly hasRival: boolean;
}

/** Where assembled calls go. */
export interface CallSink {
  /** Other replicas judge the same sessions, so one turn's batches may reach several. */
  readonly isShared: boolean;
  /** `earlier` holds the turn's calls so far. Returns whether the end of the turn is of interest. */
  call(call: Call, earlier: readonly Call[]): boolean;
  turnEnded(turn: TurnEnd): void;
  /**
   * Calls whose session or agent is not known yet, though they certainly share both. The last one answered after a
   * failure. They will be handed to `call` later.
   */
  preview(calls: readonly Call[]): void;
  /** An answer that waits for its ancestors, and that may be the retry of a failure which another replica has seen. */
  share(call: Call): void;
}
