import type { BinaryWriter } from '@bufbuild/protobuf/wire';
import type { Annotation } from '../model/span.ts';
import { shortPairKeyEnd } from './check.ts';
import { LIST, PAIR, VALUE } from './fields.ts';
import { TextCache } from './strings.ts';
import type { Wire } from './wire.ts';

/** The most attributes of a span, and items of an array, that are shown to the engine. */
const MAX_ITEMS = 65_536;

// Apart, so that ids among the values do not push out the keys.
const keyTexts = new TextCache();
const valueTexts = new TextCache();

/** The attributes of one checked message. Values stay on the wire until they are asked for. */
export class Attributes {
  readonly #wire: Wire;
  readonly #keys: string[] = [];
  /** Where each key's value has its length prefix, or 0. */
  readonly #valuesAt: number[] = [];
  /** The `bitOf` each key. Most keys that are asked for are absent, and this shows it at once. */
  #present = 0;

  constructor(wire: Wire, start: number, end: number, attributesTag: number) {
    this.#wire = wire;
    wire.pos = start;
    for (let tag = wire.next(end); tag; tag = wire.next(end)) {
      if (tag === attributesTag && this.#keys.length < MAX_ITEMS) this.#add(wire.enter(end));
      else wire.pass(tag, end);
    }
  }

  keys(): string[] {
    return this.#keys;
  }

  /** Moves the reader. The first of two equal keys counts. */
  get(key: string): unknown {
    const index = this.#present & bitOf(key) ? this.#keys.indexOf(key) : -1;
    const valueAt = index >= 0 && this.#valuesAt[index];
    if (!valueAt) return undefined;
    this.#wire.pos = valueAt;
    return readValue(this.#wire, this.#wire.len, true);
  }

  text(key: string): string | undefined {
    const value = this.get(key);
    return typeof value === 'string' && value !== '' ? value : undefined;
  }

  #add(end: number): void {
    const wire = this.#wire;
    const keyEnd = shortPairKeyEnd(wire.data, wire.pos, end);
    if (keyEnd > 0) {
      this.#note(keyTexts.read(wire, wire.pos + 2, keyEnd), keyEnd + 1);
      wire.pos = end;
      return;
    }
    let key = '';
    let valueAt = 0;
    for (let tag = wire.next(end); tag; tag = wire.next(end)) {
      if (tag === PAIR.key) key = readText(wire, end, keyTexts);
      else {
        if (tag === PAIR.value) valueAt = wire.pos;
        wire.pass(tag, end);
      }
    }
    this.#note(key, valueAt);
  }

  #note(key: string, valueAt: number): void {
    this.#keys.push(key);
    this.#valuesAt.push(valueAt);
    this.#present |= bitOf(key);
  }
}

/** One of 30 bits, which keeps their union a small integer for V8. */
function bitOf(key: string): number {
  return 1 << (key.length % 30);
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
