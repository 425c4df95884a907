// Making a string from bytes costs more than all else in a scan, so these helpers avoid it where they can. Every string
// that they return is a copy, and keeps no request alive.

const SLOTS = 4096;
const LONGEST_REMEMBERED = 96;

/** Reads UTF-8 text, and remembers short ASCII strings: keys, names and models come again in span after span. */
export class TextCache {
  readonly #slots: string[] = new Array<string>(SLOTS).fill('');

  read(data: Buffer, start: number, end: number): string {
    const length = end - start;
    if (length === 0) return '';
    if (length > LONGEST_REMEMBERED) return data.toString('utf8', start, end);
    const slot = slotOf(data, start, end);
    const known = this.#slots[slot] as string;
    if (spells(known, data, start, end)) return known;
    const text = data.toString('utf8', start, end);
    if (text.length === length) this.#slots[slot] = text;
    return text;
  }
}

/** Says whether some bytes spell one of a set of strings, mostly after a look at four of them. */
export class TextSet {
  readonly #slots: (Member | undefined)[] = new Array(SLOTS).fill(undefined);

  constructor(texts: Iterable<string>) {
    for (const text of texts) {
      const bytes = Buffer.from(text);
      const slot = slotOf(bytes, 0, bytes.length);
      this.#slots[slot] = { text, bytes, next: this.#slots[slot] };
    }
  }

  has(data: Buffer, start: number, end: number): boolean {
    return this.find(data, start, end) !== undefined;
  }

  find(data: Buffer, start: number, end: number): string | undefined {
    let member = this.#slots[slotOf(data, start, end)];
    while (member !== undefined && !equals(member.bytes, data, start, end)) member = member.next;
    return member?.text;
  }
}

interface Member {
  readonly text: string;
  readonly bytes: Buffer;
  /** Another with the same slot. */
  readonly next: Member | undefined;
}

export function equals(bytes: Buffer, data: Buffer, start: number, end: number): boolean {
  if (bytes.length !== end - start) return false;
  for (let i = 0; i < bytes.length; i++) if (bytes[i] !== data[start + i]) return false;
  return true;
}

/** A hash below `SLOTS`, from the length and four of the bytes. */
export function slotOf(data: Buffer, start: number, end: number): number {
  const length = end - start;
  if (length === 0) return 0;
  const sample =
    (data[start] as number) |
    ((data[start + (length >> 1)] as number) << 8) |
    ((data[end - 1 - (length >> 2)] as number) << 16) |
    ((data[end - 1] as number) << 24);
  return Math.imul(sample ^ Math.imul(length, 0x01000193), 0x9e3779b1) >>> 20;
}

function spells(text: string, data: Buffer, start: number, end: number): boolean {
  if (text.length !== end - start) return false;
  for (let i = 0; i < text.length; i++) if (text.charCodeAt(i) !== data[start + i]) return false;
  return true;
}

const DIGITS = Buffer.from('0123456789abcdef');
const ID_SLOTS = 256;

/**
 * Reads ids as lower-case hex, and remembers the latest. The spans of a trace then share one string, which the engine's
 * maps need to hash only once.
 */
export class IdCache {
  readonly #length: number;
  readonly #texts: string[] = new Array<string>(ID_SLOTS).fill('');
  readonly #bytes: Uint8Array;
  readonly #codes: number[];

  constructor(length: number) {
    this.#length = length;
    this.#bytes = new Uint8Array(ID_SLOTS * length);
    this.#codes = new Array<number>(2 * length).fill(0);
  }

  /** The id must not be all zeros, which is what an empty slot holds. */
  read(data: Buffer, start: number): string {
    const length = this.#length;
    const bytes = this.#bytes;
    const slot = data[start + length - 1] as number;
    const at = slot * length;
    let i = 0;
    while (i < length && bytes[at + i] === data[start + i]) i++;
    if (i === length) return this.#texts[slot] as string;

    // At this size, this beats `Buffer.toString`, which calls into C++.
    const codes = this.#codes;
    for (i = 0; i < length; i++) {
      const byte = data[start + i] as number;
      bytes[at + i] = byte;
      codes[2 * i] = DIGITS[byte >> 4] as number;
      codes[2 * i + 1] = DIGITS[byte & 15] as number;
    }
    const text = String.fromCharCode.apply(null, codes);
    this.#texts[slot] = text;
    return text;
  }
}
