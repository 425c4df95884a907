import { isRecord, parseJson } from '../common/text.ts';
import type { TableSpec } from '../model/state.ts';
import { format1Key } from './redis-keys.ts';
import type { RedisLink } from './redis-link.ts';

/** Puts a field first in the JSON object, whatever else has changed in it since it was read, and keeps its expiry. */
const MARK_SCRIPT = `
local held = redis.call('GET', KEYS[1])
if not held or string.sub(held, 1, 2) ~= '{"' then return 0 end
return redis.call('SET', KEYS[1], '{' .. ARGV[1] .. ':true,' .. string.sub(held, 2), 'KEEPTTL')`;

/**
 * The format 1 record that stands behind a key. Once opened it is marked, and not deleted: in a rolling upgrade older
 * replicas still need it, and would put it back from their own copies. They keep a field that they do not know, so the
 * mark lasts just as long as the record.
 */
export class Format1Record {
  readonly #link: RedisLink;
  readonly #key: string;
  readonly #mark: string;

  static behind<T extends object>(
    key: string,
    { name, format1 }: TableSpec<T>,
    { link, prefix }: { readonly link: RedisLink; readonly prefix: string },
  ): Format1Record | undefined {
    return format1 && new Format1Record(link, format1Key(prefix, format1.table, format1.keyOf?.(key) ?? key), name);
  }

  private constructor(link: RedisLink, key: string, openingTable: string) {
    this.#link = link;
    this.#key = key;
    this.#mark = `opened as v2:${openingTable}`;
  }

  /** `undefined` if there is none, or it was opened before. */
  async read(): Promise<object | undefined> {
    const record = parseJson(await this.#link.send(['GET', this.#key]));
    return isRecord(record) && !record[this.#mark] ? record : undefined;
  }

  /** Call once its successor is stored. A crash in between may repeat a message, where the other order would lose it. */
  async markOpened(): Promise<void> {
    await this.#link.send(['EVAL', MARK_SCRIPT, '1', this.#key, JSON.stringify(this.#mark)]);
  }
}
