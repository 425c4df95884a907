import { randomUUID } from 'node:crypto';
import { backoffMs } from '../common/backoff.ts';
import { detached } from '../common/detached.ts';
import { messageOf, printable } from '../common/text.ts';
import { within } from '../common/within.ts';
import type { Board } from '../incidents/board.ts';
import { isFromTheFuture, rewind } from '../incidents/rewind.ts';
import { HOUR, LEASE_MS, LONGEST_BACKOFF_MS, SECOND, TICK_MS } from '../incidents/timings.ts';
import type { Alert, Channel, ChatResult } from '../model/channel.ts';
import type { Log } from '../model/log.ts';
import type { AlertSettings, CountAlert } from '../model/settings.ts';
import type { State, Table } from '../model/state.ts';
import type { ChannelLog } from '../model/stored.ts';
import { attempt } from './attempt.ts';
import { forgetOld, logSpec, MAX_WAITING } from './log.ts';
import type { Message } from './messages.ts';
import { messagesDue } from './next.ts';
import { isAllOver } from './told.ts';
import { fields, plural } from './wording/labels.ts';

export interface SenderParts {
  readonly settings: Pick<AlertSettings, 'alertOn' | 'jaegerUrl'>;
  readonly state: State;
  readonly logs: Table<ChannelLog>;
  readonly board: Board;
  readonly log: Log;
  readonly count: CountAlert;
}

/** Why a message that is due cannot go before `until`. `leased`: another replica is sending. */
interface Wait {
  readonly why: 'leased' | 'pace' | 'backoff';
  readonly until: number;
}

/** Tells one channel what it is due to hear, a message at a time. */
export class Sender {
  readonly name: string;
  readonly #channel: Channel;
  readonly #key: string;
  readonly #parts: SenderParts;
  readonly #owner = randomUUID();
  #timer: NodeJS.Timeout | undefined;
  #running: Promise<Wait | undefined> | undefined;
  #isWoken = false;
  #sending: AbortController | undefined;
  #isStopped = false;

  constructor(channel: Channel, key: string, parts: SenderParts) {
    this.name = channel.name;
    this.#channel = channel;
    this.#key = key;
    this.#parts = parts;
    parts.logs.watch(key, () => void this.wake());
  }

  /** The channel's log, as this process last saw it. */
  get told(): Readonly<ChannelLog> {
    return this.#parts.logs.peek(this.#key) ?? logSpec.create();
  }

  /** The messages that are due, or being sent. */
  get unsent(): number {
    try {
      const due = this.#isStopped ? [] : this.#due().map((make) => make());
      return due.filter(({ alert, replaces }) => alert && !replaces).length;
    } catch {
      // This is read as the process exits, and a damaged record must not throw into it. Sending has logged the error.
      return this.told.queue.length;
    }
  }

