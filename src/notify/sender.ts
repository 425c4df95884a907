import { randomUUID } from 'node:crypto';
import { detached } from '../common/detached.ts';
import { messageOf } from '../common/text.ts';
import { within } from '../common/within.ts';
import type { Snapshot } from '../incidents/snapshot.ts';
import { NEVER } from '../incidents/time.ts';
import type { Alert, Channel, RateLimit, SendResult } from '../model/channel.ts';
import type { Log } from '../model/log.ts';
import type { AlertSettings, CountAlert } from '../model/settings.ts';
import type { State, Table } from '../model/state.ts';
import { Alarm } from './alarm.ts';
import { attempt, isChat } from './attempt.ts';
import { isEdit, type Message } from './message.ts';
import {
  type Claim,
  claim,
  enqueue,
  hasLostThread,
  isOutOfReach,
  MAX_QUEUED,
  MAX_THREADS,
  type Outbox,
  type OutboxWait,
  settle,
  USUAL_SEND_MS,
} from './outbox.ts';
import { plural } from './wording/labels.ts';
import { render } from './wording/render.ts';

const IDLE: OutboxWait = { type: 'empty', until: NEVER };

interface SenderParts {
  readonly settings: Pick<AlertSettings, 'jaegerUrl'>;
  readonly state: State;
  readonly outboxes: Table<Outbox>;
  readonly log: Log;
  readonly count: CountAlert;
  /** A route's open incident as it stands. */
  latest(subjectId: string): Snapshot | undefined;
}

/** Works through one channel's outbox, a message at a time. */
export class Sender {
  readonly #channel: Channel;
  readonly #limits: readonly RateLimit[];
  readonly #key: string;
  readonly #parts: SenderParts;
  readonly #alarm: Alarm;
  #running: Promise<OutboxWait> | undefined;
  #woken = false;
  #sending: AbortController | undefined;
  #stopped = false;
  #closesAt = NEVER;

