import { randomUUID } from 'node:crypto';
import { detached } from '../common/detached.ts';
import { digest } from '../common/digest.ts';
import { messageOf } from '../common/text.ts';
import { within } from '../common/within.ts';
import type { Board } from '../incidents/board.ts';
import { isLasting } from '../incidents/health.ts';
import { traceRef } from '../incidents/subject.ts';
import { DAY, HISTORY_MS, KEPT_MS, SECOND, TICK_MS } from '../incidents/timings.ts';
import { Tracker } from '../incidents/tracker.ts';
import type { Alert } from '../model/channel.ts';
import type { Log } from '../model/log.ts';
import type { Request } from '../model/request.ts';
import type { Signal } from '../model/signal.ts';
import type { Audience } from './audience.ts';
import { addNotice, logSpec } from './log.ts';
import { Sender } from './sender.ts';
import { Singles, type SinglesParts } from './singles.ts';
import { brokenAlert, historyAlert, routineAlert } from './wording/notices.ts';

interface AlerterParts extends SinglesParts {
  readonly audience: Audience;
  readonly log: Log;
  /** An incident has opened, changed or ended. */
  changed(): void;
}

/** Runs the incidents on the real clock. It queues what is told singly, and each channel's sender does the rest. */
export class Alerter {
  readonly board: Board;
  readonly senders: readonly Sender[];
  readonly #parts: AlerterParts;
  readonly #tracker: Tracker;
  readonly #singles: Singles;
  #timer: NodeJS.Timeout | undefined;
  /** The first tick comes early, so that a process that keeps crashing still gets to end its incidents. */
  #tickMs = SECOND;
  #shutdown: Promise<void> | undefined;

  constructor(parts: AlerterParts) {
    const { settings, audience, state, log } = parts;
    this.#parts = parts;
    this.#tracker = new Tracker({
      state,
      log,
      audience: audience.key,
      maxSessions: settings.maxSessions,
      now: () => Date.now(),
      changed: () => this.#changed(),
      routine: (subject, to) =>
        this.#notice(digest(subject.service, subject.environment), KEPT_MS, () => routineAlert(subject, to)),
    });
    this.board = this.#tracker.board;
    const senderParts = { ...parts, board: this.board, logs: state.table(logSpec) };
    this.senders = audience.channels.map(({ channel, key }) => new Sender(channel, key, senderParts));
    this.#singles = new Singles(parts, this.senders);
  }

  /** The messages that are due. None after a shutdown, which has said what it left. */
  get unsent(): number {
    return this.senders.reduce((sum, { unsent }) => sum + unsent, 0);
  }

  request(request: Request): void {
    if (this.#shutdown) return;
    this.#tracker.request(request);
    this.#keepTime();
    if (request.failures.length > 0) this.#noteBrokenFallbacks(request);
  }

  signal(signal: Signal): void {
    const { decided } = this.#parts;
    if (this.#shutdown) decided(signal, false, 'the process is shutting down');
    else if (Date.now() - Date.parse(signal.finding.time) > HISTORY_MS) this.#history(signal);
    else if (signal.type === 'clarify') this.#singles.question(signal);
    else this.#tracker.finding(signal, (incident, subject) => this.#singles.finding(signal, incident, subject));
  }

  /** Adds what this process has counted to the records, and does what has come due. */
  sync(): void {
    if (this.#tracker.tick()) this.#keepTime();
  }

  /** Sends the alerts that are due. */
  flush(timeoutMs: number): Promise<void> {
    return this.#shutdown ?? this.#drain(timeoutMs, false);
  }

  shutdown(timeoutMs: number): Promise<void> {
    this.#shutdown ??= this.#drain(timeoutMs, true).then(() => {
      clearTimeout(this.#timer);
      for (const sender of this.senders) sender.stop();
    });
    return this.#shutdown;
  }

  /** Old spans may be a backfill, or show a clock that is wrong, which would silence every alert. So they get one word a day. */
  #history(signal: Signal): void {
    const { service, environment, kind } = signal.finding;
    this.#parts.decided(signal, false, 'it happened over an hour ago');
    if (signal.type !== 'found' || kind === 'recovery') return;
    this.#notice(digest('history', service, environment), DAY, () =>
      historyAlert(signal, Date.now(), this.#parts.settings.jaegerUrl),
    );
  }

  /** Where nothing answered, the incident names the stand-in and its cause. */
  #noteBrokenFallbacks({ fate, route, call, failures }: Request): void {
    for (const failure of fate === 'unanswered' || Date.now() - call.endMs > HISTORY_MS ? [] : failures) {
      const { on, reason } = failure;
      if (!on || on.key === route.key || on.key === call.on?.key || !isLasting(reason)) continue;
      const subject = this.#tracker.subjectOf(call, on);
      const about = {
        subject,
        reason,
        primary: route.route,
        answeredBy: call.on?.route,
        trace: traceRef(failure, failure.sampled),
      };
      const answeredAt = this.board.route(subject.id)?.answeredAt;
      const word = (): Alert => brokenAlert({ ...about, answeredAt }, Date.now(), this.#parts.settings.jaegerUrl);
      this.#notice(digest(call.environment, on.key, reason), DAY, word);
    }
  }

  #notice(key: string, quietMs: number, word: () => Alert): void {
    const at = Date.now();
    for (const sender of this.senders.filter(({ told }) => (told.notices[key]?.at ?? 0) <= at)) {
      const message = { id: randomUUID(), at, alert: word() };
      const { kind } = message.alert;
      if (kind && this.#parts.settings.alertOn.has(kind)) sender.add((log) => addNotice(log, message, key, quietMs));
    }
  }

  #changed(): void {
    // A store may call this while the constructor is still opening its tables.
    detached(() =>
      queueMicrotask(() => {
        this.#keepTime();
        for (const sender of this.senders) void sender.wake();
        this.#parts.changed();
      }),
    );
  }

  #keepTime(): void {
    if (this.#timer || this.#shutdown) return;
    const tick = (): void => {
      this.#timer = undefined;
      try {
        this.sync();
      } catch (error) {
        this.#parts.log.warnOnce('alerter', `Alerting met an internal error, which is a bug: ${messageOf(error)}`);
      }
    };
    this.#timer = detached(() => setTimeout(tick, this.#tickMs).unref());
    this.#tickMs = TICK_MS;
  }

  async #drain(timeoutMs: number, last: boolean): Promise<void> {
    const { state, log } = this.#parts;
    const deadline = Date.now() + timeoutMs;
    const drain = async (): Promise<void> => {
      await state.settled();
      this.sync();
      await state.settled();
      await Promise.all(this.senders.map((sender) => sender.drain(deadline, last)));
    };
    await within(timeoutMs, drain()).catch((error) => log.warn(`A flush failed: ${messageOf(error)}`));
  }
}
