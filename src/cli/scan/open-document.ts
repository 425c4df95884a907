/** Dates, times of day and epoch times: the part of a log prefix that changes from line to line. */
const TIME = /\d+(?:[-:.,/T ]\d+)+|\d{9,}/g;
const ANY_TIME = String.raw`\d+(?:[-:.,/T ]\d+)*`;
const MAX_PREFIX = 512;
const FIRST_KEY = /\s*"[^"]*"\s*:/;

/** What may stand between the objects of a file that holds nothing else. `\s` takes in byte-order marks. */
const PUNCTUATION = /^[\s,[\]]*$/;
const SCALAR = String.raw`(?:-?\d[\d.eE+-]*|true|false|null|NaN|-?Infinity)[\s\]}]*(?:,|$)`;
/** How a line of JSON can start. An indented key that lacks its quotes is a mistake to report, and not a log line. */
const JSON_LINE = new RegExp(String.raw`^[\s[]*(?:["{}\]:,]|$|${SCALAR})|^\s+['\w.]+:\s.*[,{[]$`);
const REQUEST_START = /^\{\s?"(?:resource_?spans"|batches"|name": "[^"]*", "context")/i;

/** Where in a line a document ends, or why it does not. */
type End = number | 'open' | 'open string';

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;

/**
 * A JSON object whose end has not come yet. In a log, each of its lines may carry a prefix, such as
 * `bot-1  | 2026-03-01T10:00:00Z `, and lines of other programs may come between them.
 */
export class OpenDocument {
  /** The line that it starts on. */
  readonly line: number;
  /** What stood before its opening brace, less any times. It tells one writer from another, and is empty in plain JSON. */
  readonly writer: string;
  text = '';
  #depth = 0;
  /** The last character so far that is not white space. */
  #last = '';
  #lastLine: number;
  /** Learnt from the second line, since a logger puts its prefix on the first alone, and Docker puts its own on all. */
  #layout: { readonly prefix: RegExp | undefined; readonly indent: number } | undefined;

  constructor(line: number, before: string) {
    this.line = line;
    this.#lastLine = line;
    this.writer = writerOf(before);
  }

  /** Whether it may still go on after its writer has put out this whole object, as it may after a line of JSON logging. */
  outlasts(json: string): boolean {
    const isIndented = this.#layout ? this.#layout.indent > 0 : this.text.trimEnd() === '{';
    return isIndented && !REQUEST_START.test(json);
  }

  /** The line without its prefix, if it goes on with this document. */
  claim(line: string): string | undefined {
    const prefix = this.#layout ? this.#layout.prefix : this.#prefixOf(line);
    const start = prefix ? prefix.exec(line)?.[0].length : 0;
    if (start === undefined) return undefined;
    const json = line.slice(start);
    const indent = json.search(/\S/);
    if (indent < 0 || !JSON_LINE.test(json) || (json[indent] === '{' && !this.#mayNest(json, indent))) return undefined;
    this.#layout ??= { prefix, indent };
    return json;
  }

  /** Takes in a line from `start` on, as far as the document's end. */
  take(json: string, start: number, line: number): End {
    // Blank lines stand in for those of others, so that a mistake's line can be counted.
    this.text += '\n'.repeat(Math.min(line - this.#lastLine, 100));
    this.#lastLine = line;
    const end = this.#endIn(json, start);
    this.text += json.slice(start, typeof end === 'number' ? end : undefined);
    this.#last = json.trimEnd().slice(-1);
    return end;
  }

  #endIn(json: string, start: number): End {
    for (let at = start; at < json.length; at++) {
      const code = json.charCodeAt(at);
      if (code === OPEN_OBJECT) this.#depth++;
      else if (code === CLOSE_OBJECT && --this.#depth === 0) return at + 1;
      else if (code === QUOTE) {
        at = closingQuote(json, at);
        if (at < 0) return 'open string';
      }
    }
    return 'open';
  }

  /** Whether an object that opens a line is part of this one, and not the next one after a cut. */
  #mayNest(json: string, indent: number): boolean {
    const fits = this.#layout ? indent >= this.#layout.indent : this.writer === '';
    return fits && '[,:'.includes(this.#last) && !REQUEST_START.test(json);
  }

  /** A pattern for what stands before the line's first key, if the opening line started the same way. */
  #prefixOf(line: string): RegExp | undefined {
    if (this.writer === '') return undefined;
    const prefix = writerOf(line.slice(0, Math.max(line.slice(0, 2 * MAX_PREFIX).search(FIRST_KEY), 0)));
    if (prefix === '' || !this.writer.startsWith(prefix)) return undefined;
    const literal = prefix.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
    return new RegExp(`^\\s*${literal.replaceAll(' ', '\\s+').replaceAll('\n', ANY_TIME)}`);
  }
}

/** A log prefix with one space for each run of them, and a line feed, which no line holds, for each time. */
function writerOf(prefix: string): string {
  if (PUNCTUATION.test(prefix)) return '';
  return prefix.slice(0, MAX_PREFIX).trim().replace(/\s+/g, ' ').replace(TIME, '\n');
}

/** Where the string that opens at `opening` closes, or -1. No JSON string spans two lines. */
function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (text.charCodeAt(at - 1 - backslashes) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return -1;
}
