import { messageOf } from '../../common/text.ts';

/** One JSON object, or why there is none, with the line that it starts or breaks on. A problem never quotes the text. */
export type Document =
  { readonly line: number; readonly value: unknown } | { readonly line: number; readonly problem: string };

/** The most characters in one line or document. Each is parsed whole, which takes several times its size. */
const MAX_LENGTH = 256 * 1024 * 1024;
/** Between documents: white space, byte-order marks (files get joined), and the commas of an array. */
const BETWEEN = /[\s,]/;
const REQUEST_START = /^\{"resource_?spans"/i;
const CUT_OFF = 'the JSON is cut off';

/**
 * Finds the JSON objects in a stream of text: one a line, pretty-printed, run together, or in an array. After a broken
 * one it picks up at the next line that starts an object.
 */
export class DocumentSplitter {
  readonly #maxLength: number;
  #found: Document[] = [];
  #line = 1;
  /** The part of this line that has arrived. */
  #partial = '';
  /** The earlier lines of a document that is still open. */
  #open = '';
  #openedOn = 1;
  #depth = 0;
  #openArrays = 0;
  #skipping = false;

  constructor(maxLength = MAX_LENGTH) {
    this.#maxLength = maxLength;
  }

  push(text: string): Document[] {
    let from = 0;
    for (let end = text.indexOf('\n'); end >= 0; end = text.indexOf('\n', from)) {
      this.#append(text.slice(from, end));
      this.#endLine();
      this.#line++;
      from = end + 1;
    }
    this.#append(text.slice(from));
    return this.#found.splice(0);
  }

  end(): Document[] {
    this.#endLine();
    if (this.#depth > 0 || this.#openArrays > 0) this.#fail(this.#openedOn, CUT_OFF);
    return this.#found.splice(0);
  }

  #append(text: string): void {
    if (this.#open.length + this.#partial.length + text.length > this.#maxLength) {
      const limit = `${Math.round(this.#maxLength / 2 ** 20)} MB`;
      const line = this.#depth > 0 ? this.#openedOn : this.#line;
      throw new RangeError(`the document at line ${line} is over ${limit}. Save it as one export request a line`);
    }
    this.#partial += text;
  }

  #endLine(): void {
    const text = this.#partial;
    this.#partial = '';
    if (this.#depth > 0 && REQUEST_START.test(text)) this.#fail(this.#openedOn, CUT_OFF);
    if (this.#skipping && !text.startsWith('{')) return;
    this.#skipping = false;
    if (this.#depth > 0 || !this.#takeWhole(text)) this.#walk(text);
  }

  /** The usual case, which spares walking the text. */
  #takeWhole(text: string): boolean {
    if (!text.startsWith('{') || !text.trimEnd().endsWith('}')) return false;
    try {
      this.#found.push({ line: this.#line, value: JSON.parse(text) });
      return true;
    } catch {
      return false;
    }
  }

  #walk(text: string): void {
    let start = 0;
    for (let at = 0; at < text.length && !this.#skipping; at++) {
      const char = text.charAt(at);
      if (this.#depth === 0) {
        start = at;
        this.#between(char);
      } else if (char === '"') {
        at = closingQuote(text, at);
        if (at < 0) this.#fail(this.#line, 'the JSON is cut off, or a string lacks its closing quote');
      } else if (char === '{') {
        this.#depth++;
      } else if (char === '}' && --this.#depth === 0) {
        this.#close(this.#open + text.slice(start, at + 1));
      }
    }
    if (this.#depth > 0) this.#open += `${text.slice(start)}\n`;
  }

  #between(char: string): void {
    if (char === '{') {
      this.#depth = 1;
      this.#openedOn = this.#line;
    } else if (char === '[') this.#openArrays++;
    else if (char === ']' && this.#openArrays > 0) this.#openArrays--;
    else if (!BETWEEN.test(char)) this.#fail(this.#line, 'expected a JSON object');
  }

  #close(json: string): void {
    this.#open = '';
    try {
      this.#found.push({ line: this.#openedOn, value: JSON.parse(json) });
    } catch (error) {
      const at = mistakeIn(json, messageOf(error));
      const line = this.#openedOn + json.slice(0, at).split('\n').length - 1;
      this.#found.push({ line, problem: `not valid JSON${causeAt(json, at)}` });
    }
  }

  #fail(line: number, problem: string): void {
    this.#found.push({ line, problem });
    this.#open = '';
    this.#depth = 0;
    this.#openArrays = 0;
    this.#skipping = true;
  }
}

/** Where the string that opens at `opening` closes, or -1. No JSON string spans two lines. */
function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (text[at - 1 - backslashes] === '\\') backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return -1;
}

/** The parser gives a position, or else quotes the ten characters on each side. A quote may be part of a prompt. */
function mistakeIn(json: string, message: string): number {
  const quoted = /\.\.\."(.+)"(?:\.\.\.)? is not valid JSON$/s.exec(message)?.[1];
  if (quoted && json.includes(quoted)) return json.indexOf(quoted) + 10;
  return Number(/ JSON at position (\d+)[^"]*$/.exec(message)?.[1] ?? 0);
}

function causeAt(json: string, at: number): string {
  if (/^-?(NaN|Infinity)/.test(json.slice(at, at + 9))) return ': NaN and Infinity must be in quotes';
  const closes = json[at] === '}' || json[at] === ']';
  return closes && json.slice(0, at).trimEnd().endsWith(',') ? ': a comma comes before a closing bracket' : '';
}
