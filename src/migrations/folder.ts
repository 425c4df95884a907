import type { StoredTables } from '../model/state.ts';

/** Adds the records of folder format 1 to `tables`, in the present format. */
export function* upgradeFolder(old: StoredTables, tables: StoredTables): Generator<undefined, void> {
  for (const [name, records] of old) {
    tables.set(name, records);
    if (records.size > 1000) yield;
  }
}
