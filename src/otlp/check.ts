import { MAX_NESTING } from './common.ts';
import { OtlpError } from './error.ts';
import { LIST, PAIR, VALUE } from './fields.ts';
import type { TextSet } from './strings.ts';
import type { Wire } from './wire.ts';

/**
 * Checks the `KeyValue` field whose tag was just read, and steps over it. Whatever passes can be read later without an
 * error. Returns whether its key is among `wanted`.
 */
export function checkPair(wire: Wire, outerEnd: number, wanted?: TextSet, depth = 0): boolean {
  const end = wire.enter(outerEnd);
  const { data, pos } = wire;
  const keyEnd = shortPairKeyEnd(data, pos, end);
  if (keyEnd === 0) return checkAnyPair(wire, end, wanted, depth);
  wire.pos = end;
  return wanted?.has(wire.words, pos + 2, keyEnd) ?? false;
}

/**
 * Nine pairs in ten are a key and then one string or integer, so short that each length is one byte. This checks such
 * a pair at a glance, and returns where its key ends. For any other it returns 0.
 */
export function shortPairKeyEnd(data: Buffer, start: number, end: number): number {
  if (end - start > 0x7f || data[start] !== PAIR.key) return 0;
  const keyEnd = start + 2 + (data[start + 1] as number);
  if (keyEnd + 4 > end || data[keyEnd] !== PAIR.value || data[keyEnd + 1] !== end - keyEnd - 2) return 0;
  const type = data[keyEnd + 2];
  if (type === VALUE.string) return data[keyEnd + 3] === end - keyEnd - 4 ? keyEnd : 0;
  if (type !== VALUE.int || end - keyEnd - 3 > 10) return 0;
  let last = keyEnd + 3;
  while (last < end && (data[last] as number) >= 0x80) last++;
  return last === end - 1 ? keyEnd : 0;
}

function checkAnyPair(wire: Wire, end: number, wanted: TextSet | undefined, depth: number): boolean {
  let found = false;
  for (let tag = wire.next(end); tag; tag = wire.next(end)) {
    if (tag === PAIR.key) {
      const keyEnd = wire.enter(end);
      found = wanted?.has(wire.words, wire.pos, keyEnd) ?? false;
      wire.pos = keyEnd;
    } else if (tag === PAIR.value) checkValue(wire, end, depth);
    else wire.pass(tag, end);
  }
  return found;
}

/** Checks a message of which only the attributes matter, and steps over it. */
export function checkAttributes(wire: Wire, outerEnd: number, attributesTag: number): void {
  const end = wire.enter(outerEnd);
  for (let tag = wire.next(end); tag; tag = wire.next(end)) {
    if (tag === attributesTag) checkPair(wire, end);
    else wire.pass(tag, end);
  }
}

function checkValue(wire: Wire, outerEnd: number, depth: number): void {
  const end = wire.enter(outerEnd);
  for (let tag = wire.next(end); tag; tag = wire.next(end)) {
    if (tag === VALUE.array || tag === VALUE.map) checkList(wire, end, tag === VALUE.map, depth + 1);
    else wire.pass(tag, end);
  }
}

function checkList(wire: Wire, outerEnd: number, ofPairs: boolean, depth: number): void {
  if (depth > MAX_NESTING) throw new OtlpError(`an attribute's value is nested more than ${MAX_NESTING} deep`);
  const end = wire.enter(outerEnd);
  for (let tag = wire.next(end); tag; tag = wire.next(end)) {
    if (tag !== LIST.values) wire.pass(tag, end);
    else if (ofPairs) checkPair(wire, end, undefined, depth);
    else checkValue(wire, end, depth);
  }
}
