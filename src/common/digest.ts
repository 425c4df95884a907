import { hash } from 'node:crypto';

/** A short substitute for outside text of any length, safe to use as a property name. */
export function digest(...parts: (string | number | undefined)[]): string {
  return hash('sha256', JSON.stringify(parts), 'base64url').slice(0, 12);
}
