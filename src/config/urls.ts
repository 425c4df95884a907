import type { SettingSource } from './source.ts';

export const WEB = ['https', 'http'];

/** Commas and spaces, where another URL starts after them. */
const BEFORE_URL = /(?<![\s,;])([\s,;]+)(?=[a-z]+:\/\/)/i;

/** A setting that holds one URL or several, all of them secret. A bad one is left out, and the rest are kept. */
export function readUrls(source: SettingSource, name: string, option: unknown): string[] {
  const texts = Array.isArray(option)
    ? source.list(name, option)
    : (source.secret(name, option) ?? '').split(/[\r\n]+/).flatMap(splitLine);
  const which = (index: number): string => (texts.length > 1 ? `has an entry, number ${index + 1}, that ` : '');
  return [...new Set(texts.flatMap((text, index) => source.url(name, text, WEB, which(index)) ?? []))];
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
