// A slot's file is a header, and then a line for each change. A line is `[format, table, key, expiresAtMs, record]`, or
// only the first three for a removal. Each names its format, so damage to one line, even the header, costs no other.
import { closeSync, openSync, readSync } from 'node:fs';
import { StringDecoder } from 'node:string_decoder';
import { isRecord, parseJson } from '../common/text.ts';
import { upgradeFolder } from '../migrations/folder.ts';
import type { StoredRecord, StoredTables } from '../model/state.ts';
import type { Job } from './jobs.ts';

const FORMAT = 2;
const PRODUCT = 'otel-fallback-alert';
/** How much is read or written in one turn of the event loop: a millisecond or two of work. */
export const SLICE_BYTES = 64 * 1024;

export interface FileContent {
  readonly tables: StoredTables;
  program?: string;
  /** About the room that the live records take. */
  liveBytes: number;
  /** Some line cannot be read. */
  damaged: boolean;
  /** It is in this release's format, and ends where a line does. */
  appendable: boolean;
}

export function headerLine(program: string): string {
  return `${JSON.stringify({ product: PRODUCT, format: FORMAT, program })}\n`;
}

export function recordLine(table: string, key: string, stored: StoredRecord | undefined): string {
  return `${JSON.stringify(stored ? [FORMAT, table, key, stored.expiresAtMs, stored.record] : [FORMAT, table, key])}\n`;
}

/** Gives the live records on the lines that can be read. Throws for a later release's format. */
export function* readRecords(path: string): Job<FileContent> {
  const content: FileContent = { tables: new Map(), liveBytes: 0, damaged: false, appendable: false };
  const older: StoredTables = new Map();
  let [count, bytes] = [0, 0];

  const endsWhole = yield* eachLine(path, (line) => {
    const recordText = count++ === 0 ? readHeader(line, content) : line;
    if (recordText === undefined) return;
    const fields = parseJson(recordText);
    const isRead =
      Array.isArray(fields) && (fields[0] === FORMAT ? take(content.tables, fields.slice(1)) : take(older, fields));
    content.damaged ||= !isRead;
    bytes += line.length;
  });
  if (!(yield* upgradeFolder(older, content.tables))) content.damaged = true;

  const live = [...content.tables.values()].reduce((sum, { size }) => sum + size, 0);
  content.liveBytes = count > 0 ? (bytes * live) / count : 0;
  content.damaged ||= count === 0;
  content.appendable &&= endsWhole && !content.damaged;
  return content;
}

/** Gives the text of a record that damage has joined to the header, or put in its place. */
function readHeader(line: string, content: FileContent): string | undefined {
  const header = parseJson(line);
  const { product, format, program } = isRecord(header) ? header : {};
  if (product !== PRODUCT || typeof format !== 'number' || format < 1) {
    content.damaged = true;
    return /\[(\d+,)?".*/s.exec(line)?.[0];
  }
  if (format > FORMAT) throw new Error(`its records have format ${format}, and this release reads up to ${FORMAT}`);
  content.appendable = format === FORMAT;
  if (typeof program === 'string') content.program = program;
  return undefined;
}

function take(tables: StoredTables, [table, key, expiresAtMs, record]: readonly unknown[]): boolean {
  const isWhole = typeof expiresAtMs === 'number' && isRecord(record);
  if (typeof table !== 'string' || typeof key !== 'string' || !(isWhole || expiresAtMs === undefined)) return false;
  const records = tables.get(table) ?? new Map<string, StoredRecord>();
  tables.set(table, records);
  records.delete(key);
  if (isWhole && expiresAtMs >= Date.now()) records.set(key, { record, expiresAtMs });
  return true;
}

/** Leaves out what an editor may add: blank lines, and a byte order mark. Gives whether the last line has its end. */
function* eachLine(path: string, visit: (line: string) => void): Job<boolean> {
  const fd = openSync(path, 'r');
  try {
    const [buffer, decoder] = [Buffer.allocUnsafe(SLICE_BYTES), new StringDecoder()];
    let rest = '';
    for (let bytes = readSync(fd, buffer); bytes > 0; bytes = readSync(fd, buffer)) {
      const lines = decoder.write(buffer.subarray(0, bytes)).split('\n');
      lines[0] = rest + lines[0];
      rest = lines.pop() ?? '';
      for (const line of lines) if (line.trim()) visit(line.trim());
      if (bytes === SLICE_BYTES) yield;
    }
    if (rest.trim()) visit(rest.trim());
    return rest + decoder.end() === '';
  } finally {
    closeSync(fd);
  }
}
