import { type Source, Spelling, slotOf, TextCache } from './strings.ts';

/** The most attributes of a span, and items of an array, that are shown to the engine. */
export const MAX_ITEMS = 65_536;
const MAX_ASKED_KEYS = 1_000;
const POOL_LENGTH = 16_384;

// Apart, so that ids among the values do not push out the keys.
export const keyTexts = new TextCache();
export const valueTexts = new TextCache();

/** The keys that the engine has asked for. */
const asked = new Map<string, Spelling>();

function spell(key: string): Spelling {
  if (asked.size >= MAX_ASKED_KEYS) asked.clear();
  const spelling = new Spelling(key);
  asked.set(key, spelling);
  return spelling;
}

// Indexes are cut from a shared array, as Node's small buffers are. An array each would be a third of a span's garbage.
let pool = new Int32Array(POOL_LENGTH);
let poolUsed = 0;

/**
 * Where in a request the attributes of one span are. Their keys stay bytes until someone lists them. Fill one index
 * before making the next.
 */
export class KeyIndex {
  readonly #source: Source;
  /** From `#start` to `#end`, four numbers an attribute: its key's slot, start and end, and where its value is. */
  #entries = pool;
  #start = poolUsed;
  #end = poolUsed;
  /** One bit of each key's slot. Most keys that are asked for are absent, and this shows it at once. */
  #present = 0;

  constructor(source: Source) {
    this.#source = source;
  }

  add(keyStart: number, keyEnd: number, valueAt: number): void {
    if (this.#end - this.#start >= 4 * MAX_ITEMS) return;
    if (this.#end === pool.length) this.#moveToNewPool();
    const entries = this.#entries;
    const at = this.#end;
    const slot = slotOf(this.#source.words, keyStart, keyEnd);
    this.#present |= 1 << slot;
    entries[at] = slot;
    entries[at + 1] = keyStart;
    entries[at + 2] = keyEnd;
    entries[at + 3] = valueAt;
    this.#end = at + 4;
    poolUsed = at + 4;
  }

  /** Gives back the room of the latest index, which must not be used again. */
  discard(): void {
    poolUsed = this.#start;
  }

  /** Where a key's value is, or 0 if there is none. The first of two equal keys counts. */
  find(key: string): number {
    const spelling = asked.get(key) ?? spell(key);
    const { slot } = spelling;
    if ((this.#present & (1 << slot)) === 0) return 0;
    const entries = this.#entries;
    for (let at = this.#start, end = this.#end; at < end; at += 4) {
      if (
        entries[at] === slot &&
        spelling.is(this.#source.words, entries[at + 1] as number, entries[at + 2] as number)
      ) {
        return entries[at + 3] as number;
      }
    }
    return 0;
  }

  keys(): string[] {
    const entries = this.#entries;
    const keys: string[] = [];
    for (let at = this.#start; at < this.#end; at += 4) {
      keys.push(keyTexts.read(this.#source, entries[at + 1] as number, entries[at + 2] as number));
    }
    return keys;
  }

  #moveToNewPool(): void {
    const own = this.#entries.subarray(this.#start, this.#end);
    pool = new Int32Array(Math.max(POOL_LENGTH, 2 * own.length));
    pool.set(own);
    this.#entries = pool;
    this.#start = 0;
    this.#end = own.length;
  }
}
