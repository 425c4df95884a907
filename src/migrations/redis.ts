import { isRecord, parseJson } from '../common/text.ts';
import type { Source } from './sources.ts';
import { INHERITS } from './tables.ts';

/** Format 2 kept these in one slot of a cluster. */
const WATCHED = ['roster', 'switches', 'groups', 'outbox'];

export interface OldRedis {
  readonly prefix: string;
  /** How a record's key is shortened, which every format has done in the same way. */
  digest(key: string): string;
  /** Gives `null` for a key that does not exist, and `undefined` when the server is out of reach. */
  get(key: string): Promise<unknown>;
  /** The keys that this process watches in one of today's tables. They tell whose old records are its own. */
  watched(table: string): readonly string[];
}

export function hasForerunner(table: string): boolean {
  return table in INHERITS;
}

/**
 * The record for a key that today's format does not have yet, made from those of formats 1 and 2. They are left to expire,
 * which they do before their successor. Gives `undefined` if the server went out of reach.
 */
export async function inheritFromRedis(
  table: string,
  key: string,
  redis: OldRedis,
): Promise<{ readonly record: object | undefined } | undefined> {
  const reading = INHERITS[table]?.(key, { key: redis.watched('routes')[0] ?? '', channels: redis.watched('told') });
  let step = reading?.next();
  while (reading && step && !step.done) {
    const texts = await Promise.all(step.value.map((source) => redis.get(keyOf(source, redis))));
    if (texts.includes(undefined)) return undefined;
    step = reading.next(texts.map(parseJson).map((record) => (isRecord(record) ? record : undefined)));
  }
  return { record: step?.value };
}

function keyOf({ format, table, key }: Source, { prefix, digest }: OldRedis): string {
  const name = format === 1 ? digest(key) : WATCHED.includes(table) ? `{watched}${digest(key)}` : `{${digest(key)}}`;
  return `${prefix}:v${format}:${table}:${name}`;
}
