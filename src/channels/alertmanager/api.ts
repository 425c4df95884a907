import { untraced } from '../../common/untraced.ts';
import type { SendResult } from '../../model/channel.ts';
import { type HttpReply, networkProblem, postJson } from '../http.ts';
import { refusalOf } from '../refusal.ts';
import type { PostableAlert } from './alerts.ts';

const TIMEOUT_SECONDS = 8;
/** Keeps a request well under the 1 MB that proxies often allow. */
const MAX_ALERTS_PER_POST = 200;
/** A `Date` header has whole seconds and takes time to arrive, so a smaller change in the offset tells nothing. */
const CLOCK_STEP_MS = 2_000;
const SETTING = 'FALLBACK_ALERT_ALERTMANAGER_URL';

/** One Alertmanager's v2 API. */
export class AlertmanagerApi {
  /** For log lines. It holds no secret. */
  readonly name: string;
  readonly #base: URL;
  readonly #endpoint: URL;
  /**
   * Alertmanager's clock minus ours. It goes by its own to tell whether an alert has ended, so times are posted on that.
   * This errs low, so that what is past for us is past for it.
   */
  #offsetMs = 0;

  constructor(url: string) {
    this.#base = new URL(url);
    // People also paste the endpoint itself.
    this.#base.pathname = this.#base.pathname.replace(/\/api\/v[12](\/alerts)?\/?$/, '');
    this.#endpoint = new URL(this.#base);
    this.#endpoint.pathname = `${this.#base.pathname.replace(/\/$/, '')}/api/v2/alerts`;
    this.name = `Alertmanager ${this.#base.host}`;
  }

  /** Makes one attempt, which ends in time and never rejects. */
  async post(alerts: readonly PostableAlert[], controller = new AbortController()): Promise<SendResult> {
    const { signal } = controller;
    const timer = setTimeout(() => controller.abort(), TIMEOUT_SECONDS * 1000).unref();
    let result: SendResult = { status: 'sent' };
    try {
      for (let start = 0; start < alerts.length && result.status !== 'retry'; start += MAX_ALERTS_PER_POST) {
        const batch = alerts.slice(start, start + MAX_ALERTS_PER_POST);
        const usedMs = this.#offsetMs;
        let refusal = await this.#post(batch, signal);
        if (Math.abs(this.#offsetMs - usedMs) > CLOCK_STEP_MS) refusal = await this.#post(batch, signal);
        result = refusal ?? result;
      }
      return result;
    } catch (error) {
      const late = `No answer came within ${TIMEOUT_SECONDS} s.`;
      return { status: 'retry', reason: signal.aborted ? late : `Cannot reach it (${networkProblem(error)}).` };
    } finally {
      clearTimeout(timer);
    }
  }

  /** Resolves to the refusal, if there is one. */
  async #post(alerts: readonly PostableAlert[], signal: AbortSignal): Promise<SendResult | undefined> {
    const moved = (time: string): string => new Date(Date.parse(time) + this.#offsetMs).toISOString();
    const body = alerts.map((alert) => ({ ...alert, startsAt: moved(alert.startsAt), endsAt: moved(alert.endsAt) }));
    const reply = await untraced(() => postJson(this.#endpoint, body, signal));
    const refusal = this.#refusal(reply);
    if (!refusal && reply.dateMs) this.#offsetMs = reply.dateMs - Date.now();
    return refusal;
  }

  #refusal(reply: HttpReply): SendResult | undefined {
    const { status, text } = reply;
    // A sign-in page in front of Alertmanager reports success too.
    if (status >= 200 && status < 300 && !text.trimStart().startsWith('<')) return undefined;
    const advice =
      status === 401 || status === 403
        ? `Check the user and password in ${SETTING}, as in https://user:password@host.`
        : `Check that ${SETTING} is Alertmanager's base URL, with its route prefix if it has one.`;
    return refusalOf(reply, this.#base, advice);
  }
}
