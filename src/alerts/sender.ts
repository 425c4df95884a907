import { randomUUID } from 'node:crypto';
import { messageOf } from '../common/text.ts';
import { within } from '../common/within.ts';
import type { Alert, Channel, RateLimit, SendResult } from '../model/channel.ts';
import type { Log } from '../model/log.ts';
import type { CountAlert } from '../model/settings.ts';
import type { State, Table } from '../model/state.ts';
import { attempt } from './attempt.ts';
import {
  type Claim,
  claim,
  enqueue,
  isDown,
  MAX_QUEUED,
  type Outbox,
  outboxSpec,
  settle,
  USUAL_SEND_MS,
  type Wait,
} from './outbox.ts';
import { Alarm } from './time.ts';
import { plural } from './wording.ts';

const IDLE: Wait = { type: 'empty', until: Number.POSITIVE_INFINITY };

export interface SenderParts {
  readonly state: State;
  readonly log: Log;
  readonly count: CountAlert;
}

/** Works through one channel's outbox, a message at a time. */
export class Sender {
  readonly #channel: Channel;
  readonly #limits: readonly RateLimit[];
  readonly #key: string;
  readonly #table: Table<Outbox>;
  readonly #parts: SenderParts;
  readonly #alarm: Alarm;
  #running: Promise<Wait> | undefined;
  #woken = false;
  #sending: AbortController | undefined;
  #stopped = false;
  #closesAt = Number.POSITIVE_INFINITY;

  constructor(channel: Channel, key: string, parts: SenderParts) {
    this.#channel = channel;
    this.#limits = channel.limits ?? [];
    this.#key = key;
    this.#table = parts.state.table(outboxSpec);
    this.#parts = parts;
    this.#alarm = new Alarm(parts.log, () => void this.wake());
  }

  push(alert: Alert): void {
    const entry = { id: randomUUID(), at: Date.now(), alert };
    this.#table.update(
      this.#key,
      (outbox) => enqueue(outbox, entry),
      (dropped) => {
        if (dropped > 0) {
          this.#parts.count('dropped', dropped);
          this.#warn('full', `${MAX_QUEUED} messages are waiting, so the oldest are being dropped.`);
        }
        void this.wake();
      },
    );
  }

  /** Sends all that can go now. Resolves with what the rest is waiting for. */
  wake(): Promise<Wait> {
    this.#woken = true;
    // The microtask takes the channel's code out of the app's `span.end()`.
    this.#running ??= Promise.resolve().then(() => this.#run());
    return this.#running;
  }

  /**
   * Sends what is due, and waits for the channel's pace. Only the `last` drain waits out a back-off, or a retry that
   * hangs: an app that flushes after each request must not be slowed because a channel is down.
   */
  async drain(deadline: number, last: boolean): Promise<void> {
    // A shared outbox outlives this replica.
    if (last && !this.#parts.state.shared) this.#closesAt = deadline;
    if (last) await this.#update((outbox) => Object.assign(outbox, { retryAt: 0, failures: 0 }));
    else if (isDown(this.#table.peek(this.#key))) return within(USUAL_SEND_MS, this.wake());
    for (;;) {
      const { type, until } = await this.wake();
      if (until >= deadline || !(type === 'pace' || (type === 'backoff' && last))) return;
      await new Promise((resolve) => setTimeout(resolve, until - Date.now()).unref());
    }
  }

  stop(): void {
    this.#stopped = true;
    this.#alarm.stop();
    this.#sending?.abort();
    const outbox = this.#table.peek(this.#key);
    const unsent = outbox?.queue.length;
    const anotherIsSending = outbox?.lease && !this.#sending;
    if (!unsent || anotherIsSending) return;
    const { state, count } = this.#parts;
    if (!state.shared) count('dropped', unsent);
    const fate = state.shared ? 'left to the next replica if Redis is in reach' : 'lost';
    this.#warn('stop', `${plural(unsent, 'message')} unsent at shutdown, and ${fate}.`);
  }

  async #run(): Promise<Wait> {
    try {
      while (!this.#stopped) {
        this.#woken = false;
        const now = Date.now();
        const next = await this.#update((outbox) => claim(outbox, this.#limits, now, this.#closesAt));
        if (next.type === 'send') await this.#send(next);
        else if (!this.#woken) {
          this.#alarm.setFor(next.until);
          return next;
        }
      }
    } catch (error) {
      this.#warn('error', `Sending stopped on an error: ${messageOf(error)}`);
    } finally {
      this.#running = undefined;
    }
    return IDLE;
  }

  async #send(claimed: Claim): Promise<void> {
    if (this.#stopped) return;
    this.#sending = new AbortController();
    const result = await attempt(this.#channel, claimed.alert, this.#sending);
    this.#sending = undefined;
    if (!this.#stopped) this.#record(result, claimed.alert);
    const made = { claim: claimed, result, endedAt: Date.now(), jitter: Math.random() };
    await this.#update((outbox) => settle(outbox, this.#limits, made));
  }

  #record(result: SendResult, { title }: Alert): void {
    const { count, log } = this.#parts;
    log.debug?.(`${this.#channel.name}: ${result.status}: ${title}`);
    if (result.status === 'sent') count('sent');
    else if (result.status === 'retry')
      this.#warn('retry', `An alert is delayed, and will be retried. ${result.reason}`);
    else {
      count('failed');
      this.#warn(result.reason, `An alert was refused. ${result.reason}`);
    }
  }

  #warn(topic: string, message: string): void {
    this.#parts.log.warnOnce(`${this.#key} ${topic}`, `${this.#channel.name}: ${message}`);
  }

  #update<R>(change: (outbox: Outbox) => R): Promise<R> {
    return new Promise((resolve) => this.#table.update(this.#key, change, resolve));
  }
}
