import type { BinaryWriter } from '@bufbuild/protobuf/wire';
import type { Annotation } from '../model/span.ts';
import { shortPairKeyEnd } from './check.ts';
import { LIST, PAIR, VALUE } from './fields.ts';
import { KeyIndex, keyTexts, MAX_ITEMS, valueTexts } from './key-index.ts';
import type { TextCache } from './strings.ts';
import type { Wire } from './wire.ts';

/** The attributes of one checked message. Keys and values stay on the wire until they are asked for. */
export class Attributes {
  readonly #wire: Wire;
  /** A value is at its length prefix. */
  readonly #index: KeyIndex;

  constructor(wire: Wire, start: number, end: number, attributesTag: number) {
    this.#wire = wire;
    this.#index = new KeyIndex(wire);
    wire.pos = start;
    for (let tag = wire.next(end); tag; tag = wire.next(end)) {
      if (tag === attributesTag) this.#add(wire.enter(end));
      else wire.pass(tag, end);
    }
  }

  keys(): string[] {
    return this.#index.keys();
  }

  /** Moves the reader. */
  get(key: string): unknown {
    const valueAt = this.#index.find(key);
    if (valueAt === 0) return undefined;
    this.#wire.pos = valueAt;
    return readValue(this.#wire, this.#wire.len, true);
  }

  text(key: string): string | undefined {
    const value = this.get(key);
    return typeof value === 'string' && value !== '' ? value : undefined;
  }

  #add(end: number): void {
    const wire = this.#wire;
    let keyEnd = shortPairKeyEnd(wire.data, wire.pos, end);
    if (keyEnd > 0) {
      this.#index.add(wire.pos + 2, keyEnd, keyEnd + 1);
      wire.pos = end;
      return;
    }
    let keyStart = 0;
    let valueAt = 0;
    for (let tag = wire.next(end); tag; tag = wire.next(end)) {
      if (tag === PAIR.key) {
        keyEnd = wire.enter(end);
        keyStart = wire.pos;
        wire.pos = keyEnd;
      } else {
        if (tag === PAIR.value) valueAt = wire.pos;
        wire.pass(tag, end);
      }
    }
    this.#index.add(keyStart, keyEnd, valueAt);
  }
}

/** The key of the `KeyValue` field whose tag was just read. Steps over the field. */
export function readKey(wire: Wire, outerEnd: number): string {
  const end = wire.enter(outerEnd);
  let key = '';
  for (let tag = wire.next(end); tag; tag = wire.next(end)) {
    if (tag === PAIR.key) key = readText(wire, end, keyTexts);
    else wire.pass(tag, end);
  }
  return key;
}

export function readText(wire: Wire, outerEnd: number, cache: TextCache = valueTexts): string {
  const end = wire.enter(outerEnd);
  const text = cache.read(wire, wire.pos, end);
  wire.pos = end;
  return text;
}

/** Maps, bytes and arrays within arrays read as `undefined`: no SDK attribute can hold one. */
function readValue(wire: Wire, outerEnd: number, outermost: boolean): unknown {
  const end = wire.enter(outerEnd);
  let value: unknown;
  for (let tag = wire.next(end); tag; tag = wire.next(end)) {
    if (tag === VALUE.string) value = readText(wire, end);
    else if (tag === VALUE.int) value = wire.integer();
    else if (tag === VALUE.bool) value = wire.bool();
    else if (tag === VALUE.double) value = wire.double();
    else if (tag === VALUE.array && outermost) value = readArray(wire, wire.enter(end));
    else wire.pass(tag, end);
  }
  return value;
}

function readArray(wire: Wire, end: number): unknown[] {
  const items: unknown[] = [];
  for (let tag = wire.next(end); tag; tag = wire.next(end)) {
    if (tag === LIST.values && items.length < MAX_ITEMS) items.push(readValue(wire, end, false));
    else wire.pass(tag, end);
  }
  return items;
}

export function writeAttributes(writer: BinaryWriter, tag: number, attributes: Annotation['attributes']): void {
  for (const [key, value] of Object.entries(attributes)) {
    writer.uint32(tag).fork().uint32(PAIR.key).string(key).uint32(PAIR.value).fork();
    if (typeof value === 'string') writer.uint32(VALUE.string).string(value);
    else if (typeof value === 'boolean') writer.uint32(VALUE.bool).bool(value);
    else if (Number.isSafeInteger(value)) writer.uint32(VALUE.int).int64(value);
    else writer.uint32(VALUE.double).double(value);
    writer.join().join();
  }
}
