import { createReadStream } from 'node:fs';
import { finished } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import { STDIN, startsWith } from './text.ts';

export type Bytes = AsyncIterable<Buffer>;

const HEAD_BYTES = 256;
const GZIP = '1f8b';

/**
 * Runs `read` on a file's content, unzipped if it is gzipped, and closes the file afterwards. `head` is the content's
 * first bytes, which tell its format: names play no part.
 */
export async function* withContent<T>(
  path: string,
  onBytes: ((count: number) => void) | undefined,
  read: (head: Buffer, content: Bytes) => AsyncIterable<T>,
): AsyncGenerator<T> {
  const source = path === STDIN ? process.stdin : createReadStream(path);
  try {
    const [head, bytes] = await peek(counted(source, onBytes));
    yield* startsWith(head, GZIP) ? read(...(await peek(unzipped(bytes)))) : read(head, bytes);
  } finally {
    source.destroy();
  }
}

async function* counted(bytes: Bytes, onBytes?: (count: number) => void): Bytes {
  for await (const chunk of bytes) {
    onBytes?.(chunk.length);
    yield chunk;
  }
}

/** Not a pipeline, which on an error drops what it holds: all that came before a cut must still be read. */
async function* unzipped(bytes: Bytes): Bytes {
  const output: Buffer[] = [];
  let wake = (): void => {};
  let failure: unknown;
  const gunzip = createGunzip({ chunkSize: 64 * 1024 }).on('data', (chunk) => output.push(chunk));
  const done = finished(gunzip).catch((error) => {
    failure = error;
    wake();
  });
  try {
    for await (const chunk of bytes) {
      await new Promise<void>((resolve) => {
        wake = resolve;
        gunzip.write(chunk, () => resolve());
      });
      yield* output.splice(0);
      if (failure) break;
    }
    gunzip.end();
    await done;
    yield* output;
    if (failure) throw failure;
  } finally {
    gunzip.destroy();
  }
}

/** The first bytes of a stream, and the whole stream again. */
async function peek(bytes: Bytes): Promise<[head: Buffer, whole: Bytes]> {
  const rest = bytes[Symbol.asyncIterator]();
  let start = Buffer.alloc(0);
  while (start.length < HEAD_BYTES) {
    const next = await rest.next();
    if (next.done) break;
    start = Buffer.concat([start, next.value]);
  }
  async function* whole(): Bytes {
    yield start;
    yield* { [Symbol.asyncIterator]: () => rest };
  }
  return [start.subarray(0, HEAD_BYTES), whole()];
}
