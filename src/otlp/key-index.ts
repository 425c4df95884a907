import { equals, slotOf, TextCache } from './strings.ts';

/** The most attributes of a span, and items of an array, that are shown to the engine. */
export const MAX_ITEMS = 65_536;
const MAX_ASKED_KEYS = 1_000;

// Apart, so that ids among the values do not push out the keys.
export const keyTexts = new TextCache();
export const valueTexts = new TextCache();

interface Asked {
  readonly bytes: Buffer;
  readonly slot: number;
}

/** The keys that the engine has asked for, as they would be in a request. */
const asked = new Map<string, Asked>();

function encode(key: string): Asked {
  if (asked.size >= MAX_ASKED_KEYS) asked.clear();
  const bytes = Buffer.from(key);
  const encoded = { bytes, slot: slotOf(bytes, 0, bytes.length) };
  asked.set(key, encoded);
  return encoded;
}

/** Where in a request the attributes of one span are. Their keys stay bytes until someone lists them. */
export class KeyIndex {
  readonly #data: Buffer;
  /** Four numbers an attribute: its key's slot, start and end, and where its value is. */
  readonly #entries: number[] = [];

  constructor(data: Buffer) {
    this.#data = data;
  }

  add(keyStart: number, keyEnd: number, valueAt: number): void {
    if (this.#entries.length >= 4 * MAX_ITEMS) return;
    this.#entries.push(slotOf(this.#data, keyStart, keyEnd), keyStart, keyEnd, valueAt);
  }

  /** Where a key's value is, or 0 if there is none. The first of two equal keys counts. */
  find(key: string): number {
    const { bytes, slot } = asked.get(key) ?? encode(key);
    const entries = this.#entries;
    for (let at = 0; at < entries.length; at += 4) {
      if (entries[at] === slot && equals(bytes, this.#data, entries[at + 1] as number, entries[at + 2] as number)) {
        return entries[at + 3] as number;
      }
    }
    return 0;
  }

  keys(): string[] {
    const entries = this.#entries;
    const keys: string[] = [];
    for (let at = 0; at < entries.length; at += 4) {
      keys.push(keyTexts.read(this.#data, entries[at + 1] as number, entries[at + 2] as number));
    }
    return keys;
  }
}
