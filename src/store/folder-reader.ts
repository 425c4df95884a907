import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../common/text.ts';
import type { StoredTables } from '../model/state.ts';
import { holderOf } from './folder-lock.ts';
import { lockIn, recordsIn, slotsWithRecords } from './folder-slots.ts';
import { readRecords } from './record-lines.ts';

/** What one process or worker has stored. */
export interface SlotContent {
  readonly path: string;
  /** Its script, or the command. */
  readonly program?: string;
  readonly running: boolean;
  /** Known only while it runs, and on this side of a container's wall. */
  readonly pid?: number;
  /** In the present format, whichever the file has. */
  readonly tables: StoredTables;
  /** Why the records could not be read, if they could not. */
  readonly problem?: string;
}

/** The state folders in `home`, which is where the default ones are. */
export function foldersIn(home: string | undefined): string[] {
  if (home === undefined || !existsSync(home)) return [];
  const entries = readdirSync(home, { withFileTypes: true }).filter((entry) => entry.isDirectory());
  return entries.map(({ name }) => join(home, name)).sort();
}

/** Reads a state folder, which may be in use. It takes no lock and changes nothing. */
export function readFolder(folder: string): SlotContent[] {
  return (existsSync(folder) ? slotsWithRecords(folder) : []).map((path) => {
    const { status, pid } = holderOf(lockIn(path));
    const slot = { path, running: status !== 'none', pid };
    try {
      const reading = readRecords(recordsIn(path));
      let step = reading.next();
      while (!step.done) step = reading.next();
      return { ...slot, program: step.value.program, tables: step.value.tables };
    } catch (error) {
      return { ...slot, tables: new Map(), problem: messageOf(error) };
    }
  });
}
