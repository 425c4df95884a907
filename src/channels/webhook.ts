import { hash } from 'node:crypto';
import type { Alert, Channel, RateLimit, SendContext, SendResult } from '../model/channel.ts';
import { discordEndpoint, discordMessage, discordWaitMs } from './discord.ts';
import { networkProblem, postJson } from './http.ts';
import { escapeMarkup, markdown, withoutMentions } from './markup.ts';
import { refusalOf } from './refusal.ts';

/** Slack takes a message a second, and short bursts. */
const USUAL_LIMIT = { messages: 3, perMs: 3000 };
const DISCORD_LIMIT = { messages: 30, perMs: 60_000 };
/** Mattermost is hosted anywhere, so only its path tells it. It ignores `mrkdwn`, and always reads Markdown. */
const MATTERMOST_PATH = /\/hooks\/[a-z\d]{26}\/?$/;
const MAX_MATTERMOST_TEXT = 16_383;

/** Posts each alert as JSON. `text`, `mrkdwn` and `unfurl_links` are for Slack, and `alert` is for programs. */
export class WebhookChannel implements Channel {
  readonly name: string;
  readonly limits: readonly RateLimit[];
  readonly #url: URL;
  readonly #discord: URL | undefined;

  constructor(url: string) {
    this.#url = new URL(url);
    this.#discord = discordEndpoint(this.#url);
    this.limits = this.#discord ? [USUAL_LIMIT, DISCORD_LIMIT] : [USUAL_LIMIT];
    // The path is a secret. Its digest keeps two webhooks on one host from sharing a queue.
    this.name = `webhook ${this.#url.host} (${hash('sha256', url).slice(0, 8)})`;
  }

  async send(alert: Alert, { text, signal }: SendContext): Promise<SendResult> {
    const isMattermost = MATTERMOST_PATH.test(this.#url.pathname);
    const shown = isMattermost ? markdown(alert, MAX_MATTERMOST_TEXT) : escapeMarkup(withoutMentions(text));
    const usual = { text: shown, mrkdwn: false, unfurl_links: false, alert };
    // Discord ignores the usual fields, and a server whose path merely looks like Discord's needs them.
    const body = this.#discord ? { ...usual, ...discordMessage(alert) } : usual;
    try {
      const reply = await postJson(this.#discord ?? this.#url, body, signal);
      if (reply.status >= 200 && reply.status < 300) return { status: 'sent' };
      const retryAfterMs = this.#discord ? discordWaitMs(this.#discord, reply) : reply.retryAfterMs;
      return refusalOf({ ...reply, retryAfterMs }, this.#url, 'Check FALLBACK_ALERT_WEBHOOK_URL.');
    } catch (error) {
      return { status: 'retry', reason: `Cannot reach it (${networkProblem(error)}).` };
    }
  }
}
