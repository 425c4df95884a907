import type { FindingKind } from './finding.ts';
import type { Incident } from './incident.ts';

/** One message for the operator. Its values are short and printable, but not escaped for any markup. */
export interface Alert {
  /**
   * - `finding`: one session's finding, or an incident that has opened, changed or been resolved.
   * - `reminder`: a session is still on its fallback, or an incident is still open.
   * - `summary`: several incidents or questions in one message.
   * - `notice`: a fallback is broken, sessions move between routes as a matter of routine, or spans are very old.
   * - `backlog`: stale messages that an earlier release had stored.
   * - `test`: from `fallback-alert test`.
   */
  readonly type: 'finding' | 'reminder' | 'summary' | 'notice' | 'backlog' | 'test';
  /** For an incident, `exhausted` when it is down and `recovery` when it is resolved. Absent for `backlog` and `test`. */
  readonly kind?: FindingKind;
  /** What happened, in one line that holds no text from a span. */
  readonly title: string;
  /** The details, in reading order. They are written for people, so their wording may change. */
  readonly fields: readonly { readonly label: string; readonly value: string }[];
  /** `url` opens the span in Jaeger. It is absent with no Jaeger URL set, and for a trace that was not sampled. */
  readonly traces: readonly { readonly id: string; readonly url?: string }[];
  /** How many sessions this stands for. For questions, how many were asked. */
  readonly count: number;
  /** Not worth a sound. */
  readonly silent: boolean;
  /** The incident that this is about, or that this session's finding belongs to. */
  readonly incident?: Incident;
  /** All the incidents that it is about, the worst first, up to 20. `incident` is the first. */
  readonly incidents?: readonly Incident[];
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

/** A place in a chat's history. Only the channel that gave it out can read it. */
export type MessageId = string;

export type ChatResult = SendResult & { readonly messageId?: MessageId };

/** A built-in channel whose messages can be replied to and edited. */
export interface ChatChannel extends Channel {
  /** Tells apart two senders that write to one chat. It holds no secret. */
  readonly account: string;
  send(alert: Alert, context: SendContext & { readonly replyTo?: MessageId }): Promise<ChatResult>;
  /** `rejected` means that the message cannot be edited any more, as when someone has deleted it. */
  editMessage(messageId: MessageId, alert: Alert, context: SendContext): Promise<ChatResult>;
}
