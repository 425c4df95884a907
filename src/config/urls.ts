import type { SettingSource } from './source.ts';

const WEB = ['https://', 'http://'];
const REDIS = ['redis://', 'rediss://'];

/** Commas and spaces, where another URL starts after them. */
const BEFORE_URL = /(?<![\s,;])([\s,;]+)(?=[a-z]+:\/\/)/i;

/** Gives `text` if it will do as the URL of the setting `name`. A bad one may hold a secret, so it is never quoted. */
export function checkUrl(source: SettingSource, name: string, text: string, which = ''): string | undefined {
  const schemes = name === 'REDIS_URL' ? REDIS : WEB;
  if (!URL.canParse(text) || !schemes.includes(`${new URL(text).protocol}//`))
    return source.reject(name, `${which}is not a URL that starts with ${schemes.join(' or ')}.`);
  // A server's name is logged or shown, so no part of a password may pass for its host or path. A webhook's path may hold an @.
  if (name === 'WEBHOOK_URL' || !/\/\/[^/?#]*[/?#].*@/.test(text)) return text;
  return source.reject(name, `${which}has an @ after its host. In a password, write / as %2F, ? as %3F and # as %23.`);
}

/** A setting that holds one URL or several, all of them secret. A bad one is left out, and the rest are kept. */
export function readUrls(source: SettingSource, name: string, option: unknown): string[] {
  const texts = Array.isArray(option)
    ? source.list(name, option)
    : (source.secret(name, option) ?? '').split(/[\r\n]+/).flatMap(splitLine);
  const which = (index: number): string => (texts.length > 1 ? `has an entry, number ${index + 1}, that ` : '');
  return [...new Set(texts.flatMap((text, index) => checkUrl(source, name, text, which(index)) ?? []))];
}

/** Everyone who gets an alert gets this URL, so a login or a query is left out of it. */
export function readJaegerUrl(source: SettingSource, option: unknown): string | undefined {
  const text = source.text('JAEGER_URL', option);
  if (text === undefined || !checkUrl(source, 'JAEGER_URL', text)) return undefined;
  const { origin, pathname, username, password, search } = new URL(text);
  if (username || password || search)
    source.warnings.push('FALLBACK_ALERT_JAEGER_URL (or its option) holds a login or a query. Links leave that out.');
  return origin + pathname.replace(/\/+$/, '');
}

export function readRedisUrl(source: SettingSource, option: unknown): string | undefined {
  const text = source.secret('REDIS_URL', option);
  if (text === undefined) return undefined;
  if (!/^[\w+-]*sentinel[\w+-]*:/i.test(text)) return checkUrl(source, 'REDIS_URL', text);
  return source.reject('REDIS_URL', 'names a Sentinel, which is not supported. Give the address of the primary.');
}

/** A URL may hold commas of its own, even a list of other URLs, as in `https://relay/?to=https://a,https://b`. */
function splitLine(line: string, _: number, lines: readonly string[]): string[] {
  if (line.trimStart().startsWith('#')) return [];
  const [first = '', ...rest] = line.trim().split(BEFORE_URL);
  const urls = [first];
  for (let index = 0; index < rest.length; index += 2) {
    const [separator = '', next = ''] = rest.slice(index, index + 2);
    const continues = !/\s/.test(separator) && /\?.*:\/\//.test(urls.at(-1) ?? '');
    urls.push(continues ? `${urls.pop()}${separator}${next}` : next);
  }
  const isList = urls.length > 1 || lines.length > 1;
  return urls.map((url) => (isList ? url.replace(/\s*,$/, '') : url)).filter(Boolean);
}
