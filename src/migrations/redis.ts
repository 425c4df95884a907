import { hash } from 'node:crypto';
import { isRecord, parseJson } from '../common/text.ts';
import type { OldRecords } from './old-records.ts';
import { INHERITS } from './tables.ts';

/** Format 2 kept these in one slot of a cluster. */
const WATCHED = ['roster', 'switches', 'groups', 'outbox'];

export function hasForerunner(table: string): boolean {
  return table in INHERITS;
}

/**
 * The record for a key that today's format does not have yet, made from those of formats 1 and 2. They are left to expire,
 * which they do before their successor. `watched` lists what this process watches, which tells whose old records are its
 * own. `fetch` takes a Redis key without its prefix.
 */
export async function inheritFromRedis(
  { table, key }: { table: string; key: string },
  watched: ReadonlySet<{ table: string; key: string }>,
  fetch: (name: string) => Promise<unknown>,
): Promise<object | undefined> {
  const keysIn = (name: string): string[] => [...watched].filter((one) => one.table === name).map((one) => one.key);
  const fetched = new Map<string, unknown>();
  const missing = new Set<string>();
  const get: OldRecords['get'] = (...where) => {
    const name = nameOf(...where);
    if (!fetched.has(name)) missing.add(name);
    const record = fetched.get(name);
    return isRecord(record) ? record : undefined;
  };
  const old = { audience: keysIn('routes')[0] ?? '', channels: keysIn('told'), get };
  // One record may name others. So the conversion runs again, until it asks for none that is yet to be fetched.
  for (;;) {
    missing.clear();
    const record = INHERITS[table]?.(old, key);
    if (missing.size === 0) return record;
    await Promise.all([...missing].map(async (name) => fetched.set(name, parseJson(await fetch(name)))));
  }
}

function nameOf(format: 1 | 2, table: string, key: string): string {
  const digest = hash('sha256', key, 'base64url').slice(0, 22);
  return `v${format}:${table}:${format === 1 ? digest : WATCHED.includes(table) ? `{watched}${digest}` : `{${digest}}`}`;
}
