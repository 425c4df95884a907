import { printable } from '../common/text.ts';
import type { Alert } from '../model/channel.ts';
import { withoutMentions } from './markup.ts';

const HOST = /(^|\.)discord(app)?\.com$/;
const PATH = /^\/api(\/v\d+)?\/webhooks\/\d+\/[^/]+\/?$/;
const MAX_CONTENT = 2000;
const MAX_VALUE = 500;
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

/** Values go in code spans, where Discord makes no link, mention or formatting out of text. */
export function discordMessage({ title, fields, traces, silent }: Alert): object {
  const code = (text: string): string =>
    `\`${withoutMentions(printable(text, MAX_VALUE)).replaceAll('`', "'") || ' '}\``;
  const lines = [
    ...fields.map(({ label, value }) => `${label}: ${code(value)}`),
    ...traces.map(({ id, url }) => `Trace: ${url ? `<${new URL(url).href}>` : code(id)}`),
  ];
  // Whole lines are left out, since a cut would leave a code span open.
  const content = lines.reduce(
    (text, line) => (text.length + line.length < MAX_CONTENT ? `${text}\n${line}` : text),
    `**${title}**`,
  );
  return { content, allowed_mentions: { parse: [] }, flags: NO_LINK_PREVIEWS | (silent ? NO_SOUND : 0) };
}
