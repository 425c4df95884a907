import { walkAttributes } from './json-attributes.ts';
import { digitsEnd, type JsonCursor, OPEN_ARRAY, OPEN_OBJECT, QUOTE } from './json-cursor.ts';
import { KeyIndex } from './key-index.ts';
import { TextSet } from './strings.ts';
import type { Wanted } from './wanted.ts';

/** No value can begin at the start of a request. */
export const ABSENT = 0;
const UNUSUAL = -1;
const ZERO = 0x30;
const MAX_DIGITS = 20;

const FIELDS = new TextSet([
  ...['traceId', 'spanId', 'parentSpanId', 'flags', 'name', 'startTimeUnixNano', 'endTimeUnixNano'],
  ...['attributes', 'events', 'status'],
  ...['trace_id', 'span_id', 'parent_span_id', 'start_time_unix_nano', 'end_time_unix_nano'],
]);
const IS_LOWER_HEX = Uint8Array.from({ length: 256 }, (_, byte) => Number(/[0-9a-f]/.test(String.fromCharCode(byte))));

/** Where the fields of one span are in an OTLP/JSON request. For an id or a number, that is its first digit. */
export class Layout {
  traceId = ABSENT;
  spanId = ABSENT;
  parentId = ABSENT;
  flags = ABSENT;
  name = ABSENT;
  startTime = ABSENT;
  endTime = ABSENT;
  attributes = ABSENT;
  events = ABSENT;
  status = ABSENT;
  hasWantedName = false;
  /** Kept only for a span with a wanted key, whose attributes are sure to be read. */
  index: KeyIndex | undefined;
}

/**
 * Checks the span that the cursor is at, and steps over it. It knows spans as exporters write them. For an unusual one,
 * which only the full parser can judge, it returns `undefined` and leaves the cursor anywhere.
 */
export function scanSpan(cursor: JsonCursor, wanted: Wanted): Layout | undefined {
  const layout = new Layout();
  for (let more = cursor.enter(OPEN_OBJECT); more; more = cursor.more(OPEN_OBJECT)) {
    if (!scanMember(cursor, layout, wanted)) return undefined;
  }
  return layout;
}

/** Returns whether the member was a usual one. */
function scanMember(cursor: JsonCursor, layout: Layout, wanted: Wanted): boolean {
  const first = cursor.key();
  if (cursor.escaped) return false;
  switch (FIELDS.find(cursor.words, cursor.textStart, cursor.textEnd)) {
    case undefined:
      cursor.skip();
      return true;
    case 'traceId':
      layout.traceId = scanId(cursor, 32);
      return layout.traceId !== UNUSUAL;
    case 'spanId':
      layout.spanId = scanId(cursor, 16);
      return layout.spanId !== UNUSUAL;
    case 'parentSpanId':
      layout.parentId = scanId(cursor, 16);
      return layout.parentId !== UNUSUAL;
    case 'flags':
      layout.flags = scanInteger(cursor);
      return layout.flags !== UNUSUAL;
    case 'startTimeUnixNano':
      layout.startTime = scanInteger(cursor);
      return layout.startTime !== UNUSUAL;
    case 'endTimeUnixNano':
      layout.endTime = scanInteger(cursor);
      return layout.endTime !== UNUSUAL;
    case 'name':
      layout.name = cursor.pos;
      return first === QUOTE && scanName(cursor, layout, wanted);
    case 'attributes':
      return first === OPEN_ARRAY && scanAttributes(cursor, layout, wanted);
    case 'events':
      return first === OPEN_ARRAY && scanEvents(cursor, layout);
    case 'status':
      layout.status = cursor.pos;
      cursor.skip();
      return first === OPEN_OBJECT;
    default:
      return false;
  }
}

/** An empty or all-zero id means that there is none. */
function scanId(cursor: JsonCursor, digits: number): number {
  const { data } = cursor;
  const start = cursor.pos + 1;
  if (data[cursor.pos] !== QUOTE) return UNUSUAL;
  let end = start;
  while (data[end] === ZERO) end++;
  const zerosEnd = end;
  while (IS_LOWER_HEX[data[end] ?? 0] === 1) end++;
  if (data[end] !== QUOTE || (end !== start && end !== start + digits)) return UNUSUAL;
  cursor.pos = end + 1;
  return end === zerosEnd ? ABSENT : start;
}

/** A 64-bit integer may be written as a string or as a number. */
function scanInteger(cursor: JsonCursor): number {
  const { data, pos } = cursor;
  if (data[pos] !== QUOTE) return cursor.wholeNumber() && cursor.pos - pos <= MAX_DIGITS ? pos : UNUSUAL;
  const end = digitsEnd(data, pos + 1);
  cursor.pos = end + 1;
  return data[end] === QUOTE && end - pos - 1 <= MAX_DIGITS ? pos + 1 : UNUSUAL;
}

function scanName(cursor: JsonCursor, layout: Layout, { names, interest }: Wanted): true {
  cursor.string();
  layout.hasWantedName = cursor.escaped
    ? interest.names.has(cursor.text())
    : names.has(cursor.words, cursor.textStart, cursor.textEnd);
  return true;
}

function scanAttributes(cursor: JsonCursor, layout: Layout, { keys }: Wanted): boolean {
  layout.attributes = cursor.pos;
  const index = new KeyIndex(cursor);
  const found = walkAttributes(cursor, keys, index);
  layout.index = found === 'wanted' ? index : undefined;
  if (!layout.index) index.discard();
  return found !== 'unusual';
}

function scanEvents(cursor: JsonCursor, layout: Layout): boolean {
  const start = cursor.pos;
  layout.events = ABSENT;
  for (let more = cursor.enter(OPEN_ARRAY); more; more = cursor.more(OPEN_ARRAY)) {
    if (cursor.peek() !== OPEN_OBJECT) return false;
    cursor.skip();
    layout.events = start;
  }
  return true;
}
