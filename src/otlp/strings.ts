// Making a string from bytes costs more than all else in a scan, so these helpers avoid it where they can. Every string
// that they return is a copy, and keeps no request alive.

/** Some bytes, and a view that reads them four at a time. */
export interface Source {
  readonly data: Buffer;
  readonly words: DataView;
}

export function wordsOf(data: Uint8Array): DataView {
  return new DataView(data.buffer, data.byteOffset, data.length);
}

function same(a: DataView, aStart: number, b: DataView, bStart: number, length: number): boolean {
  if (length < 4) {
    for (let at = 0; at < length; at++) if (a.getUint8(aStart + at) !== b.getUint8(bStart + at)) return false;
    return true;
  }
  const last = length - 4;
  for (let at = 0; at < last; at += 4)
    if (a.getInt32(aStart + at, true) !== b.getInt32(bStart + at, true)) return false;
  return a.getInt32(aStart + last, true) === b.getInt32(bStart + last, true);
}

const SLOT_BITS = 11;
const SLOTS = 2 ** SLOT_BITS;

/** A hash below `SLOTS`, from the length and the first, middle and last four bytes. */
function slotOf(words: DataView, start: number, end: number): number {
  const length = end - start;
  if (length < 4) return length && words.getUint8(start) + (length << 8);
  const middle = Math.imul(words.getInt32(start + ((length - 4) >> 1), true) + length, 0x01000193);
  const sample = Math.imul(words.getInt32(start, true) ^ middle, 0x85ebca6b) ^ words.getInt32(end - 4, true);
  return Math.imul(sample, 0x9e3779b1) >>> (32 - SLOT_BITS);
}

/** Says whether some bytes spell one of a set of strings, mostly from their hash alone. */
export class TextSet {
  readonly #slots: (DataView[] | undefined)[] = new Array(SLOTS).fill(undefined);

  constructor(texts: Iterable<string>) {
    for (const text of texts) {
      const spelling = wordsOf(new TextEncoder().encode(text));
      const slot = slotOf(spelling, 0, spelling.byteLength);
      this.#slots[slot] = [...(this.#slots[slot] ?? []), spelling];
    }
  }

  has(words: DataView, start: number, end: number): boolean {
    const spellings = this.#slots[slotOf(words, start, end)];
    if (spellings === undefined) return false;
    for (const one of spellings)
      if (one.byteLength === end - start && same(one, 0, words, start, end - start)) return true;
    return false;
  }
}

const LONGEST_REMEMBERED = 64;

/** Reads UTF-8 text, and remembers short strings: keys, names and models come again in span after span. */
export class TextCache {
  readonly #texts: string[] = new Array<string>(SLOTS).fill('');
  readonly #lengths = new Uint8Array(SLOTS);
  readonly #bytes = new Uint8Array(SLOTS * LONGEST_REMEMBERED);
  readonly #words = wordsOf(this.#bytes);

  read({ data, words }: Source, start: number, end: number): string {
    const length = end - start;
    if (length > LONGEST_REMEMBERED) return data.toString('utf8', start, end);
    const slot = slotOf(words, start, end);
    const at = slot * LONGEST_REMEMBERED;
    if (this.#lengths[slot] !== length || !same(this.#words, at, words, start, length)) {
      for (let index = 0; index < length; index++) this.#bytes[at + index] = data[start + index] as number;
      this.#lengths[slot] = length;
      this.#texts[slot] = data.toString('utf8', start, end);
    }
    return this.#texts[slot] as string;
  }
}

const DIGITS = Buffer.from('0123456789abcdef');
const ID_SLOTS = 256;

/**
 * Reads ids as lower-case hex, and remembers the latest. The spans of a trace then share one string, which the engine's
 * maps need to hash only once.
 */
export class IdCache {
  /** How many bytes of a request an id takes. */
  readonly #length: number;
  readonly #texts: string[] = new Array<string>(ID_SLOTS).fill('');
  readonly #words: DataView;
  readonly #codes: number[];

  constructor(length: number) {
    this.#length = length;
    this.#words = wordsOf(new Uint8Array(ID_SLOTS * this.#length));
    this.#codes = new Array<number>(2 * length).fill(0);
  }

  /** The id must not be all zeros, which is what an empty slot holds. */
  read({ data, words }: Source, start: number): string {
    const length = this.#length;
    const slot = Math.imul(words.getInt32(start + length - 4, true), 0x9e3779b1) >>> 24;
    if (same(this.#words, slot * length, words, start, length)) return this.#texts[slot] as string;

    for (let at = 0; at < length; at += 4)
      this.#words.setInt32(slot * length + at, words.getInt32(start + at, true), true);
    // At this size, this beats `Buffer.toString`, which calls into C++.
    const codes = this.#codes;
    for (let at = 0; at < length; at++) {
      const byte = data[start + at] as number;
      codes[2 * at] = DIGITS[byte >> 4] as number;
      codes[2 * at + 1] = DIGITS[byte & 15] as number;
    }
    const text = String.fromCharCode.apply(null, codes);
    this.#texts[slot] = text;
    return text;
  }
}
