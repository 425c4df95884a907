import { inheritHistory, inheritIndex, inheritRoute } from './incidents.ts';
import { inheritSession } from './lanes.ts';
import type { OldRecords } from './old-records.ts';
import { inheritCounted, inheritThrottle } from './throttles.ts';
import { inheritLog } from './told.ts';

/**
 * For each of today's tables, what makes the record for a key from what earlier releases stored, if anything. Fields that
 * it leaves out get their defaults. It may run more than once, so it must change nothing.
 */
export const INHERITS: Readonly<Partial<Record<string, (old: OldRecords, key: string) => object | undefined>>> = {
  lane: inheritSession,
  allowance: inheritThrottle,
  counted: inheritCounted,
  health: inheritRoute,
  routes: inheritIndex,
  history: inheritHistory,
  told: inheritLog,
};
