import { MAX_NESTING } from './common.ts';
import { OtlpError, OtlpTooLargeError } from './error.ts';
import { type Source, wordsOf } from './strings.ts';

export const QUOTE = 0x22;
export const OPEN_ARRAY = 0x5b;
export const OPEN_OBJECT = 0x7b;
const COMMA = 0x2c;
const COLON = 0x3a;
const BACKSLASH = 0x5c;
/** In ASCII, each closing bracket comes two after its opening one. */
const CLOSE = 2;

/** An event's attribute value is 12 levels down, and each map within it takes four more. */
const MAX_DEPTH = 12 + 4 * MAX_NESTING;
/** About what 64 MiB of real spans hold. As much of `{},` would parse into gigabytes. */
const MAX_VALUES = 6_000_000;

const bytesOf = (characters: string): Uint8Array =>
  Uint8Array.from({ length: 256 }, (_, byte) => Number(characters.includes(String.fromCharCode(byte))));
const IS_SPACE = bytesOf(' \t\n\r');
const IS_ESCAPE = bytesOf('"\\/bfnrt');
const IS_HEX = bytesOf('0123456789abcdefABCDEF');
const IS_WORD = bytesOf('0123456789+-.Eaeflnrstu');
const WORD = /^(?:true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?)$/;

/**
 * Walks JSON in its bytes, and builds no value unless it is asked to. It checks all that it steps over, and accepts
 * just what `JSON.parse` does. Its errors never quote the text, which may be a prompt.
 */
export class JsonCursor implements Source {
  readonly data: Buffer;
  readonly words: DataView;
  pos: number;
  /** Where the latest string or key lies, without its quotes. */
  textStart = 0;
  textEnd = 0;
  /** Whether it holds a backslash, so that its bytes do not spell it. */
  escaped = false;
  #values = 0;
  #finished = false;

  constructor(data: Buffer, pos = 0) {
    this.pos = pos;
    this.data = data;
    this.words = wordsOf(data);
  }

  /** Steps over white space, and returns the next byte, or 0 at the end. */
  peek(): number {
    let byte = this.data[this.pos] ?? 0;
    while (byte <= 0x20 && IS_SPACE[byte] === 1) byte = this.data[++this.pos] ?? 0;
    return byte;
  }

  /** Steps into the object or array that `peek` has found. Returns false, and steps out again, if it is empty. */
  enter(open: number): boolean {
    this.pos++;
    if (this.peek() !== open + CLOSE) return true;
    this.pos++;
    return false;
  }

  /** Steps to the next member or item. Returns false, and steps out, after the last. */
  more(open: number): boolean {
    const byte = this.peek();
    if (byte !== COMMA && byte !== open + CLOSE) throw this.#invalid();
    this.pos++;
    return byte === COMMA;
  }

  /** Steps over a member's key and colon, and returns the first byte of its value. */
  key(): number {
    if (this.peek() !== QUOTE) throw this.#invalid();
    this.string();
    if (this.peek() !== COLON) throw this.#invalid();
    this.pos++;
    return this.peek();
  }

