import { getSystemErrorMap } from 'node:util';
import { isRecord, messageOf } from '../../common/text.ts';
import type { ArrivedSpan, Interest } from '../../model/span.ts';
import { OtlpError } from '../../otlp/error.ts';
import { type Document, DocumentSplitter } from './documents.ts';
import { spansOf } from './formats.ts';
import { readText, STDIN } from './text.ts';

export interface Reading {
  readonly interest: Interest;
  /** Gets each problem as `file:line: cause`. */
  onProblem(message: string): void;
  onBytes?(count: number): void;
}

/** This many broken documents in a row mean that the file is something else. */
const GIVE_UP_AFTER = 5;

/** The spans of one file, a document at a time. What is broken is reported and passed over, so it never throws. */
export async function* readFile(path: string, reading: Reading): AsyncGenerator<ArrivedSpan[]> {
  const name = path === STDIN ? 'standard input' : path;
  let brokenInARow = 0;
  try {
    for await (const document of documentsOf(readText(path, reading.onBytes))) {
      const spans = spansOrProblem(document, reading.interest);
      if (typeof spans !== 'string') {
        brokenInARow = 0;
        if (spans.length > 0) yield spans;
      } else if (++brokenInARow < GIVE_UP_AFTER) {
        reading.onProblem(`${name}:${document.line}: ${spans}`);
      } else {
        reading.onProblem(`${name}:${document.line}: ${spans}. The rest of this file was not read`);
        return;
      }
    }
  } catch (error) {
    reading.onProblem(`${name}: ${causeOf(error)}`);
  }
}

async function* documentsOf(texts: AsyncIterable<string>): AsyncGenerator<Document> {
  const splitter = new DocumentSplitter();
  for await (const text of texts) yield* splitter.push(text);
  yield* splitter.end();
}

function spansOrProblem(document: Document, interest: Interest): ArrivedSpan[] | string {
  if ('problem' in document) return document.problem;
  try {
    return spansOf(document.value, interest);
  } catch (error) {
    if (error instanceof OtlpError) return error.message;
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
