import { messageOf } from '../common/text.ts';
import type { Log } from '../model/log.ts';
import type { TableSpec } from '../model/state.ts';

/** Fields that a later release adds get their defaults, and those that this release does not know are kept. */
export function withDefaults<T extends object>(spec: TableSpec<T>, stored: object): T {
  return { ...spec.create(), ...stored };
}

export function warnUnreadable(log: Log, table: string, why: unknown): void {
  log.warnOnce(`stored ${table}`, `A stored ${table} record is unusable, and starts afresh: ${messageOf(why)}`);
}
