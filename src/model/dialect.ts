import type { FailureReason } from './finding.ts';
import type { SpanView } from './span.ts';

/** A provider and model, as a span spells them. */
export interface NamedRoute {
  readonly provider?: string;
  readonly model?: string;
}

/** The tokens of one call. `input` includes the cached ones. */
export interface TokenUsage {
  readonly input: number;
  readonly output: number;
  readonly cacheRead?: number;
  readonly cacheWrite?: number;
}

/** One attempt at a model, as its span tells it. */
export interface CallFacts {
  /**
   * What the span's error says. An aborted call is neither a success nor a failure, and a timeout is a failure. Say
   * `answered` where there is no error: the finish reason and the tokens are then checked for you.
   */
  outcome: 'answered' | 'failed' | 'aborted';
  provider?: string;
  /** The model asked for. */
  requestModel?: string;
  /** The model that answered. */
  responseModel?: string;
  /** The provider that answered, where a library hides a fallback behind the first one's name. */
  responseProvider?: string;
  /** The server's host. */
  address?: string;
  port?: number;
  /** The library names the server on some calls only, as on answers and not on failures. */
  sporadicAddress?: boolean;
  /** The type of work, such as `embeddings`. Each type has its own lane. Default: `text`. */
  work?: string;
  /**
   * Why it failed. Default: read from the span's status code, error type and message. On an aborted call, it is the
   * reason to give if another route is then asked in its place.
   */
  reason?: FailureReason;
  finishReason?: string;
  /** The answer was asked for as a stream. Default: read from the usual keys. */
  streams?: boolean;
  /** Calls that share this are one request's attempts, made one after another whatever their spans' times say. */
  requestId?: string;
  /** The route that failed just before, where one span tells of both. */
  after?: NamedRoute & { readonly reason?: FailureReason };
  /** The parent span completes the story, so the verdict waits for it. */
  needsParent?: boolean;
  /** All the calls of this agent are one loop's, with no router or title among them. Any change of route is then a switch. */
  oneLoop?: boolean;
  /** It failed, or was aborted, after its answer had begun, as when a stream breaks. */
  brokeOff?: boolean;
  /**
   * On an open span whose library never ends it if the connection is lost: when its answer began. A call that starts
   * after that may be its replacement, and is, if this span is still open when the turn ends.
   */
  streamingSinceMs?: number;
  usage?: TokenUsage;
  /** What the call cost in US dollars, where its span says so. */
  costUsd?: number;
}

/** What a dialect makes of one span. Session, agent and platform hold for the span and all below it. */
export interface SpanFacts {
  /** Set when the span is a model call. */
  call?: CallFacts;
  /** Default: read from the usual session keys. */
  session?: string;
  /** The library may have made the session id up, so one on an ancestor beats it. */
  weakSession?: boolean;
  /** Default: read from the usual agent keys. */
  agent?: string;
  platform?: string;
  /**
   * - `wrapper`: a library's own span around one request, which says nothing of where a turn ends.
   * - `request`: a gateway's span for one request. Its retries are in the same trace.
   * - `turn`: one turn of a conversation that is all in one trace.
   * - `step`: a tool or a named step. `agent` is its name, and the calls below it have their own lane.
   * - `alternatives`: a fallback chain. The steps right below it share a lane.
   */
  role?: 'wrapper' | 'request' | 'turn' | 'step' | 'alternatives';
  /**
   * The route that the calls below were meant for, where their own spans do not say. On `alternatives` it is the first
   * choice: a call to another model means that this one failed.
   */
  wanted?: NamedRoute;
  /** The route that the app means to use, for this span and all below it. Default: read from `fallback.primary`. */
  primary?: NamedRoute;
  /** The span is no call, but says why a call to this route has just failed, where that call's own span does not. */
  cause?: NamedRoute & { readonly reason: FailureReason };
}

/** Reads the spans of one instrumentation. */
export interface Dialect {
  /** Shown in `scan`'s summary and in debug lines. */
  readonly name: string;
  /** A span is offered to the dialects when it has one of these attribute keys. */
  readonly keys?: readonly string[];
  /** …or one of these names. */
  readonly spanNames?: readonly string[];
  /** …or comes from one of these instrumentation scopes. */
  readonly scopes?: readonly string[];
  /** If given, it is offered only the spans of scopes that match. */
  readonly onlyScopes?: RegExp;
  /** Scopes that never end the span of a failed call. */
  readonly unendedScopes?: readonly string[];
  /** Scopes that do not pass their context on, so that a client's span for the same call lies beside theirs. */
  readonly siblingScopes?: readonly string[];
  /**
   * Returns `undefined` for a span that is not this dialect's, and `{}` for one that is but tells nothing. It may be
   * given spans of other dialects, and ancestors that are still open. It runs inside span hooks, so it must be quick.
   */
  read(span: SpanView): SpanFacts | undefined;
}

/**
 * A built-in dialect. With `onlyScopes`, its `keys` are looked up in those scopes alone, and they tell its spans from
 * others' in a file that does not keep scopes.
 */
export interface LibraryDialect extends Dialect {
  /** It is offered every span of the scopes that match `onlyScopes`. */
  readonly everySpan?: boolean;
}
