import { attributeValue } from './json.ts';
import { type JsonCursor, OPEN_ARRAY, OPEN_OBJECT, QUOTE } from './json-cursor.ts';
import { type KeyIndex, valueTexts } from './key-index.ts';
import { Spelling, type TextSet } from './strings.ts';

// How every exporter writes an attribute.
const BEFORE_KEY = new Spelling('{"key":"');
const AFTER_KEY = new Spelling('","value":');
const BEFORE_STRING = new Spelling('{"stringValue":"');
const BEFORE_INT = new Spelling('{"intValue":');
const BEFORE_ITEMS = new Spelling('{"arrayValue":{"values":[');
const AFTER_ITEMS = new Spelling(']}}');

const KEY = new Spelling('key');
const VALUE = new Spelling('value');
const CLOSE_OBJECT = 0x7d;

/** What a walk found. `unusual` is for a shape or spelling that only the full parser knows what to make of. */
export type Found = 'wanted' | 'nothing' | 'unusual';

/**
 * Checks the array of attributes that the cursor is at, and steps over it, unless it is unusual. Says whether one of
 * its keys is among `wanted`, and notes them all in `index`.
 */
export function walkAttributes(cursor: JsonCursor, wanted: TextSet | undefined, index: KeyIndex): Found {
  let found: Found = 'nothing';
  for (let more = cursor.enter(OPEN_ARRAY); more; more = cursor.more(OPEN_ARRAY)) {
    if (cursor.peek() !== OPEN_OBJECT) return 'unusual';
    const valueAt = usualPair(cursor) || anyPair(cursor);
    if (valueAt === 0) return 'unusual';
    if (found === 'nothing' && wanted?.has(cursor.words, cursor.textStart, cursor.textEnd)) found = 'wanted';
    index.add(cursor.textStart, cursor.textEnd, valueAt);
  }
  return found;
}

// Both of these step over one attribute, leave its key as the cursor's latest string, and return where its value is.
// They return 0 for an attribute that they cannot read.

function usualPair(cursor: JsonCursor): number {
  const start = cursor.pos;
  if (!BEFORE_KEY.isAt(cursor, start)) return 0;
  const keyEnd = cursor.plainEnd(start + BEFORE_KEY.length);
  if (!AFTER_KEY.isAt(cursor, keyEnd)) return 0;
  const valueAt = keyEnd + AFTER_KEY.length;
  cursor.pos = valueAt;
  if (!usualValue(cursor)) {
    cursor.pos = valueAt;
    cursor.skip();
  }
  const closed = cursor.data[cursor.pos] === CLOSE_OBJECT;
  cursor.pos = closed ? cursor.pos + 1 : start;
  cursor.textStart = start + BEFORE_KEY.length;
  cursor.textEnd = keyEnd;
  return closed ? valueAt : 0;
}

function anyPair(cursor: JsonCursor): number {
  let keyStart = 0;
  let keyEnd = 0;
  let valueAt = 0;
  for (let more = cursor.enter(OPEN_OBJECT); more; more = cursor.more(OPEN_OBJECT)) {
    const first = cursor.key();
    if (cursor.escaped) return 0;
    const isKey = KEY.is(cursor.words, cursor.textStart, cursor.textEnd);
    if (VALUE.is(cursor.words, cursor.textStart, cursor.textEnd)) valueAt = cursor.pos;
    cursor.skip();
    if (!isKey) continue;
    if (first !== QUOTE || cursor.escaped) return 0;
    keyStart = cursor.textStart;
    keyEnd = cursor.textEnd;
  }
  cursor.textStart = keyStart;
  cursor.textEnd = keyEnd;
  return keyStart && valueAt;
}

/** Steps over a value that is one string or integer, and says which. After any other the cursor may be anywhere. */
function usualValue(cursor: JsonCursor): 'string' | 'integer' | undefined {
  const isString = BEFORE_STRING.isAt(cursor, cursor.pos);
  if (isString) cursor.pos += BEFORE_STRING.length - 1;
  else if (BEFORE_INT.isAt(cursor, cursor.pos)) cursor.pos += BEFORE_INT.length;
  else return undefined;
  if (cursor.data[cursor.pos] === QUOTE) cursor.string();
  else if (!cursor.wholeNumber()) return undefined;
  if (cursor.data[cursor.pos++] !== CLOSE_OBJECT) return undefined;
  return isString ? 'string' : 'integer';
}

/** The value that a walk found at `valueAt`. */
export function readValue(cursor: JsonCursor, valueAt: number): unknown {
  return readScalar(cursor, valueAt) ?? readSingleItem(cursor, valueAt) ?? attributeValue(cursor.parse(valueAt));
}

function readScalar(cursor: JsonCursor, valueAt: number): string | number | undefined {
  cursor.pos = valueAt;
  const type = usualValue(cursor);
  if (type !== 'integer') return type && readString(cursor);
  const digitsAt = valueAt + BEFORE_INT.length;
  return Number(
    cursor.data[digitsAt] === QUOTE ? readString(cursor) : valueTexts.read(cursor, digitsAt, cursor.pos - 1),
  );
}

/** An array of one, as the finish reasons of nearly every call are. */
function readSingleItem(cursor: JsonCursor, valueAt: number): unknown[] | undefined {
  const item = BEFORE_ITEMS.isAt(cursor, valueAt) ? readScalar(cursor, valueAt + BEFORE_ITEMS.length) : undefined;
  return item !== undefined && AFTER_ITEMS.isAt(cursor, cursor.pos) ? [item] : undefined;
}

/** The cursor's latest string. */
export function readString(cursor: JsonCursor): string {
  return cursor.escaped ? cursor.text() : valueTexts.read(cursor, cursor.textStart, cursor.textEnd);
}
