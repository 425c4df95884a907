import type { TracerProvider } from '@opentelemetry/api';
import { DEFAULT_ACK_WINDOW_MS } from '../common/clarify-names.ts';
import type { SendCause, SendStatus } from '../model/clarify.ts';
import type { QuestionKind } from '../model/finding.ts';

const DEFAULT_TIMEOUT_MS = 3_600_000;

interface SendReport {
  readonly status: SendStatus;
  /** Why it failed or was declined, for the alert. Any other value is left out. */
  readonly cause?: SendCause | undefined;
}

/**
 * Makes one attempt to put the question before the user. A throw or a rejection counts as `failed`, so return
 * `ambiguous` for an error after which the message may still have arrived. Any other result counts as `ambiguous`.
 */
export type ClarifySender = () => PromiseLike<SendReport> | SendReport;

/** How to ask one question. The question itself stays in your senders, and so out of spans and alerts. */
export interface DeliverClarifyOptions {
  /** Names the conversation in alerts, and throttles them. Default: the session of an enclosing span. */
  sessionId?: string;
  /** `approval` for a request for leave to act, which alerts then call by that name. Default: `question`. */
  kind?: QuestionKind;
  /** Sends the platform's native form, such as buttons. */
  sendCard?: ClarifySender;
  /** Sends plain text. Called at most once: when the card has certainly failed, or when there is no card. */
  sendText?: ClarifySender;
  /**
   * Resolves with the user's answer. It is called before the first send, and `signal` aborts once the wait is over. A
   * blank answer counts as silence. A throw or a rejection ends the wait as `cancelled`.
   */
  waitForReply(signal: AbortSignal): PromiseLike<string>;
  /** A send still pending after this long is `ambiguous`, and its failure is late. Default: 15,000. */
  ackWindowMs?: number;
  /** The longest wait, counted from the call. Zero or less means no limit. Default: 3,600,000, an hour. */
  timeoutMs?: number;
  /** Ends the wait as `cancelled`. If it has aborted already, nothing is sent. */
  signal?: AbortSignal;
  /** Makes the spans. Default: the global provider. */
  tracerProvider?: TracerProvider;
}

export interface Limits {
  readonly ackWindowMs: number;
  /** Zero when there is no limit. */
  readonly timeoutMs: number;
}

/** Throws on a mistake in the calling code, before anything is sent. */
export function checkOptions(options: DeliverClarifyOptions): Limits {
  const { ackWindowMs = DEFAULT_ACK_WINDOW_MS, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  const wrong = (name: string, wanted: string): Error => new TypeError(`deliverClarify: ${name} must be ${wanted}`);

  if (typeof options.waitForReply !== 'function') throw wrong('waitForReply', 'a function');
  for (const name of ['sendCard', 'sendText'] as const) {
    if (options[name] && typeof options[name] !== 'function') throw wrong(name, 'a function, or left out');
  }
  if (![undefined, 'question', 'approval'].includes(options.kind)) throw wrong('kind', '"question" or "approval"');
  if (options.signal && typeof options.signal.addEventListener !== 'function') throw wrong('signal', 'an AbortSignal');
  if (!Number.isFinite(ackWindowMs) || ackWindowMs < 0) throw wrong('ackWindowMs', 'a finite number, zero or more');
  if (typeof timeoutMs !== 'number' || Number.isNaN(timeoutMs)) throw wrong('timeoutMs', 'a number');
  return { ackWindowMs, timeoutMs: Number.isFinite(timeoutMs) ? Math.max(timeoutMs, 0) : 0 };
}
