import { digest } from '../common/digest.ts';
import type { StoredRecord, StoredTables } from '../model/state.ts';
import { type OldRecords, readSwitches } from './old-records.ts';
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

type Heir = [table: string, key: string, expiresAtMs: number];

/**
 * Adds the records of folder format 1 to `tables`, in the present format. It yields now and then, for the app's own work.
 * Gives whether it could convert them all.
 */
export function* upgradeFolder(stored: StoredTables, tables: StoredTables): Generator<undefined, boolean> {
  const keysOf = (table: string): string[] => [...(stored.get(table)?.keys() ?? [])];
  const old: OldRecords = {
    // A folder served one process, so the set of channels that was written last is the one.
    audience: keysOf('roster').at(-1) ?? keysOf('switches').at(-1) ?? keysOf('groups').at(-1) ?? '',
    channels: keysOf('outbox'),
    get: (format, table, key) => (format === 2 ? stored.get(table)?.get(key)?.record : undefined),
  };
  let [count, isWhole] = [0, true];
  let switched: Heir[] = [];
  try {
    switched = switchedRoutes(stored, old);
  } catch {
    // The conversions of other records read this one too.
    stored.delete('switches');
    isWhole = false;
  }
  for (const [table, key, expiresAtMs] of heirsOf(stored, switched)) {
    try {
      const record = INHERITS[table]?.(old, key);
      const records = tables.get(table) ?? new Map<string, StoredRecord>();
      if (record) tables.set(table, records.set(key, { record, expiresAtMs }));
    } catch {
      isWhole = false;
    }
    if (++count % PER_STEP === 0) yield;
  }
  return isWhole;
}

/** A route that sessions had switched from may have had no record of its own. */
function switchedRoutes(stored: StoredTables, old: OldRecords): Heir[] {
  const expiresAtMs = stored.get('switches')?.get(old.audience)?.expiresAtMs ?? 0;
  return readSwitches(old).flatMap(({ service, environment, routes }) =>
    routes.map(({ key }): Heir => ['health', old.audience + digest(service, environment, key), expiresAtMs]),
  );
}

function* heirsOf(stored: StoredTables, first: readonly Heir[]): Generator<Heir> {
  yield* first;
  for (const [name, records] of stored)
    for (const heir of HEIRS[name] ?? []) for (const [key, { expiresAtMs }] of records) yield [heir, key, expiresAtMs];
}
