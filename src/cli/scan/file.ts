import { getSystemErrorMap } from 'node:util';
import { isRecord, messageOf } from '../../common/text.ts';
import type { ArrivedSpan, Interest } from '../../model/span.ts';
import { OtlpError } from '../../otlp/error.ts';
import { readJsonSpans } from '../../otlp/json.ts';
import { isOtherSignal } from '../../otlp/other-signals.ts';
import { createTraceReader } from '../../otlp/traces.ts';
import { type Bytes, withContent } from './bytes.ts';
import { DocumentSplitter } from './documents.ts';
import { requestOf, whatElse } from './formats.ts';
import { framingOf, isJson, type Message, messagesOf, unpacked } from './messages.ts';
import type { Document } from './parse.ts';
import { decoderFor, STDIN } from './text.ts';

export interface Reading {
  readonly interest: Interest;
  /** Gets each problem as `file:line: cause`. */
  onProblem(message: string): void;
  onBytes?(count: number): void;
}

/** The spans of one export request, or what is wrong with it, as it follows the file's name: `:12: cause`. */
type Part = ArrivedSpan[] | string;

/** This many broken documents in a row mean that the file is something else. */
const GIVE_UP_AFTER = 5;

/** The spans of one file, a document at a time. What is broken is reported and passed over, so it never throws. */
export async function* readFile(
  path: string,
  { interest, onProblem, onBytes }: Reading,
): AsyncGenerator<ArrivedSpan[]> {
  const name = path === STDIN ? 'standard input' : path;
  const parts = withContent(path, onBytes, (head, content) => {
    const framing = framingOf(head);
    return framing
      ? binaryParts(messagesOf(content, framing), interest)
      : textParts(content, decoderFor(head), interest);
  });
  let brokenInARow = 0;
  try {
    for await (const part of parts) {
      if (typeof part !== 'string') {
        brokenInARow = 0;
        if (part.length > 0) yield part;
      } else if (++brokenInARow < GIVE_UP_AFTER) {
        onProblem(name + part);
      } else {
        onProblem(`${name}${part}. The rest of this file was not read`);
        return;
      }
    }
  } catch (error) {
    onProblem(`${name}: ${causeOf(error)}`);
  }
}

async function* binaryParts(messages: AsyncIterable<Message>, interest: Interest): AsyncGenerator<Part> {
  const read = createTraceReader(interest);
  for await (const message of messages) {
    yield orProblem(`: the export request at byte ${message.offset}`, () => {
      const data = unpacked(message.data);
      if (isJson(data)) return [...read(data, 'json').spans];
      return isOtherSignal(data) ? [] : [...read(data, 'protobuf').spans];
    });
  }
}

/** What is not traces is taken for the rest of a log. It is a problem only when the file holds nothing else. */
async function* textParts(content: Bytes, decode: (chunk: Buffer) => string, interest: Interest): AsyncGenerator<Part> {
  const splitter = new DocumentSplitter();
  const dockerLines = new DocumentSplitter();
  let holdsTraces = false;
  let firstOther: string | undefined;

  function* partsOf(documents: Document[]): Generator<Part> {
    for (const document of documents) {
      const place = `:${document.line}`;
      const fields = 'value' in document && isRecord(document.value) ? document.value : {};
      // Docker's own log files wrap each line of output in an object.
      if (typeof fields.log === 'string' && 'stream' in fields) {
        yield* partsOf(dockerLines.push(fields.log));
        continue;
      }
      const part = orProblem(place, () => {
        if ('problem' in document) throw new OtlpError(document.problem);
        const request = requestOf(fields);
        return request && readJsonSpans(request, interest);
      });
      holdsTraces ||= part !== undefined;
      if (part !== undefined) yield part;
      else firstOther ??= `${place}: ${whatElse(fields)}`;
    }
  }

  for await (const chunk of content) yield* partsOf(splitter.push(decode(chunk)));
  yield* partsOf(splitter.end());
  yield* partsOf(dockerLines.end());
  if (holdsTraces) return;
  const otherText = splitter.otherText ?? dockerLines.otherText;
  if (firstOther) yield firstOther;
  else if (otherText) yield `:${otherText.line}: ${otherText.problem}`;
}

function orProblem<T>(place: string, read: () => T): T | string {
  try {
    return read();
  } catch (error) {
    if (error instanceof OtlpError) return `${place}: ${error.message}`;
    throw error;
  }
}

function causeOf(error: unknown): string {
  const { code, errno } = isRecord(error) ? error : {};
  if (code === 'EISDIR') return 'this is a directory. Name the files in it, as in traces/*.json';
  if (code === 'Z_BUF_ERROR') return 'the gzip data is cut off';
  if (String(code).startsWith('Z_')) return 'the gzip data is damaged';
  return getSystemErrorMap().get(Number(errno))?.[1] ?? messageOf(error);
}
