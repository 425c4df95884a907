import { hash } from 'node:crypto';

/** Changes only when a release can no longer read the records of the one before. */
const FORMAT = 'v3';

/**
 * In cluster mode, the keys of one command must have the same text between braces. A record shares that with its `:turn`
 * key, and watched records with each other. The rest spread over the cluster.
 */
export function recordKey(prefix: string, table: { name: string; watched?: boolean }, key: string): string {
  return `${prefix}:${FORMAT}:${table.name}:${table.watched ? `{watched}${digest(key)}` : `{${digest(key)}}`}`;
}

export function probeKey(prefix: string): string {
  return `${prefix}:${FORMAT}:{probe}`;
}

/** Keys hold session ids, which may be long or personal. */
export function digest(key: string): string {
  return hash('sha256', key, 'base64url').slice(0, 22);
}