  constructor(channel: Channel, key: string, parts: SenderParts) {
    this.#channel = channel;
    this.#limits = channel.limits ?? [];
    this.#key = key;
    this.#parts = parts;
    this.#alarm = new Alarm(parts.log, () => void this.#wake());
    parts.outboxes.watch(key, () => {
      if (this.#outbox?.queue.length) void this.#wake();
    });
  }

  get unsent(): number {
    if (this.#stopped) return 0;
    return this.#outbox?.queue.filter(({ message }) => !isEdit(message)).length ?? 0;
  }

  push(message: Message): void {
    if (isEdit(message) && !isChat(this.#channel)) return;
    if (isEdit(message) && this.#outbox && hasLostThread(this.#outbox, message))
      this.#warn('threads', `Over ${MAX_THREADS} incidents have a message, so the oldest are no longer kept current.`);
    const entry = { id: randomUUID(), at: Date.now(), message };
    this.#parts.outboxes.update(
      this.#key,
      (outbox) => enqueue(outbox, entry),
      (dropped) => {
        if (dropped > 0) {
          this.#parts.count('dropped', dropped);
          this.#warn('full', `${MAX_QUEUED} messages are waiting, so the oldest are being dropped.`);
        }
        void this.#wake();
      },
    );
  }

  /**
   * Sends what is due, and waits for the channel's pace. Only the `last` drain waits out a back-off, or a retry that
   * hangs: an app that flushes after each request must not be slowed because a channel is down.
   */
  async drain(deadline: number, last: boolean): Promise<void> {
    if (this.unsent === 0 && !this.#running) return;
    if (last && !this.#parts.state.durable) this.#closesAt = deadline;
    if (last) await this.#update((outbox) => Object.assign(outbox, { retryAt: 0, failures: 0 }));
    else if (isOutOfReach(this.#outbox)) return within(USUAL_SEND_MS, this.#wake());
    for (;;) {
      const { type, until } = await this.#wake();
      if (until >= deadline || !(type === 'pace' || (type === 'backoff' && last))) return;
      await new Promise((resolve) => setTimeout(resolve, until - Date.now()).unref());
    }
  }

  stop(): void {
    const { unsent } = this;
    this.#stopped = true;
    this.#alarm.stop();
    this.#sending?.abort();
    const { state, count } = this.#parts;
    const anotherIsSending = state.shared && this.#outbox?.lease && !this.#sending;
    if (unsent === 0 || anotherIsSending) return;
    if (!state.durable) count('dropped', unsent);
    const fate = !state.durable ? 'lost' : state.shared ? 'left to the next replica' : 'kept for the next start';
    this.#warn('stop', `${plural(unsent, 'message')} unsent at shutdown, and ${fate}.`);
  }

  get #outbox(): Readonly<Outbox> | undefined {
    return this.#parts.outboxes.peek(this.#key);
  }

  /** Sends all that can go now. Resolves with what the rest is waiting for. */
  #wake(): Promise<OutboxWait> {
    this.#woken = true;
    // The microtask takes the channel's code out of the app's `span.end()`.
    this.#running ??= detached(() => Promise.resolve().then(() => this.#run()));
    return this.#running;
  }

  async #run(): Promise<OutboxWait> {
    const { shared } = this.#parts.state;
    try {
      while (!this.#stopped) {
        this.#woken = false;
        const now = Date.now();
        const next = await this.#update((outbox) => {
          // Without replicas, a lease can only be that of the process before this one.
          if (!shared) outbox.lease = undefined;
          return claim(outbox, this.#limits, now, this.#closesAt);
        });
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
    const alert = this.#render(claimed);
    const result: SendResult = alert
      ? await attempt(this.#channel, alert, this.#sending, claimed)
      : { status: 'rejected', reason: 'It was stored in a form that cannot be read.' };
    this.#sending = undefined;
    if (!this.#stopped) this.#record(result, claimed, alert);
    const settlement = { claim: claimed, result, endedAt: Date.now(), jitter: Math.random() };
    await this.#update((outbox) => settle(outbox, this.#limits, settlement));
  }

  /** `undefined` for a message that cannot be put into words, which must not hold up those behind it. */
  #render({ message, waitedMs, lost }: Claim): Alert | undefined {
    const delivery = { now: Date.now(), waitedMs, lost, jaegerUrl: this.#parts.settings.jaegerUrl };
    try {
      if (message.type !== 'incident' || message.snapshot.ending) return render(message, delivery);
      // The counts may have grown while it waited. Any other change has a message of its own on the way.
      const latest = this.#parts.latest(message.snapshot.subject.id);
      const { id, level, serial } = message.snapshot;
      const isNewer = latest?.id === id && latest.level === level && latest.serial >= serial;
      return render(isNewer ? { ...message, snapshot: latest } : message, delivery);
    } catch {
      return undefined;
    }
  }

  #record(result: SendResult, { replaces }: Claim, alert: Alert | undefined): void {
    const { count, log } = this.#parts;
    log.debug?.(`${this.#channel.name}: ${replaces ? 'edit ' : ''}${result.status}: ${alert?.title}`);
    // An edit loses nothing when it fails: the incident's next message has the counts.
    if (replaces) return;
    if (result.status === 'sent') count('sent');
    else if (result.status === 'retry') {
      count('retried');
      this.#warn('retry', `An alert is delayed, and will be retried. ${result.reason}`);
    } else {
      count('failed');
      this.#warn(result.reason, `An alert was refused. ${result.reason}`);
    }
  }

  #warn(topic: string, message: string): void {
    this.#parts.log.warnOnce(`${this.#key} ${topic}`, `${this.#channel.name}: ${message}`);
  }

  #update<R>(change: (outbox: Outbox) => R): Promise<R> {
    return new Promise((resolve) => this.#parts.outboxes.update(this.#key, change, resolve));
  }
}
