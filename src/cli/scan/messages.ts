import zlib from 'node:zlib';
import { OtlpError } from '../../otlp/error.ts';
import { REQUEST } from '../../otlp/fields.ts';
import { Wire } from '../../otlp/wire.ts';
import type { Bytes } from './bytes.ts';
import { isBinary, startsWith } from './text.ts';

/** One export request of a binary file, and where in the file it starts. */
export interface Message {
  readonly offset: number;
  readonly data: Buffer;
}

/** Given a few bytes from the start of a message, says how many to drop and how many it takes in all. */
type Framing = (head: Buffer) => { readonly skip: number; readonly length: number } | undefined;

const MAX_MESSAGE_BYTES = 256 * 2 ** 20;
/** Enough for either framing, and less than any message that holds a span. */
const FRAME_HEAD_BYTES = 8;
const ZSTD = '28b52ffd';
const OPEN_OBJECT = 0x7b;

/** The Collector's file exporter puts four bytes of length before each request. */
const lengthFirst: Framing = (head) => {
  const first = head[4];
  const plausible = first === REQUEST.resourceSpans || first === OPEN_OBJECT || startsWith(head.subarray(4), ZSTD);
  return plausible || head.readUInt32BE(0) === 0 ? { skip: 4, length: 4 + head.readUInt32BE(0) } : undefined;
};

/** The bodies of requests, with nothing between them. Each resource's spans are a whole request in themselves. */
const bare: Framing = (head) => {
  if (head[0] !== REQUEST.resourceSpans) return undefined;
  const wire = new Wire(head);
  wire.pos = 1;
  try {
    return { skip: 0, length: wire.enter(Number.POSITIVE_INFINITY) };
  } catch {
    return undefined;
  }
};

/** How a file that starts with `head` keeps its messages apart. `undefined` if it is not such a file. */
export function framingOf(head: Buffer): Framing | undefined {
  if (head.length < FRAME_HEAD_BYTES) return undefined;
  if (head[0] === REQUEST.resourceSpans) return isBinary(head) ? bare : undefined;
  const length = head.readUInt32BE(0);
  // Text starts with a byte of 9 or more, which as a length would be over 128 MiB.
  return length > 0 && length < 2 ** 27 && lengthFirst(head) ? lengthFirst : undefined;
}

/**
 * Cuts a stream into its messages, holding one at a time.
 *
 * @throws Error where the stream is cut off or damaged, since nothing says where the next message starts.
 */
export async function* messagesOf(bytes: Bytes, framing: Framing): AsyncGenerator<Message> {
  let chunks: Buffer[] = [];
  let held = 0;
  let needed = FRAME_HEAD_BYTES;
  let offset = 0;
  for await (const chunk of bytes) {
    chunks.push(chunk);
    held += chunk.length;
    if (held < needed) continue;
    let rest = Buffer.concat(chunks, held);
    needed = FRAME_HEAD_BYTES;
    while (rest.length >= needed) {
      const frame = framing(rest.subarray(0, FRAME_HEAD_BYTES));
      if (!frame || frame.length > MAX_MESSAGE_BYTES) {
        throw new Error(`no export request starts at byte ${offset}. The rest of this file was not read`);
      }
      if (frame.length > rest.length) {
        needed = frame.length;
      } else {
        yield { offset, data: rest.subarray(frame.skip, frame.length) };
        offset += frame.length;
        rest = rest.subarray(frame.length);
      }
    }
    chunks = [rest];
    held = rest.length;
  }
  // Editors and `echo` add a line end.
  if (held >= FRAME_HEAD_BYTES || Buffer.concat(chunks).toString().trim() !== '') {
    throw new Error(`the export request at byte ${offset} is cut off`);
  }
}

/**
 * With `compression: zstd` the Collector packs each message by itself, in a file that the `zstd` program cannot open.
 *
 * @throws OtlpError when the message is damaged, and Error when this Node cannot unpack it.
 */
export function unpacked(data: Buffer): Buffer {
  if (!startsWith(data.subarray(0, 4), ZSTD)) return data;
  const { zstdDecompressSync } = zlib as { zstdDecompressSync?(data: Buffer, options: object): Buffer };
  if (!zstdDecompressSync) {
    throw new Error("this is a Collector's file with `compression: zstd`, which takes Node 22.15 or later to read");
  }
  try {
    return zstdDecompressSync(data, { maxOutputLength: MAX_MESSAGE_BYTES });
  } catch {
    throw new OtlpError('the zstd data is damaged, or unpacks to more than 256 MB');
  }
}

/** With `format: json` and compression, the Collector frames JSON as it does protobuf. */
export function isJson(data: Buffer): boolean {
  return data[0] === OPEN_OBJECT;
}
