import { SEND_CAUSES, SEND_STATUSES } from '../common/clarify-names.ts';
import type { SendVia } from '../model/clarify.ts';
import { type ClarifySender, checkOptions, type DeliverClarifyOptions, type Limits } from './options.ts';
import { type ClarifyResult, type Ending, resultOf } from './result.ts';
import { isFailure, type Send, summarizeSends } from './sends.ts';
import { DeliverySpans, type SendSpan } from './spans.ts';

export type { ClarifyResult, ClarifySender, DeliverClarifyOptions };

/** Given more than this, `setTimeout` fires at once. */
const MAX_DELAY_MS = 2 ** 31 - 1;

/**
 * Asks the user one question and waits for the answer, without ever taking a lost question for a silent user.
 *
 * It sends the card, and falls back to text once if the card fails, however late. When the question cannot arrive, the
 * wait ends at once as `undelivered`. The story goes on a `clarify.delivery` span, with a `clarify.send` child for each
 * attempt. No SDK has to be registered. It rejects only for options of the wrong type.
 *
 * @example
 * const { answered, response } = await deliverClarify({
 *   sessionId: chat.id,
 *   sendCard: () => chat.sendButtons(question).then(() => ({ status: 'sent' })),
 *   sendText: () => chat.send(formatQuestion(question)).then(() => ({ status: 'sent' })),
 *   waitForReply: (signal) => chat.nextReply({ signal }),
 * });
 */
export function deliverClarify(options: DeliverClarifyOptions): Promise<ClarifyResult> {
  return new Promise((resolve) => new Wait(options, checkOptions(options), resolve).start());
}

/** One question, from its first send to its result. */
class Wait {
  readonly #options: DeliverClarifyOptions;
  readonly #limits: Limits;
  readonly #resolve: (result: ClarifyResult) => void;
  readonly #spans: DeliverySpans;
  readonly #sends = new Map<SendVia, Send>();
  readonly #timers = new Set<NodeJS.Timeout>();
  readonly #over = new AbortController();
  readonly #cancel = (): void => this.#end({ type: 'cancelled' });
  /** A send is pending, and its ack window is still open. */
  #awaitingAck = false;
  /** `waitForReply` came back blank, so no answer can come any more. */
  #gaveUp = false;

  constructor(options: DeliverClarifyOptions, limits: Limits, resolve: (result: ClarifyResult) => void) {
    this.#options = options;
    this.#limits = limits;
    this.#resolve = resolve;
    this.#spans = new DeliverySpans(options, limits.ackWindowMs);
  }

  get #isOver(): boolean {
    return this.#over.signal.aborted;
  }

  start(): void {
    const { sendCard, sendText, signal } = this.#options;
    const first = sendCard || sendText;
    if (signal?.aborted) {
      this.#cancel();
    } else if (!first) {
      this.#end({ type: 'unanswered' });
    } else {
      signal?.addEventListener('abort', this.#cancel);
      if (this.#limits.timeoutMs > 0) this.#after(this.#limits.timeoutMs, () => this.#end({ type: 'unanswered' }));
      void this.#listen();
      if (!this.#isOver) void this.#send(sendCard ? 'card' : 'text', first);
    }
  }

  async #listen(): Promise<void> {
    try {
      const reply: unknown = await this.#options.waitForReply(this.#over.signal);
      if (typeof reply === 'string' && reply.trim() !== '') return this.#end({ type: 'answered', reply });
    } catch (error) {
      return this.#end({ type: 'cancelled', error });
    }
    this.#gaveUp = true;
    // A send that is about to fail must not pass for the user's silence.
    if (!this.#awaitingAck) this.#end({ type: 'unanswered' });
  }

  async #send(via: SendVia, sender: ClarifySender): Promise<void> {
    const span = this.#spans.startSend(via);
    let late = false;
    this.#sends.set(via, { via, status: 'ambiguous', late });
    this.#awaitingAck = true;
    const closeWindow = this.#after(this.#limits.ackWindowMs, () => {
      late = true;
      this.#awaitingAck = false;
      this.#spans.mark('clarify.ack_window_elapsed', via);
      if (this.#gaveUp) this.#end({ type: 'unanswered' });
    });

    const report = await attempt(sender, span);
    closeWindow();
    this.#awaitingAck = false;
    const send = { via, ...report, late: late || this.#isOver };
    span.end(send);
    if (!this.#isOver) this.#settled(send);
  }

  #settled(send: Send): void {
    const { via, status, late } = send;
    const { sendText } = this.#options;
    this.#sends.set(via, send);
    if (late && isFailure(status)) this.#spans.mark('clarify.late_failure', via);

    // Text would get round a refusal after a decline, and could ask twice after an ambiguous card.
    if (via === 'card' && status === 'failed' && sendText && !this.#gaveUp) {
      this.#spans.mark('clarify.text_fallback', 'text');
      void this.#send('text', sendText);
    } else if (isFailure(status) || this.#gaveUp) {
      this.#end({ type: 'unanswered' });
    }
  }

  /** Returns the function that calls it off. */
  #after(delayMs: number, act: () => void): () => void {
    let timer: NodeJS.Timeout;
    const arm = (leftMs: number): void => {
      timer = setTimeout(
        leftMs > MAX_DELAY_MS ? () => arm(leftMs - MAX_DELAY_MS) : act,
        Math.min(leftMs, MAX_DELAY_MS),
      );
      this.#timers.add(timer);
    };
    arm(delayMs);
    return () => clearTimeout(timer);
  }

  #end(ending: Ending): void {
    if (this.#isOver) return;
    this.#over.abort();
    this.#options.signal?.removeEventListener('abort', this.#cancel);
    for (const timer of this.#timers) clearTimeout(timer);

    const delivery = summarizeSends([...this.#sends.values()], ending.type === 'answered');
    const result = resultOf(ending, delivery.disposition, this.#limits.timeoutMs);
    this.#spans.end({ ...delivery, disposition: result.disposition, outcome: result.outcome });
    this.#resolve(result);
  }
}

async function attempt(sender: ClarifySender, span: SendSpan): Promise<Pick<Send, 'status' | 'cause'>> {
  try {
    const result = await span.run(sender);
    // A sender that returned something else did not throw, so its message may well be out.
    const status = SEND_STATUSES.find((known) => known === result?.status) ?? 'ambiguous';
    return { status, cause: SEND_CAUSES.find((known) => known === result?.cause) };
  } catch (error) {
    span.threw(error);
    return { status: 'failed' };
  }
}
