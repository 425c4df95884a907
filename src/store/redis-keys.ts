import { hash } from 'node:crypto';

/** Changes only when a release can no longer read the records of the one before. */
const FORMAT = 'v3';

/**
 * In cluster mode, the keys of one command must have the same text between braces. A record shares that with its `:turn`
 * key, and watched records with each other. The rest spread over the cluster.
 */
export function recordKey(prefix: string, table: { name: string; watched?: boolean }, key: string): string {
  // Keys hold session ids, which may be long or personal.
  const digest = hash('sha256', key, 'base64url').slice(0, 22);
  return `${prefix}:${FORMAT}:${table.name}:${table.watched ? `{watched}${digest}` : `{${digest}}`}`;
}

export function probeKey(prefix: string): string {
  return `${prefix}:${FORMAT}:{probe}`;
}
