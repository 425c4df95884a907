// All of this is synchronous: only one request is ever unpacked at a time, which is what bounds memory.
import zlib, { type ZlibOptions } from 'node:zlib';
import { messageOf } from '../common/text.ts';
import { MAX_REQUEST_BYTES, Refusal, tooLarge } from './exchange.ts';

type Unpack = (body: Buffer, options: ZlibOptions) => Buffer;

const MAX_CHUNK = 8 * 2 ** 20;
/** Node has it from 22.15 on. Of a body that is cut short it gives the start, and no error. */
const { zstdDecompressSync } = zlib as { zstdDecompressSync?: Unpack };

const UNPACKERS = new Map<string, Unpack>([
  ['identity', (body) => body],
  // A gzip stream ends with its full size. With room for all of it, zlib needs one pass and no copy.
  ['gzip', (body, options) => zlib.gunzipSync(body, { ...options, chunkSize: chunkFor(lastWord(body) + 1) })],
  ['deflate', zlib.inflateSync],
  ...(zstdDecompressSync ? [['zstd', zstdDecompressSync] as const] : []),
]);

export const COMPRESSIONS: readonly string[] = [...UNPACKERS.keys()];

/**
 * One of `COMPRESSIONS`, from `content-encoding` or `grpc-encoding`.
 *
 * @throws Refusal
 */
export function compressionOf(header: unknown): string {
  const name = String(header || 'identity').toLowerCase();
  if (UNPACKERS.has(name)) return name;
  const advice = name === 'zstd' ? ' For zstd, run the stage on Node 22.15 or later.' : '';
  throw new Refusal(415, `The compression must be one of ${COMPRESSIONS.join(', ')}.${advice}`);
}

/** @throws Refusal */
export function unpack(body: Buffer, compression: string, maxOutputLength = MAX_REQUEST_BYTES): Buffer {
  try {
    return body.length === 0 ? body : (UNPACKERS.get(compression) as Unpack)(body, { maxOutputLength });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') throw tooLarge('more than 64 MiB, unzipped');
    throw new Refusal(400, `The body is not valid ${compression}: ${messageOf(error)}.`);
  }
}

export function toGzip(data: Buffer): Buffer {
  return zlib.gzipSync(data, { level: zlib.constants.Z_BEST_SPEED, chunkSize: chunkFor(data.length >> 2) });
}

function lastWord(body: Buffer): number {
  return body.length >= 4 ? body.readUInt32LE(body.length - 4) : 0;
}

function chunkFor(bytes: number): number {
  return Math.min(Math.max(bytes, zlib.constants.Z_DEFAULT_CHUNK), MAX_CHUNK);
}
