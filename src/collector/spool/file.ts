// A spool file is two lines of text and then the request's body, as it will be sent:
//
//   fallback-alert-spool 1 9f3c01a7        the format's version, and the CRC-32 of all that follows this line
//   {"format":"protobuf","gzip":false}
//
// No header of the client's or for the upstream is in it, since those hold secrets.
import { crc32 } from 'node:zlib';
import { isRecord, parseJson } from '../../common/text.ts';
import type { Export, Telemetry } from '../exchange.ts';

const VERSION = 1;
const FIRST_LINE = /^fallback-alert-spool (\d+)\b(?: ([\da-f]{8})\n)?/;
const FIRST_LINE_BYTES = 64;

/** The file's parts, which spares a copy of the body. */
export function encodeSpoolFile({ format, gzip, body }: Export): Buffer[] {
  const description = Buffer.from(`${JSON.stringify({ format, gzip })}\n`);
  // Given an empty buffer, zlib may answer 0 and not the sum so far.
  const sum = body.length > 0 ? crc32(body, crc32(description)) : crc32(description);
  return [Buffer.from(`fallback-alert-spool ${VERSION} ${sum.toString(16).padStart(8, '0')}\n`), description, body];
}

/** `newer` is a file that a later release wrote. */
export function decodeSpoolFile(file: Buffer, telemetry: Telemetry): Export | 'corrupt' | 'newer' {
  const [line = '', version, sum = ''] = FIRST_LINE.exec(file.toString('latin1', 0, FIRST_LINE_BYTES)) ?? [];
  if (Number(version) > VERSION) return 'newer';
  const rest = file.subarray(line.length);
  if (Number(version) !== VERSION || Number.parseInt(sum, 16) !== crc32(rest)) return 'corrupt';
  const bodyAt = rest.indexOf('\n') + 1;
  const description = parseJson(rest.toString('utf8', 0, bodyAt));
  if (!isRecord(description)) return 'corrupt';
  const { format, gzip } = description;
  if ((format !== 'protobuf' && format !== 'json') || typeof gzip !== 'boolean') return 'corrupt';
  return { telemetry, format, gzip, body: rest.subarray(bodyAt) };
}
