// `JSON.parse` reads a request, but it has no limits and does not say where a value stood. Commas and brackets tell both.
import { MAX_NESTING, MAX_SPANS } from './common.ts';
import { OtlpError, OtlpTooLargeError } from './error.ts';

const QUOTE = 0x22;
const COMMA = 0x2c;
const BACKSLASH = 0x5c;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;

/** An event's attribute value is 12 levels down, and each map within it takes four more. */
const MAX_DEPTH = 12 + 4 * MAX_NESTING;
/** About what 64 MiB of real spans hold. As much of `{},` would parse into gigabytes. */
const MAX_VALUES = 6_000_000;
/** Each part costs more than its value does. A request has few beside its spans, so this leaves room for the most. */
const MAX_PARTS = 3 * MAX_SPANS;

/** An array's item, or an object's member with its key, and the white space around it. */
export interface Part {
  readonly start: number;
  end: number;
  /** What stands between the commas of its value, if that is an array or an object. An empty one has a blank part. */
  parts?: Part[];
}

/**
 * Where the parts of a JSON text are, down to this many levels of brackets. They mean nothing unless the text is valid.
 *
 * @throws OtlpError if the bytes would be too much for `JSON.parse`.
 */
export function outline(data: Buffer, levels: number): Part {
  const { length } = data;
  const whole: Part = { start: 0, end: length };
  /** The part that is being read at each level. */
  const path = [whole];
  let depth = 0;
  let values = 0;
  let parts = 0;
  for (let at = 0; at < length; at++) {
    const byte = data[at];
    if (byte === QUOTE) at = closingQuote(data, at, length);
    const opens = byte === OPEN_OBJECT || byte === OPEN_ARRAY;
    const closes = byte === CLOSE_OBJECT || byte === CLOSE_ARRAY;
    if (!opens && !closes && byte !== COMMA) continue;
    if (opens && ++depth > MAX_DEPTH) throw new OtlpError(`the JSON is nested more than ${MAX_DEPTH} deep`);
    if (!closes && ++values > MAX_VALUES) throw new OtlpTooLargeError(`more than ${MAX_VALUES} JSON values`);
    if (depth === 0) break;
    if (depth <= levels) {
      if (!closes && ++parts > MAX_PARTS)
        throw new OtlpTooLargeError(`more than ${MAX_PARTS} JSON values around its spans`);
      if (!opens) (path.pop() as Part).end = at;
      if (!closes) path.push(addPart(path.at(-1) as Part, at + 1));
    }
    if (closes) depth--;
  }
  return whole;
}

function closingQuote(data: Buffer, opening: number, length: number): number {
  let at = opening + 1;
  for (; at < length; at++) {
    const byte = data[at];
    if (byte === QUOTE) break;
    if (byte === BACKSLASH) at++;
  }
  return at;
}

function addPart(parent: Part, start: number): Part {
  const part = { start, end: start };
  parent.parts ??= [];
  parent.parts.push(part);
  return part;
}

/** An object's members by key. Where a key comes twice the last one counts, as it does for `JSON.parse`. */
export function membersOf(data: Buffer, { parts = [] }: Part): Map<string, Part> {
  const members = new Map<string, Part>();
  for (const part of parts) {
    const start = data.subarray(0, part.end).indexOf(QUOTE, part.start);
    if (start < 0) continue;
    const end = closingQuote(data, start, part.end);
    members.set(JSON.parse(data.toString('utf8', start, end + 1)), part);
  }
  return members;
}
