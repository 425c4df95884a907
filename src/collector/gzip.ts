// Both are synchronous: only one request is ever inflated at a time, which is what bounds memory.
import { constants, gunzipSync, gzipSync } from 'node:zlib';
import { messageOf } from '../common/text.ts';
import { MAX_REQUEST_BYTES, Refusal, tooLarge } from './exchange.ts';

const MAX_CHUNK = 8 * 2 ** 20;

/** @throws Refusal */
export function inflate(body: Buffer): Buffer {
  // A gzip stream ends with its full size. With room for all of it, zlib needs one pass and no copy.
  const size = body.length >= 4 ? body.readUInt32LE(body.length - 4) : 0;
  try {
    return gunzipSync(body, { maxOutputLength: MAX_REQUEST_BYTES, chunkSize: chunkFor(size + 1) });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') throw tooLarge('more than 64 MiB, unzipped');
    throw new Refusal(400, `The body is not valid gzip: ${messageOf(error)}.`);
  }
}

export function deflate(body: Buffer): Buffer {
  return gzipSync(body, { level: constants.Z_BEST_SPEED, chunkSize: chunkFor(body.length >> 2) });
}

function chunkFor(bytes: number): number {
  return Math.min(Math.max(bytes, constants.Z_DEFAULT_CHUNK), MAX_CHUNK);
}
