import { printable } from '../common/text.ts';
import type { Alert } from '../model/channel.ts';

const MAX_MARKDOWN_VALUE = 500;

export function escapeMarkup(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}

/** Puts an invisible word joiner after the `@` of a mention, so that plain text pings nobody. */
export function withoutMentions(text: string): string {
  return text.replace(/(?<![a-z\d])@(?=\w)/gi, '@\u2060');
}

/** Values go in `<code>`, the one place where Telegram makes no mention, command or link out of text. */
export function telegramHtml({ title, fields, traces }: Alert): string {
  const code = (text: string): string => `<code>${escapeMarkup(text)}</code>`;
  const trace = ({ id, url }: Alert['traces'][number]): string => {
    // Telegram drops a link to a host with no dot, such as localhost, without a word.
    if (!url || !new URL(url).hostname.includes('.')) return code(url ?? id);
    return `<a href="${escapeMarkup(url).replaceAll('"', '&quot;')}">${escapeMarkup(id)}</a>`;
  };
  return [
    `<b>${escapeMarkup(title)}</b>`,
    ...fieldLines(fields, code),
    ...traces.map((each) => `Trace: ${trace(each)}`),
  ].join('\n');
}

/** Values go in code spans, where Markdown makes no link, image, mention or formatting out of text. */
export function markdown({ title, fields, traces }: Alert, maxLength: number): string {
  const code = (text: string): string =>
    `\`${withoutMentions(printable(text, MAX_MARKDOWN_VALUE)).replaceAll('`', "'") || ' '}\``;
  const links = traces.map(({ id, url }) => `Trace: ${url ? `<${new URL(url).href}>` : code(id)}`);
  // Whole lines are left out, since a cut would leave a code span open.
  return [...fieldLines(fields, code), ...links].reduce(
    (text, line) => (text.length + line.length < maxLength ? `${text}\n${line}` : text),
    `**${title}**`,
  );
}

/** A label that is more than plain words, such as a route's name, is set as code too. */
function fieldLines(fields: Alert['fields'], code: (text: string) => string): string[] {
  return fields.map(({ label, value }) => `${/^[a-z\d ]+$/i.test(label) ? label : code(label)}: ${code(value)}`);
}