  /** Steps over the string that `peek` has found. */
  string(): void {
    this.textStart = this.pos + 1;
    this.escaped = false;
    let pos = this.plainEnd(this.textStart);
    while (this.data[pos] !== QUOTE) pos = this.plainEnd(this.#escapeEnd(pos));
    this.textEnd = pos;
    this.pos = pos + 1;
  }

  /** The first quote, backslash or control character from `start` on. */
  plainEnd(start: number): number {
    const { data, words } = this;
    let pos = start;
    // Prompts are most of a request, so this looks at four bytes at once. Subtracting from each byte sets its top bit
    // if it was smaller: below a space, or zero after the XOR. Only the lowest such bit can be trusted.
    for (const last = data.length - 4; pos <= last; pos += 4) {
      const four = words.getInt32(pos, true);
      const quotes = ((four ^ 0x22222222) - 0x01010101) | 0;
      const backslashes = ((four ^ 0x5c5c5c5c) - 0x01010101) | 0;
      const found = (quotes | backslashes | ((four - 0x20202020) | 0)) & ~four & 0x80808080;
      if (found !== 0) return pos + ((31 - Math.clz32(found & -found)) >> 3);
    }
    while ((data[pos] ?? 0) >= 0x20 && data[pos] !== QUOTE && data[pos] !== BACKSLASH) pos++;
    return pos;
  }

  /** The latest string or key. It is a copy, and keeps no request alive. */
  text(): string {
    const { data, textStart, textEnd } = this;
    return this.escaped
      ? JSON.parse(data.toString('utf8', textStart - 1, textEnd + 1))
      : data.toString('utf8', textStart, textEnd);
  }

  /** Steps over one value. */
  skip(depth = 0): void {
    const open = this.peek();
    if (++this.#values > MAX_VALUES && !this.#finished)
      throw new OtlpTooLargeError(`more than ${MAX_VALUES} JSON values`);
    if (open === QUOTE) this.string();
    else if (open !== OPEN_OBJECT && open !== OPEN_ARRAY) this.#word();
    else if (depth >= MAX_DEPTH) throw new OtlpError(`the JSON is nested more than ${MAX_DEPTH} deep`);
    else {
      for (let more = this.enter(open); more; more = this.more(open)) {
        if (open === OPEN_OBJECT) this.key();
        this.skip(depth + 1);
      }
    }
  }

  /** Steps over one value, and returns its bytes. */
  take(): Buffer {
    this.peek();
    const start = this.pos;
    this.skip();
    return this.data.subarray(start, this.pos);
  }

  /** Steps over one value, and builds it. */
  parse(at = this.pos): unknown {
    this.pos = at;
    return JSON.parse(this.take().toString());
  }

  /** Calls `visit` at each member's value of the object that `peek` has found. It must step over the value. */
  members(visit: (key: string) => void): void {
    for (let more = this.enter(OPEN_OBJECT); more; more = this.more(OPEN_OBJECT)) {
      this.key();
      visit(this.text());
    }
  }

  /** Checks that nothing but white space is left. What is read again from here on does not count towards a limit. */
  finish(): void {
    this.#finished = true;
    this.peek();
    if (this.pos < this.data.length) throw this.#invalid();
  }

  /** Steps over the digits of a whole number with no sign, fraction or exponent, if that is what comes next. */
  wholeNumber(): boolean {
    const { data, pos } = this;
    const end = digitsEnd(data, pos);
    if (end === pos || (data[pos] === 0x30 && end > pos + 1) || IS_WORD[data[end] ?? 0] === 1) return false;
    this.pos = end;
    return true;
  }

  /** A number, `true`, `false` or `null`. */
  #word(): void {
    if (this.wholeNumber()) return;
    let end = this.pos;
    while (IS_WORD[this.data[end] ?? 0] === 1) end++;
    if (!WORD.test(this.data.toString('latin1', this.pos, end))) throw this.#invalid();
    this.pos = end;
  }

  #escapeEnd(pos: number): number {
    const { data } = this;
    this.escaped = true;
    if (data[pos] === BACKSLASH) {
      if (IS_ESCAPE[data[pos + 1] ?? 0] === 1) return pos + 2;
      let end = pos + 2;
      while (end < pos + 6 && IS_HEX[data[end] ?? 0] === 1) end++;
      if (data[pos + 1] === 0x75 && end === pos + 6) return end;
    }
    this.pos = pos;
    throw this.#invalid();
  }

  #invalid(): OtlpError {
    return new OtlpError(`the body is not valid JSON (near byte ${Math.min(this.pos, this.data.length)})`);
  }
}

/** The first byte from `start` on that is not a digit. */
export function digitsEnd(data: Buffer, start: number): number {
  let end = start;
  while (((data[end] ?? 0) - 0x30) >>> 0 < 10) end++;
  return end;
}
