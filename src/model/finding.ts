export type FallbackKind = 'failover' | 'reroute' | 'switch' | 'exhausted' | 'recovery';

/** What happened. */
export type FindingKind = FallbackKind | 'clarify';

/** Why a call failed, read from its status code, error type or message. */
export type FailureReason =
  | 'rate_limit'
  | 'overloaded'
  | 'server_error'
  | 'auth'
  | 'billing'
  | 'timeout'
  | 'network'
  | 'not_found'
  | 'content_filter'
  | 'context_length'
  | 'unknown';

/** Where a call went. */
export interface Route {
  /** Such as `openai`, or `unknown` when the spans name none. */
  readonly provider: string;
  /** The model that answered, or else the one asked for. A deployment name stays as it is. */
  readonly model: string;
  /** The server's host, where the spans name it. */
  readonly address?: string;
}

interface FindingBase {
  readonly service: string;
  /** Such as `production`. Absent when the spans' resource names none. */
  readonly environment?: string;
  /** The session id. Absent when the spans name none. */
  readonly session?: string;
  readonly traceId: string;
  readonly spanId: string;
  /** When that span ended, in ISO 8601. */
  readonly time: string;
}

/** A lane moved from one route to another. */
export interface FallbackFinding extends FindingBase {
  readonly kind: FallbackKind;
  /** The route that the lane was on. For `exhausted`, its primary. */
  readonly from: Route;
  readonly to: Route;
  /** Set for `failover` and `exhausted`. */
  readonly reason?: FailureReason;
}

/** What became of the attempt to deliver a question. */
export type ClarifyDisposition = 'sent' | 'ambiguous' | 'failed' | 'declined' | 'no_surface' | 'unknown';

/** How the wait for an answer ended. */
export type ClarifyOutcome = 'answered' | 'timed_out' | 'undelivered' | 'cancelled' | 'unknown';

/** What the user is asked for: an answer, or leave to run a command. */
export type QuestionKind = 'question' | 'approval';

/** A clarifying question ended, or was sent as text after its card failed. */
export interface ClarifyFinding extends FindingBase {
  readonly kind: 'clarify';
  /** From `clarify.kind`. Absent when the spans do not say, which means a question. */
  readonly questionKind?: QuestionKind;
  readonly disposition: ClarifyDisposition;
  readonly outcome: ClarifyOutcome;
  /** Text was tried after the card failed. Absent when the spans cannot show it. */
  readonly fallback?: boolean;
  /** A send failed after the ack window. Absent when the spans cannot show it. */
  readonly lateFailure?: boolean;
  /**
   * Why the last failed send failed, in a few words from a fixed list, such as `the message is too long`. It is never the
   * platform's own text. Absent when no send failed, or the cause is not on the list.
   */
  readonly sendError?: string;
}

/** One change worth knowing of, as `onFinding` gets it and `scan --json` prints it. */
export type Finding = FallbackFinding | ClarifyFinding;

/** A fallback finding as detection makes it. */
export type TimedFinding = FallbackFinding & { readonly time: string };
