import { attributeValue } from './json.ts';
import { type JsonCursor, OPEN_ARRAY, OPEN_OBJECT, QUOTE } from './json-cursor.ts';
import { type KeyIndex, valueTexts } from './key-index.ts';
import { equals, type TextSet } from './strings.ts';

/** A fixed piece of JSON of four bytes or more, which is compared four bytes at a time. */
class Piece {
  readonly length: number;
  readonly #words: Int32Array;
  readonly #lastWord: number;

  constructor(text: string) {
    const bytes = Buffer.from(text);
    this.length = bytes.length;
    this.#words = Int32Array.from({ length: (bytes.length - 1) >> 2 }, (_, word) => bytes.readInt32LE(4 * word));
    this.#lastWord = bytes.readInt32LE(bytes.length - 4);
  }

  isAt({ data, view }: JsonCursor, pos: number): boolean {
    if (pos + this.length > data.length || view.getInt32(pos + this.length - 4, true) !== this.#lastWord) return false;
    const words = this.#words;
    for (let word = 0; word < words.length; word++)
      if (view.getInt32(pos + 4 * word, true) !== words[word]) return false;
    return true;
  }
}

// How every exporter writes an attribute.
const BEFORE_KEY = new Piece('{"key":"');
const AFTER_KEY = new Piece('","value":');
const BEFORE_STRING = new Piece('{"stringValue":"');
const BEFORE_INT = new Piece('{"intValue":');

const KEY = Buffer.from('key');
const VALUE = Buffer.from('value');
const CLOSE_OBJECT = 0x7d;

/** What a walk found. `unusual` is for a shape or spelling that only the full parser knows what to make of. */
export type Found = 'wanted' | 'nothing' | 'unusual';

/**
 * Checks the array of attributes that the cursor is at, and steps over it, unless it is unusual. Says whether one of
 * its keys is among `wanted`, and notes them all in `index`.
 */
export function walkAttributes(cursor: JsonCursor, wanted: TextSet | undefined, index?: KeyIndex): Found {
  let found: Found = 'nothing';
  for (let more = cursor.enter(OPEN_ARRAY); more; more = cursor.more(OPEN_ARRAY)) {
    if (cursor.peek() !== OPEN_OBJECT) return 'unusual';
    const valueAt = usualPair(cursor) || anyPair(cursor);
    if (valueAt === 0) return 'unusual';
    if (found === 'nothing' && wanted?.has(cursor.data, cursor.textStart, cursor.textEnd)) found = 'wanted';
    index?.add(cursor.textStart, cursor.textEnd, valueAt);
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
    const isKey = equals(KEY, cursor.data, cursor.textStart, cursor.textEnd);
    if (equals(VALUE, cursor.data, cursor.textStart, cursor.textEnd)) valueAt = cursor.pos;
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
  cursor.pos = valueAt;
  const type = usualValue(cursor);
  if (type === 'string') return readString(cursor);
  if (type === 'integer') {
    const digitsAt = valueAt + BEFORE_INT.length;
    const isQuoted = cursor.data[digitsAt] === QUOTE;
    return Number(isQuoted ? readString(cursor) : valueTexts.read(cursor.data, digitsAt, cursor.pos - 1));
  }
  return attributeValue(cursor.parse(valueAt));
}

/** The cursor's latest string. */
export function readString(cursor: JsonCursor): string {
  return cursor.escaped ? cursor.text() : valueTexts.read(cursor.data, cursor.textStart, cursor.textEnd);
}
