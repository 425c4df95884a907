import type { SpanView } from '../model/span.ts';

/** The attribute as text, if it is a number or a string with something in it. */
export function text(span: SpanView, key: string): string | undefined {
  const value = span.get(key);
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
  const found = pattern.exec(text(span, key) ?? '')?.[1];
  // Copied, because a match keeps the whole text alive, and that text may be a prompt.
  return found ? Buffer.from(found).toString() : undefined;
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
  const number = (typeof value === 'string' && value !== '') || typeof value === 'bigint' ? Number(value) : value;
  return typeof number === 'number' && number >= 0 && number <= Number.MAX_SAFE_INTEGER ? number : undefined;
}
