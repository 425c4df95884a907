import type { Alert } from '../model/channel.ts';
import type { HttpReply } from './http.ts';
import { markdown } from './markup.ts';

const HOST = /(^|\.)discord(app)?\.com$/;
const PATH = /^\/api(\/v\d+)?\/webhooks\/\d+\/[^/]+\/?$/;
/** A pasted URL names no version, which means version 6. */
const BEFORE_VERSION_8 = /^\/api(\/v[1-7])?\/webhooks/;
const MAX_CONTENT = 2000;
const NO_LINK_PREVIEWS = 1 << 2;
const NO_SOUND = 1 << 12;

/** The URL to post to if `url` is a Discord webhook. It goes by the path, since relays for Discord have other hosts. */
export function discordEndpoint(url: URL): URL | undefined {
  const endpoint = new URL(url);
  if (HOST.test(url.hostname)) {
    // Discord's endpoint for Slack's format has no way to forbid mentions.
    endpoint.pathname = url.pathname.replace(/\/slack\/?$/, '');
    // Without this, Discord reports success before it knows whether the message was saved.
    endpoint.searchParams.set('wait', 'true');
  }
  return PATH.test(endpoint.pathname) ? endpoint : undefined;
}

export function discordMessage(alert: Alert): object {
  const flags = NO_LINK_PREVIEWS | (alert.silent ? NO_SOUND : 0);
  return { content: markdown(alert, MAX_CONTENT), allowed_mentions: { parse: [] }, flags };
}

/**
 * How long Discord asks us to wait. Before version 8 its `Retry-After` is in milliseconds. That of Cloudflare, which stands
 * in front of it and sends no `retry_after`, is in seconds.
 */
export function discordWaitMs(endpoint: URL, { retryAfterMs, text }: HttpReply): number | undefined {
  const inMilliseconds = BEFORE_VERSION_8.test(endpoint.pathname) && text.includes('"retry_after"');
  return retryAfterMs && inMilliseconds ? retryAfterMs / 1000 : retryAfterMs;
}
