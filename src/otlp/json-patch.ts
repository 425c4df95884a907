import type { Annotation } from '../model/span.ts';
import { STATUS_ERROR } from './common.ts';
import { applyEdits, type Edit } from './edits.ts';
import { JsonCursor, OPEN_ARRAY, OPEN_OBJECT } from './json-cursor.ts';

/**
 * A copy of a request in which only the attributes and the status of the annotated spans differ. It edits the text,
 * since parsing and printing would round every 64-bit integer that was sent as a number.
 */
export function patchJson(data: Buffer, annotations: ReadonlyMap<{ readonly start: number }, Annotation>): Buffer {
  const edits = [...annotations].flatMap(([{ start }, annotation]) => spanEdits(data, start, annotation));
  return applyEdits(data, edits);
}

function spanEdits(data: Buffer, start: number, { attributes, error }: Annotation): Edit[] {
  const cursor = new JsonCursor(data, start);
  // Where a key comes twice the last one counts, as it did in reading.
  const members = new Map<string, { start: number; end: number }>();
  cursor.members((key) => {
    const start = cursor.pos;
    cursor.skip();
    members.set(key, { start, end: cursor.pos });
  });
  const closingBrace = cursor.pos - 1;

  function set(key: string, change: (old: JsonCursor | undefined) => Buffer): Edit {
    const place = members.get(key);
    if (place) return { ...place, bytes: change(new JsonCursor(data, place.start)) };
    const bytes = Buffer.concat([Buffer.from(`,"${key}":`), change(undefined)]);
    return { start: closingBrace, end: closingBrace, bytes };
  }

  const edits = [set('attributes', (old) => withAttributes(old, attributes))];
  if (error !== undefined) edits.push(set('status', (old) => withError(old, error)));
  return edits;
}

function withAttributes(old: JsonCursor | undefined, attributes: Annotation['attributes']): Buffer {
  const pairs: Buffer[] = [];
  if (old?.peek() === OPEN_ARRAY) {
    for (let more = old.enter(OPEN_ARRAY); more; more = old.more(OPEN_ARRAY)) {
      const pair = old.take();
      const { key } = JSON.parse(pair.toString());
      if (typeof key !== 'string' || !Object.hasOwn(attributes, key)) pairs.push(pair);
    }
  }
  for (const [key, value] of Object.entries(attributes)) {
    pairs.push(Buffer.from(JSON.stringify({ key, value: anyValue(value) })));
  }
  return enclose('[', pairs, ']');
}

function withError(old: JsonCursor | undefined, message: string): Buffer {
  const members: Buffer[] = [];
  if (old?.peek() === OPEN_OBJECT) {
    old.members((key) => {
      const value = old.take();
      if (key !== 'code' && key !== 'message')
        members.push(Buffer.concat([Buffer.from(`${JSON.stringify(key)}:`), value]));
    });
  }
  return enclose('{', [...members, Buffer.from(`"code":${STATUS_ERROR},"message":${JSON.stringify(message)}`)], '}');
}

function anyValue(value: string | number | boolean): object {
  if (typeof value === 'string') return { stringValue: value };
  if (typeof value === 'boolean') return { boolValue: value };
  return Number.isSafeInteger(value) ? { intValue: String(value) } : { doubleValue: value };
}

function enclose(open: string, parts: readonly Buffer[], close: string): Buffer {
  const comma = Buffer.from(',');
  return Buffer.concat([Buffer.from(open), ...parts.flatMap((part) => [comma, part]).slice(1), Buffer.from(close)]);
}
