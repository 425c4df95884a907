import type { SettingSource } from './source.ts';

export const WEB = ['https', 'http'];

/** Commas and spaces, where another URL starts after them. */
const BEFORE_URL = /(?<![\s,;])([\s,;]+)(?=[a-z]+:\/\/)/i;

/** A setting that holds one URL or several, all of them secret. A bad one is left out, and the rest are kept. */
export function readUrls(source: SettingSource, name: string, option: unknown, check: 'url' | 'serverUrl'): string[] {
  const texts = Array.isArray(option)
    ? source.list(name, option)
    : (source.secret(name, option) ?? '').split(/[\r\n]+/).flatMap(splitLine);
  const which = (index: number): string => (texts.length > 1 ? `has an entry, number ${index + 1}, that ` : '');
  return [...new Set(texts.flatMap((text, index) => source[check](name, text, WEB, which(index)) ?? []))];
}

/** Everyone who gets an alert gets this URL, so a login or a query is left out of it. */
export function readJaegerUrl(source: SettingSource, option: unknown): string | undefined {
  const text = source.serverUrl('JAEGER_URL', source.text('JAEGER_URL', option), WEB);
  if (text === undefined) return undefined;
  const { origin, pathname, username, password, search } = new URL(text);
  if (username || password || search)
    source.warnings.push('FALLBACK_ALERT_JAEGER_URL (or its option) holds a login or a query. Links leave that out.');
  return origin + pathname.replace(/\/+$/, '');
}

export function readRedisUrl(source: SettingSource, option: unknown): string | undefined {
  const text = source.secret('REDIS_URL', option);
  if (!/^[\w+-]*sentinel[\w+-]*:/i.test(text ?? '')) return source.serverUrl('REDIS_URL', text, ['redis', 'rediss']);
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
