import { parseJson } from '../common/text.ts';
import type { SpanView } from '../model/span.ts';

const NO_NAMES = new Set(['none', 'None', 'null', 'undefined', 'unknown', 'Unknown', 'unknown_model', 'N/A']);

/** The attribute as text, if it is a number or a string with something in it. */
export function text(span: SpanView, key: string): string | undefined {
  const value = span.get(key);
  if (value === undefined) return undefined;
  if (typeof value === 'string') return value === '' ? undefined : value;
  return typeof value === 'number' || typeof value === 'bigint' ? String(value) : undefined;
}

export function firstText(span: SpanView, keys: readonly string[]): string | undefined {
  for (const key of keys) {
    const value = text(span, key);
    if (value !== undefined) return value;
  }
  return undefined;
}

/**
 * The first group of `pattern` in an attribute. It is for JSON or Python text that may be long or clipped, where a
 * parser would be slow or fail.
 */
export function findIn(span: SpanView, key: string, pattern: RegExp): string | undefined {
  return firstGroup(pattern, text(span, key));
}

export function firstGroup(pattern: RegExp, within: string | undefined): string | undefined {
  const found = within && pattern.exec(within)?.[1];
  return found ? copyOf(found) : undefined;
}

/** A slice keeps the whole text alive, and that text may be a prompt. Joining makes V8 copy it. */
function copyOf(slice: string): string {
  return ` ${slice}`.slice(1);
}

/** Where the value of the first `key` after `from` begins, or -1. Quotes inside a string are escaped, so never match. */
function valueAt(json: string, key: string, from: number): number {
  const at = json.indexOf(`"${key}":`, from);
  if (at < 0) return -1;
  const end = at + key.length + 3;
  return json[end] === ' ' ? end + 1 : end;
}

/** A string in JSON text, at any depth, found without parsing the rest. */
export function textInJson(json: string | undefined, key: string, from = 0): string | undefined {
  const at = json === undefined ? -1 : valueAt(json, key, from);
  if (json?.[at] !== '"') return undefined;
  const value = json.slice(at + 1, Math.max(json.indexOf('"', at + 1), 0));
  if (!value.includes('\\')) return copyOf(value) || undefined;
  const unescaped = parseJson(`"${value}"`);
  return typeof unescaped === 'string' ? unescaped : undefined;
}

export function numberInJson(json: string | undefined, key: string, from = 0): number | undefined {
  const at = json === undefined ? -1 : valueAt(json, key, from);
  return at < 0 ? undefined : amount(Number.parseFloat(json?.slice(at, at + 24) ?? ''));
}

/** An attribute that some versions of a library write as a JSON string, and others bare. */
export function unquoted(span: SpanView, key: string): string | undefined {
  const value = text(span, key);
  const parsed = value?.[0] === '"' || value === 'null' ? parseJson(value) : value;
  return typeof parsed === 'string' && parsed !== '' ? parsed : undefined;
}

/** A model's name, unless it is what a library writes for want of one. */
export function modelIn(span: SpanView, key: string): string | undefined {
  const name = text(span, key);
  return name !== undefined && NO_NAMES.has(name) ? undefined : name;
}

/** Each prefix joined to each name. */
export function keysUnder(prefixes: readonly string[], names: readonly string[]): string[] {
  const keys = prefixes.flatMap((prefix) => names.map((name) => [prefix + name, true]));
  // A string that has been a property name is faster to look up than one that was only joined.
  return Object.keys(Object.fromEntries(keys));
}

/** The first of these attributes that is a number from zero up, written as one or as text. */
export function firstAmount(span: SpanView, keys: readonly string[]): number | undefined {
  for (const key of keys) {
    const found = amount(span.get(key));
    if (found !== undefined) return found;
  }
  return undefined;
}

export function amount(value: unknown): number | undefined {
  if (value === undefined) return undefined;
  const number = (typeof value === 'string' && value !== '') || typeof value === 'bigint' ? Number(value) : value;
  return typeof number === 'number' && number >= 0 && number <= Number.MAX_SAFE_INTEGER ? number : undefined;
}
