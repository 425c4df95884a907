import { isRecord } from '../common/text.ts';
import type { Annotation } from '../model/span.ts';
import { STATUS_ERROR } from './common.ts';
import { applyEdits, type Edit } from './edits.ts';
import type { JsonRequest, ParsedSpan } from './json.ts';
import { membersOf, outline, type Part } from './json-outline.ts';

/** A member from its colon to its value's end. */
const VALUE = /(:\s*)\S.*\S/s;

/**
 * A copy of a request in which only the attributes and the status of the annotated spans differ. It edits the text,
 * since printing the parsed request would round every 64-bit integer that was sent as a number.
 */
export function patchJson(request: JsonRequest, annotations: ReadonlyMap<ParsedSpan, Annotation>): Buffer {
  const { data } = request;
  const byFields = new Map<unknown, Annotation>([...annotations].map(([span, one]) => [span.fields, one]));
  const edits: Edit[] = [];
  function visit(value: unknown, part: Part): void {
    const { start, end, parts } = part;
    const annotation = byFields.get(value);
    if (annotation) edits.push({ start, end, bytes: annotated(data.subarray(start, end), annotation) });
    else if (Array.isArray(value)) for (const [index, item] of parts?.entries() ?? []) visit(value[index], item);
    else if (isRecord(value)) for (const [key, member] of membersOf(data, part)) visit(value[key], member);
  }
  visit(request.value, request.whole);
  return applyEdits(data, edits);
}

function annotated(span: Buffer, { attributes, error }: Annotation): Buffer {
  const members = membersOf(span, outline(span, 2));
  const textOf = ({ start, end }: Part): string => span.toString('utf8', start, end);

  /** Gives an array or object the parts that `change` makes of those that it had. */
  function set(key: string, [open, close]: string, change: (old: string[]) => string[]): Edit {
    const member = members.get(key);
    const old = member?.parts?.map(textOf).filter((text) => text.trim()) ?? [];
    const value = open + change(old).join() + close;
    if (member) return { ...member, bytes: Buffer.from(textOf(member).replace(VALUE, (_, colon) => colon + value)) };
    const end = span.lastIndexOf('}');
    return { start: end, end, bytes: Buffer.from(`,"${key}":${value}`) };
  }

  const isReplaced = ({ key }: { key?: unknown }): boolean => typeof key === 'string' && Object.hasOwn(attributes, key);
  const edits = [
    set('attributes', '[]', (old) => [
      ...old.filter((pair) => !isReplaced(JSON.parse(pair))),
      ...Object.entries(attributes).map(([key, value]) => JSON.stringify({ key, value: anyValue(value) })),
    ]),
  ];
  if (error !== undefined) {
    const isOther = (member: string): boolean => !/^\s*"(code|message)"/.test(member);
    const ours = `"code":${STATUS_ERROR},"message":${JSON.stringify(error)}`;
    edits.push(set('status', '{}', (old) => [...old.filter(isOther), ours]));
  }
  return applyEdits(span, edits);
}

function anyValue(value: string | number | boolean): object {
  if (typeof value === 'string') return { stringValue: value };
  if (typeof value === 'boolean') return { boolValue: value };
  return Number.isSafeInteger(value) ? { intValue: String(value) } : { doubleValue: value };
}
