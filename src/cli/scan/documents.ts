import { stripVTControlCharacters } from 'node:util';
import { parseJson } from '../../common/text.ts';
import { OpenDocument } from './open-document.ts';
import { type Document, parseDocument } from './parse.ts';

/** The most characters in one line, or in the open documents. Each is parsed whole, which takes several times its size. */
const MAX_LENGTH = 256 * 1024 * 1024;
/** How many writers to one log may be in the middle of a document. */
const MAX_OPEN = 64;
const CUT_OFF = 'the JSON is cut off';
const NOT_JSON = 'expected a JSON object, and the file holds none';
const FROM_NODE = "this is from Node's console exporter, which does not print JSON. Save the traces as OTLP";

const OBJECT_START = /\{\s*(?:["}]|$)/g;
/** Text that ends in the middle of some JSON, as when `tail` has taken the start away. */
const WITHIN_JSON = /"\s*:\s*\[?\s*$|[}\]],$/;
const SPAN_KEY = /"(?:resource|span_?id)"\s*:/i;
const NODE_SPAN = /\n\s+traceId: '/;
const TRACES = /"(?:(?:resource|scope)_?spans|batches|spans)"\s*:|"trace_id": "0x|^\{\s+"name"/i;

/**
 * Finds the JSON objects in a stream of text: one a line, pretty-printed, run together, in an array, or among the lines
 * of a log. It passes over all other text, and reports a broken object unless that is some other part of a log.
 */
export class DocumentSplitter {
  /** Where the text first held something other than JSON objects, and what to say of it if it holds no traces. */
  otherText: { readonly line: number; readonly problem: string } | undefined;
  readonly #maxLength: number;
  readonly #found: Document[] = [];
  /** Newest first. */
  readonly #open: OpenDocument[] = [];
  #line = 1;
  /** The part of this line that has arrived. */
  #partial = '';
  #afterCarriageReturn = false;
  #lastStart = 1;
  /** Whether the text as a whole is an array that is still open. Unknown until its first character. */
  #inArray: boolean | undefined;
  /** What is left of a document that has been reported needs no second report. */
  #afterProblem = false;

  constructor(maxLength = MAX_LENGTH) {
    this.#maxLength = maxLength;
  }

  push(piece: string): Document[] {
    let text = this.#afterCarriageReturn && piece.startsWith('\n') ? piece.slice(1) : piece;
    if (piece !== '') this.#afterCarriageReturn = piece.endsWith('\r');
    if (text.includes('\r')) text = text.replace(/\r\n?/g, '\n');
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
    for (const document of this.#open.toReversed()) this.#drop(document);
    if (this.#inArray && !this.#afterProblem) this.#report({ line: this.#lastStart, problem: CUT_OFF });
    return this.#found.splice(0);
  }

  #append(text: string): void {
    this.#partial += text;
    if (this.#open.reduce((sum, open) => sum + open.text.length, this.#partial.length) <= this.#maxLength) return;
    const limit = `${Math.round(this.#maxLength / 2 ** 20)} MB`;
    const line = this.#open[0]?.line ?? this.#line;
    throw new RangeError(`the document at line ${line} is over ${limit}. Save it as one export request a line`);
  }

  #endLine(): void {
    // JSON cannot hold an escape character, so one is a log's colouring.
    const line = this.#partial.includes('\x1b') ? stripVTControlCharacters(this.#partial) : this.#partial;
    this.#partial = '';
    if (this.#inArray === undefined && /\S/.test(line)) this.#inArray = /^\s*\[\s*(\{|$)/.test(line);
    for (const document of this.#open) {
      const json = document.claim(line);
      if (json === undefined) continue;
      this.#search(json, this.#feed(document, json, 0));
      return;
    }
    this.#search(line, 0);
  }

  /** Opens each object that starts in the line, from `start` on. */
  #search(line: string, start: number): void {
    for (let from = start; from < line.length; ) {
      OBJECT_START.lastIndex = from;
      const at = OBJECT_START.exec(line)?.index ?? line.length;
      const before = line.slice(from, at);
      if (/[^\s,[\]]/.test(before)) this.otherText ??= { line: this.#line, problem: NOT_JSON };
      else if (before.includes(']')) this.#inArray = false;
      if (at === line.length) return;
      if (from === 0 && WITHIN_JSON.test(before) && SPAN_KEY.test(line)) {
        if (!this.#afterProblem) this.#report({ line: this.#line, problem: 'the start of the JSON is missing' });
        return;
      }
      from = this.#begin(new OpenDocument(this.#line, before), line, at, from === 0);
    }
  }

  /** Returns how far into the line the document reaches. */
  #begin(document: OpenDocument, line: string, at: number, isFirst: boolean): number {
    this.#lastStart = this.#line;
    // The usual case, which spares walking the text.
    const whole = isFirst && line.trimEnd().endsWith('}') ? parseJson(line.slice(at)) : undefined;
    const earlier = this.#open.find(({ writer }) => writer === document.writer);
    if (earlier && !(whole && earlier.outlasts(line.slice(at)))) this.#drop(earlier);
    if (whole) {
      this.#accept(document, { line: this.#line, value: whole }, line.length - at);
      return line.length;
    }
    if (this.#open.unshift(document) > MAX_OPEN) this.#drop(this.#open[MAX_OPEN] as OpenDocument);
    const end = this.#feed(document, line, at);
    // Logs are full of JSON that was shortened to fit a line. It must not swallow the lines that follow.
    const { writer, text } = document;
    if (this.#open[0] === document && writer !== '' && text.trimEnd() !== '{' && !TRACES.test(text))
      this.#drop(document);
    return end;
  }

  #feed(document: OpenDocument, json: string, start: number): number {
    const end = document.take(json, start, this.#line);
    if (end === 'open string') this.#drop(document, this.#line, `${CUT_OFF}, or a string lacks its closing quote`);
    if (typeof end !== 'number') return json.length;
    const parsed = parseDocument(document.text, document.line);
    if ('problem' in parsed) {
      this.#drop(document, parsed.line, parsed.problem);
    } else {
      this.#open.splice(this.#open.indexOf(document), 1);
      this.#accept(document, parsed, document.text.length);
    }
    return end;
  }

  #accept({ writer }: OpenDocument, parsed: Document, length: number): void {
    // On its own `{}` is an empty export request, and in a log line it is nothing.
    if (writer !== '' && length === 2) return;
    this.#found.push(parsed);
    if (!WITHIN_JSON.test(writer)) this.#afterProblem = false;
  }

  #drop(document: OpenDocument, line = document.line, problem = CUT_OFF): void {
    this.#open.splice(this.#open.indexOf(document), 1);
    const { writer, text } = document;
    if ((writer === '' && /^\{\s*("|$)/.test(text)) || TRACES.test(text)) this.#report({ line, problem });
    else if (NODE_SPAN.test(text) && this.otherText?.problem !== FROM_NODE) {
      this.otherText = { line: document.line, problem: FROM_NODE };
    } else this.otherText ??= { line: document.line, problem: NOT_JSON };
  }

  #report(problem: Document): void {
    this.#found.push(problem);
    this.#afterProblem = true;
  }
}
