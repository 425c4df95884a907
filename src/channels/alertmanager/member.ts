import { backoffMs } from '../../common/backoff.ts';
import { detached } from '../../common/detached.ts';
import type { SendResult } from '../../model/channel.ts';
import type { Log } from '../../model/log.ts';
import type { CountAlert } from '../../model/settings.ts';
import type { PostableAlert } from './alerts.ts';
import type { AlertmanagerApi } from './api.ts';

const RESEND_MS = 60_000;
const FIRST_RETRY_MS = 1000;
const LAST_RETRY_MS = 30_000;
/** Changes that follow a post this closely go out together. */
const GAP_MS = 250;

export interface MemberParts {
  /** Everything that Alertmanager should hold at this moment. */
  readonly alerts: () => readonly PostableAlert[];
  readonly log: Log;
  readonly count: CountAlert;
  /** Told how each post went. */
  readonly posted?: (name: string, result: SendResult) => void;
}

/**
 * Keeps one member of an Alertmanager cluster up to date. Members do not pass alerts to each other, so each gets them
 * all. There is no queue: every post carries the whole present state, which makes up for any post that failed.
 */
export class Member {
  readonly #api: AlertmanagerApi;
  readonly #parts: MemberParts;
  #timer: NodeJS.Timeout | undefined;
  #posting: { readonly done: Promise<void>; readonly controller: AbortController } | undefined;
  /** The alerts have changed since the last post that it accepted. */
  #behind = false;
  #failures = 0;
  #postedAtMs = Number.NEGATIVE_INFINITY;
  #stopped = false;

  constructor(api: AlertmanagerApi, parts: MemberParts) {
    this.#api = api;
    this.#parts = parts;
  }

  changed(): void {
    if (this.#behind) return;
    this.#behind = true;
    if (!this.#posting && this.#failures === 0) this.#postIn(Date.now() - this.#postedAtMs < GAP_MS ? GAP_MS : 0);
  }

  /** Only the `last` flush waits for a member that is failing: an app that flushes often must not be slowed by it. */
  async flush(last: boolean): Promise<void> {
    if (this.#failures > 0 && !last) return;
    await this.#posting?.done;
    if (this.#behind && (this.#failures === 0 || last)) await this.#post();
  }

  stop(): void {
    if (this.#behind || this.#posting) this.#parts.log.warn(`${this.#api.name}: It missed the last changes to alerts.`);
    this.#stopped = true;
    clearTimeout(this.#timer);
    this.#posting?.controller.abort();
  }

  #postIn(delayMs: number): void {
    clearTimeout(this.#timer);
    if (this.#stopped) return;
    this.#timer = detached(() => setTimeout(() => this.#post(), delayMs));
    // A script that is ending waits a moment for its news to leave, but not for a repeat or a retry.
    if (delayMs > GAP_MS) this.#timer.unref();
  }

  #post(): Promise<void> | undefined {
    if (this.#posting || this.#stopped) return this.#posting?.done;
    const alerts = this.#parts.alerts();
    const hadNews = this.#behind;
    clearTimeout(this.#timer);
    this.#behind = false;
    if (alerts.length === 0) {
      this.#failures = 0;
      return undefined;
    }
    const controller = new AbortController();
    const done = detached(() => this.#api.post(alerts, controller).then((result) => this.#settle(result, hadNews)));
    this.#posting = { done, controller };
    return done;
  }

  #settle(result: SendResult, hadNews: boolean): void {
    const { log, count } = this.#parts;
    const { name } = this.#api;
    this.#posting = undefined;
    this.#postedAtMs = Date.now();
    if (this.#stopped) return;
    log.debug?.(`${name}: ${result.status}`);
    this.#parts.posted?.(name, result);
    if (result.status === 'sent') {
      if (hadNews) count('sent');
      this.#failures = 0;
      this.#postIn(this.#behind ? GAP_MS : RESEND_MS);
      return;
    }
    this.#behind ||= hadNews;
    const backOffMs = backoffMs(++this.#failures, FIRST_RETRY_MS, LAST_RETRY_MS);
    if (result.status === 'retry') {
      count('retried');
      log.warnOnce(`${name} retry`, `${name}: Alerts are delayed, and will be retried. ${result.reason}`);
      this.#postIn(Math.min(Math.max(result.afterMs ?? 0, backOffMs), RESEND_MS));
    } else {
      count('failed');
      log.warnOnce(`${name} refused`, `${name}: Alerts were refused. ${result.reason}`);
      // Someone may mend the proxy or the password while the incident lasts.
      this.#postIn(RESEND_MS);
    }
  }
}
