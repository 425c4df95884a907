import { digest } from '../common/digest.ts';
import type { StoredRecord, StoredTables } from '../model/state.ts';
import type { Switches } from './released.ts';
import type { Audience, Reading } from './sources.ts';
import { INHERITS } from './tables.ts';

/** The tables of today that get a record under each key of an old table. */
const HEIRS: Readonly<Partial<Record<string, readonly string[]>>> = {
  lane: ['lane'],
  throttle: ['allowance', 'counted'],
  route: ['health'],
  outbox: ['told'],
  roster: ['routes', 'history'],
};
const PER_STEP = 250;

/**
 * Adds the records of folder format 1 to `tables`, in the present format. It yields now and then, for the app's own work.
 * Gives whether it could convert them all.
 */
export function* upgradeFolder(old: StoredTables, tables: StoredTables): Generator<undefined, boolean> {
  // A folder served one process, so the set of channels that was written last is the one.
  const keysOf = (table: string): string[] => [...(old.get(table)?.keys() ?? [])];
  const key = keysOf('roster').at(-1) ?? keysOf('switches').at(-1) ?? keysOf('groups').at(-1) ?? '';
  const audience = { key, channels: keysOf('outbox') };
  let [count, isWhole] = [0, true];
  for (const [table, key, expiresAtMs] of heirsOf(old, audience)) {
    try {
      const reading = INHERITS[table]?.(key, audience);
      const record = reading && finish(reading, old);
      const records = tables.get(table) ?? new Map<string, StoredRecord>();
      if (record) tables.set(table, records.set(key, { record, expiresAtMs }));
    } catch {
      isWhole = false;
    }
    if (++count % PER_STEP === 0) yield;
  }
  return isWhole;
}

function* heirsOf(old: StoredTables, audience: Audience): Generator<[table: string, key: string, expiresAtMs: number]> {
  const switches = old.get('switches')?.get(audience.key);
  for (const { service, environment, routes } of (switches?.record as Switches | undefined)?.services ?? [])
    for (const { key } of routes)
      yield ['health', audience.key + digest(service, environment, key), switches?.expiresAtMs ?? 0];
  for (const [name, records] of old)
    for (const heir of HEIRS[name] ?? []) for (const [key, { expiresAtMs }] of records) yield [heir, key, expiresAtMs];
}

function finish<T>(reading: Reading<T>, old: StoredTables): T {
  let step = reading.next();
  while (!step.done)
    step = reading.next(
      step.value.map(({ format, table, key }) => (format === 2 ? old.get(table)?.get(key)?.record : undefined)),
    );
  return step.value;
}