  /** Runs a rule that may queue a message. */
  add<R>(rule: (log: ChannelLog) => R, done?: (result: R) => void): void {
    const counting = (log: ChannelLog) => ({ lostBefore: log.lost, result: rule(log), lost: log.lost });
    this.#update(counting, ({ lostBefore, result, lost }) => {
      if (lost > lostBefore) {
        this.#parts.count('dropped');
        this.#warn('full', `${MAX_WAITING} messages are waiting, so the oldest are being dropped.`);
      }
      done?.(result);
      void this.wake();
    });
  }

  /** Sends all that can go now. Resolves with what the rest is waiting for. */
  wake(): Promise<Wait | undefined> {
    this.#isWoken = true;
    // The microtask takes the channel's code out of the app's `span.end()`.
    this.#running ??= detached(() => Promise.resolve().then(() => this.#run()));
    return this.#running;
  }

  /**
   * Sends what is due, and waits for the channel's pace. Only the `last` drain waits out a back-off, or a retry that
   * hangs: an app that flushes after each request must not be slowed because a channel is down.
   */
  async drain(deadline: number, last: boolean): Promise<void> {
    if (this.told.retry?.isAsked === false) {
      if (!last) return within(SECOND, this.wake());
      await this.#change((log) => Object.assign(log, { retry: undefined }));
    }
    for (let wait = await this.wake(); wait && wait.until < deadline; wait = await this.wake()) {
      if (wait.why === 'leased' || (wait.why === 'backoff' && !last)) return;
      const waitMs = wait.until - Date.now();
      await new Promise((resolve) => setTimeout(resolve, waitMs).unref());
    }
  }

  stop(): void {
    const { unsent } = this;
    const { state, count } = this.#parts;
    this.#isStopped = true;
    clearTimeout(this.#timer);
    this.#sending?.abort();
    if (unsent === 0 || this.#waitOf(this.told, Date.now())?.why === 'leased') return;
    if (!state.durable) count('dropped', unsent);
    const fate = !state.durable ? 'lost' : state.shared ? 'left to the next replica' : 'kept for the next start';
    this.#warn('stop', `${plural(unsent, 'message')} unsent at shutdown, and ${fate}.`);
  }

  async #run(): Promise<Wait | undefined> {
    let wait: Wait | undefined;
    try {
      while (this.#isWoken && !this.#isStopped) {
        this.#isWoken = false;
        // A finding's incident may be stored before its session's message is, and must not speak in its place.
        await this.#parts.state.settled();
        wait = await this.#step();
      }
    } catch (error) {
      this.#warn('error', `Sending stopped on an error: ${messageOf(error)}`);
    }
    this.#running = undefined;
    this.#lookAgain(wait);
    return wait;
  }

  /** Sends the most urgent message, if one is due and may go. */
  async #step(): Promise<Wait | undefined> {
    if (isFromTheFuture(this.told, Date.now())) await this.#change(() => {});
    if (this.#due().length === 0) return undefined;
    const early = this.#waitOf(this.told, Date.now());
    if (early && early.why !== 'leased') return early;
    const { state, board } = this.#parts;
    const wait = await this.#change((log, now) => {
      const wait = this.#waitOf(log, now);
      if (!wait && state.shared) log.lease = { owner: this.#owner, at: now + LEASE_MS };
      return wait;
    });
    if (wait) return wait;

    // Only this replica can tell the channel anything now, so what it reads from here on is no older than what was told.
    const known = Object.values(this.told.groups).flatMap(({ incidents }) =>
      incidents.filter(({ state }) => state !== 'over'),
    );
    await board.refresh([...(this.#due()[0]?.().routes ?? []), ...known.map(({ subject }) => subject.id)]);
    const message = this.#isStopped ? undefined : this.#due()[0]?.();
    const lost = message?.alert && !message.replaces ? this.told.lost : 0;
    const result = message?.alert ? await this.#send(message, message.alert, lost) : undefined;
    const jitter = Math.random();
    await this.#change((log, now) => {
      if (log.lease?.owner === this.#owner) log.lease = undefined;
      if (result?.status !== 'retry') message?.note(log, result ?? { status: 'sent' });
      if (result && !message?.replaces)
        log.lost += result.status === 'sent' ? -Math.min(lost, log.lost) : Number(result.status === 'rejected');
      if (result) this.#noteAttempt(log, result, now, jitter);
      forgetOld(log, now);
    });
    this.#isWoken ||= message !== undefined;
    return undefined;
  }

  async #send(message: Message, worded: Alert, lost: number): Promise<ChatResult> {
    const { count, log } = this.#parts;
    const alert = {
      ...worded,
      fields: [...worded.fields, ...fields(['Lost before this one', lost > 0 && plural(lost, 'message')])],
    };
    this.#sending = new AbortController();
    const result = await attempt(this.#channel, alert, this.#sending, message);
    this.#sending = undefined;
    log.debug?.(`${this.name}: ${message.replaces ? 'edit ' : ''}${result.status}: ${alert.title}`);
    // An edit loses nothing when it fails: the group's next message has the counts.
    if (message.replaces || this.#isStopped) return result;
    count(result.status === 'retry' ? 'retried' : result.status === 'sent' ? 'sent' : 'failed');
    if (result.status === 'retry') this.#warn('retry', `An alert is delayed, and will be retried. ${result.reason}`);
    if (result.status === 'rejected') this.#warn(result.reason, `An alert was refused. ${result.reason}`);
    return result;
  }

  #noteAttempt(log: ChannelLog, result: ChatResult, now: number, jitter: number): void {
    log.problem = result.status === 'sent' ? undefined : printable(String(result.reason), 500);
    if (result.status === 'retry') {
      const failures = (log.retry?.failures ?? 0) + 1;
      const askedMs = Math.min(result.afterMs ?? 0, HOUR);
      const waitMs = askedMs > 0 ? askedMs : backoffMs(failures, SECOND, LONGEST_BACKOFF_MS, jitter);
      log.retry = { failures, at: now + waitMs, isAsked: askedMs > 0 };
      return;
    }
    log.retry = undefined;
    if (result.status === 'sent') log.deliveredAt = now;
    // The destination counted the message no later than this, so its window has ended when ours does.
    const needed = Math.max(1, ...(this.#channel.limits ?? []).map(({ messages }) => messages));
    log.sends = [...log.sends, { at: now }].slice(-needed);
  }

  #waitOf({ lease, retry, sends }: Readonly<ChannelLog>, now: number): Wait | undefined {
    if (lease && lease.owner !== this.#owner && now < lease.at) return { why: 'leased', until: lease.at };
    if (retry && now < retry.at) return { why: retry.isAsked ? 'pace' : 'backoff', until: retry.at };
    const slots = (this.#channel.limits ?? []).map(
      ({ messages, perMs }) => (sends.at(-messages)?.at ?? -perMs) + perMs,
    );
    const until = Math.max(0, ...slots);
    return now < until ? { why: 'pace', until } : undefined;
  }

  /** Timers stand still while a machine sleeps, so none is set for long. One runs while anything may come due. */
  #lookAgain(wait: Wait | undefined): void {
    clearTimeout(this.#timer);
    const { queue, questions } = this.told;
    const isQuiet = queue.length === 0 && Object.values(questions).every(({ count, toldCount }) => count === toldCount);
    const isOver = Object.values(this.told.groups).every(isAllOver) && this.#parts.board.open().length === 0;
    if (this.#isStopped || (!wait && isQuiet && isOver)) return;
    const delayMs = Math.min(TICK_MS, (wait?.until ?? Number.POSITIVE_INFINITY) - Date.now());
    this.#timer = detached(() => setTimeout(() => void this.wake(), delayMs).unref());
  }

  #due(): (() => Message)[] {
    const { settings, board } = this.#parts;
    return messagesDue(this.told, {
      alertOn: settings.alertOn,
      jaegerUrl: settings.jaegerUrl,
      incidents: board.incidents(),
      now: Date.now(),
    });
  }

  #warn(topic: string, message: string): void {
    this.#parts.log.warnOnce(`${this.#key} ${topic}`, `${this.name}: ${message}`);
  }

  #change<R>(rule: (log: ChannelLog, now: number) => R): Promise<R> {
    return new Promise((resolve) => this.#update(rule, resolve));
  }

  #update<R>(rule: (log: ChannelLog, now: number) => R, done: (result: R) => void): void {
    const now = Date.now();
    const dated = (log: ChannelLog): R => {
      rewind(log, now);
      return rule(log, now);
    };
    this.#parts.logs.update(this.#key, dated, done);
  }
}
