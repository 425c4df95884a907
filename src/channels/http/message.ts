// HTTP/1.1 on the wire (RFC 9112), as far as one request on a connection of its own needs it.
import { unescape as decode } from 'node:querystring';
import type { SocketReader } from './socket-reader.ts';

const MAX_HEAD_LINES = 256;

/** A field that is `undefined` is left out. */
export type HeaderFields = Readonly<Record<string, string | undefined>>;

export interface ReplyHead {
  readonly status: number;
  /** By their names in lower case. */
  readonly fields: ReadonlyMap<string, string>;
}

/** Of two fields whose names differ only in case, the later is sent. */
export function requestHead(method: string, target: string, fields: HeaderFields): Buffer {
  const lines = [`${method} ${target} HTTP/1.1`];
  for (const [name, value] of new Map(Object.entries(fields).map(([name, value]) => [name.toLowerCase(), value]))) {
    if (value === undefined) continue;
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name)) throw new Error("a header's name has a character that HTTP forbids");
    if (/[^\t -~\x80-\xff]/.test(value)) throw new Error(`the ${name} header has a character that HTTP forbids`);
    lines.push(`${name}: ${value}`);
  }
  return Buffer.from(`${lines.join('\r\n')}\r\n\r\n`, 'latin1');
}

/** The value of an authorization header, for a URL that has a user name or a password. */
export function basicAuth({ username, password }: URL): string | undefined {
  if (!username && !password) return undefined;
  return `Basic ${Buffer.from(decode(`${username}:${password}`)).toString('base64')}`;
}

/** Reads up to the body, past any interim reply such as 100 Continue. */
export async function readHead(reader: SocketReader): Promise<ReplyHead> {
  const notHttp = 'the other side does not speak HTTP/1.1';
  // Another protocol's greeting may never end its line.
  if (String(await reader.peek(1)) !== 'H') throw new Error(notHttp);
  let head: { status: number; fields: Map<string, string> } | undefined;
  for (let count = 0; count < MAX_HEAD_LINES; count++) {
    const line = await reader.line();
    if (!head) {
      const status = /^HTTP\/1\.\d ([1-9]\d\d)(?: |$)/.exec(line)?.[1];
      if (!status) throw new Error(notHttp);
      head = { status: Number(status), fields: new Map() };
    } else if (line) {
      const [name = '', ...value] = line.split(':');
      head.fields.set(name.toLowerCase(), value.join(':').trim());
    } else if (head.status < 200) head = undefined;
    else return head;
  }
  throw new Error('the reply has too many headers');
}

/** Reads the body, or as much of it as the limit allows. */
export async function readBody(reader: SocketReader, { status, fields }: ReplyHead, maxBytes: number): Promise<Buffer> {
  if (status === 204 || status === 304) return Buffer.alloc(0);
  if (/chunked$/i.test(fields.get('transfer-encoding') ?? '')) return readChunks(reader, maxBytes);
  const length = fields.get('content-length') ?? '';
  return /^\d+$/.test(length) ? reader.bytes(Math.min(Number(length), maxBytes)) : reader.rest(maxBytes);
}

async function readChunks(reader: SocketReader, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  for (let room = maxBytes; room > 0; ) {
    const size = Number.parseInt(await reader.line(), 16);
    if (!(size >= 0)) throw new Error('a chunk of the reply has no size');
    if (size === 0) break;
    // A copy, as a slice would keep all that was read with it.
    chunks.push(Buffer.from(await reader.bytes(Math.min(size, room))));
    room -= size;
    if (room > 0) await reader.line();
  }
  return Buffer.concat(chunks);
}
