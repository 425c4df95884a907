// `JSON.parse` reads a request, but it has no limits and does not say where a value stood. Commas and brackets tell both.
import { MAX_NESTING } from './common.ts';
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

/** An array's item, or an object's member with its key, and the white space around it. */
export interface Part {
  readonly start: number;
  end: number;
  /** What stands between the commas of its value, if that is an array or an object. An empty one has a blank part. */
  parts?: Part[];
}

/** @throws OtlpError if the bytes would be too much for `JSON.parse`. */
export function checkLimits(data: Buffer): void {
  outline(data, 0);
}

/** Where the parts of a JSON text are, down to this many levels of brackets. Below level 0 the text must be valid. */
export function outline(data: Buffer, levels: number): Part {
  const whole: Part = { start: 0, end: data.length };
  /** The part that is being read at each level. */
  const path = [whole];
  let depth = 0;
  let values = 0;
  for (let at = 0; at < data.length; at++) {
    const byte = data[at];
    if (byte === QUOTE) {
      while (++at < data.length && data[at] !== QUOTE) if (data[at] === BACKSLASH) at++;
      continue;
    }
    const opens = byte === OPEN_OBJECT || byte === OPEN_ARRAY;
    const closes = byte === CLOSE_OBJECT || byte === CLOSE_ARRAY;
    if (!opens && !closes && byte !== COMMA) continue;
    if (opens && ++depth > MAX_DEPTH) throw new OtlpError(`the JSON is nested more than ${MAX_DEPTH} deep`);
    if (!closes && ++values > MAX_VALUES) throw new OtlpTooLargeError(`more than ${MAX_VALUES} JSON values`);
    if (depth > 0 && depth <= levels) {
      if (!opens) (path.pop() as Part).end = at;
      if (!closes) path.push(addPart(path.at(-1) as Part, at + 1));
    }
    if (closes) depth--;
  }
  return whole;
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
    let end = start + 1;
    while (data[end] !== QUOTE) end += data[end] === BACKSLASH ? 2 : 1;
    members.set(JSON.parse(data.toString('utf8', start, end + 1)), part);
  }
  return members;
}
