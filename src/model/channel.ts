import type { FindingKind } from './finding.ts';

/** One message for the operator. Its values are short and printable, but not escaped for any markup. */
export interface Alert {
  /**
   * - `finding`: one finding.
   * - `reminder`: a session is still on its fallback.
   * - `summary`: alerts of one group that got no message of their own.
   * - `notice`: news of a routine switch.
   * - `backlog`: messages that went stale while the channel was out of reach.
   * - `test`: from `fallback-alert test`.
   */
  readonly type: 'finding' | 'reminder' | 'summary' | 'notice' | 'backlog' | 'test';
  /** Absent for `backlog` and `test`. */
  readonly kind?: FindingKind;
  /** What happened, in one line that holds no text from a span. */
  readonly title: string;
  /** The details, in reading order. They are written for people, so their wording may change. */
  readonly fields: readonly { readonly label: string; readonly value: string }[];
  /** `url` opens the span in Jaeger. It is absent with no Jaeger URL set, and for a trace that was not sampled. */
  readonly traces: readonly { readonly id: string; readonly url?: string }[];
  /** How many sessions this stands for. For a backlog, or a summary of many routes, how many alerts. */
  readonly count: number;
  /** Not worth a sound. */
  readonly silent: boolean;
}

/** What a channel gets with each alert. */
export interface SendContext {
  /** The whole alert as plain text, a field a line. */
  readonly text: string;
  /** Aborts after 8 seconds, or when a shutdown runs out of time. */
  readonly signal: AbortSignal;
}

/** How one attempt went. `reason` is logged, so keep secrets out of it. */
export type SendResult =
  | { readonly status: 'sent' }
  /** Try again: after `afterMs` if the destination named a time, else with back-off. */
  | { readonly status: 'retry'; readonly reason: string; readonly afterMs?: number }
  /** Another attempt would fail too. */
  | { readonly status: 'rejected'; readonly reason: string };

/** At most this many messages in any `perMs` milliseconds. */
export interface RateLimit {
  readonly messages: number;
  readonly perMs: number;
}

/** A destination for alerts. Each has its own queue, so a slow one delays no other. */
export interface Channel {
  /** Names it in log lines. Replicas share one queue for each name. */
  readonly name: string;
  /** The limits to keep to. Default: none. */
  readonly limits?: readonly RateLimit[];
  /** Makes one attempt, and is never called twice at once. No result counts as `sent`, and a throw as `retry`. */
  // biome-ignore lint/suspicious/noConfusingVoidType: an async function that returns nothing must fit.
  send(alert: Alert, context: SendContext): Promise<SendResult | void> | SendResult | void;
}
