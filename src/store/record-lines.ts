import { isRecord, parseJson } from '../common/text.ts';

/** Changes only when a release can no longer read the records of the one before. */
const FORMAT = 1;
const PRODUCT = 'otel-fallback-alert';
const NEWLINE = 0x0a;

/** The first line of a state folder's record file. Each later line replaces or removes one record. */
export const HEADER = `${JSON.stringify({ product: PRODUCT, format: FORMAT })}\n`;

export interface SavedRecord {
  readonly record: object;
  readonly expiresAtMs: number;
  /** The length of its line. */
  readonly bytes: number;
}

/** By table and key. Within a table, the record that was written last comes last. */
export type SavedRecords = Map<string, Map<string, SavedRecord>>;

export function recordLine(table: string, key: string, expiresAtMs: number, record: object): string {
  return `${JSON.stringify([table, key, expiresAtMs, record])}\n`;
}

export function removalLine(table: string, key: string): string {
  return `${JSON.stringify([table, key])}\n`;
}

export function* linesOf(saved: SavedRecords): Generator<string> {
  for (const [table, records] of saved)
    for (const [key, { expiresAtMs, record }] of records) yield recordLine(table, key, expiresAtMs, record);
}

/** Gives the live records on the lines that can be read, and whether any cannot. Throws for a later release's format. */
export function readLines(file: Buffer, nowMs: number): { saved: SavedRecords; damaged: boolean } {
  const saved: SavedRecords = new Map();
  const lines = split(file);
  const header = parseJson(lines.next().value);
  if (!isRecord(header) || header.product !== PRODUCT || typeof header.format !== 'number')
    return { saved, damaged: true };
  if (header.format !== FORMAT)
    throw new Error(`its records have format ${header.format}, and this release reads format ${FORMAT}`);

  let damaged = false;
  for (const line of lines) {
    const fields = parseJson(line);
    const [table, key, expiresAtMs, record]: unknown[] = Array.isArray(fields) ? fields : [];
    const isRemoval = expiresAtMs === undefined;
    const isWhole = typeof expiresAtMs === 'number' && isRecord(record);
    if (typeof table !== 'string' || typeof key !== 'string' || !(isRemoval || isWhole)) {
      damaged = true;
      continue;
    }
    const records = saved.get(table) ?? new Map<string, SavedRecord>();
    saved.set(table, records);
    records.delete(key);
    if (isWhole && expiresAtMs >= nowMs) records.set(key, { record, expiresAtMs, bytes: line.length });
  }
  return { saved, damaged };
}

/** Leaves out what an editor may add: blank lines, and a byte order mark. */
function* split(file: Buffer): Generator<string, undefined> {
  for (let start = 0, end = 0; start < file.length; start = end + 1) {
    end = file.indexOf(NEWLINE, start);
    if (end < 0) end = file.length;
    const line = file.toString('utf8', start, end).trim();
    if (line) yield line;
  }
}
