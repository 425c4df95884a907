import { untraced } from '../../common/untraced.ts';
import type { SendResult } from '../../model/channel.ts';
import { type HttpReply, networkProblem, postJson } from '../http.ts';
import { refusalOf } from '../refusal.ts';
import type { PostableAlert } from './alerts.ts';

const TIMEOUT_SECONDS = 8;
/** Keeps a request well under the 1 MB that proxies often allow. */
const MAX_ALERTS_PER_POST = 200;
const SETTING = 'FALLBACK_ALERT_ALERTMANAGER_URL';

/** One Alertmanager's v2 API. */
export class AlertmanagerApi {
  /** For log lines. It holds no secret. */
  readonly name: string;
  readonly #base: URL;
  readonly #endpoint: URL;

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
        result = this.#refusal(await untraced(() => postJson(this.#endpoint, batch, signal))) ?? result;
      }
      return result;
    } catch (error) {
      const late = `No answer came within ${TIMEOUT_SECONDS} s.`;
      return { status: 'retry', reason: signal.aborted ? late : `Cannot reach it (${networkProblem(error)}).` };
    } finally {
      clearTimeout(timer);
    }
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
