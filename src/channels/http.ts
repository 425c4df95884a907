import type { Socket } from 'node:net';
import { connect, forwardingError, networkProblem, ProxyError, TunnelRefused } from './http/connect.ts';
import { basicAuth, type HeaderFields, readBody, readHead, requestHead } from './http/message.ts';
import { proxyFor } from './http/proxy.ts';
import { SocketReader } from './http/socket-reader.ts';

export { networkProblem };

const MAX_REPLY_BYTES = 65_536;

export interface HttpReply {
  readonly status: number;
  readonly retryAfterMs?: number;
  /** The first 64 KiB of the body. */
  readonly text: string;
}

/**
 * Posts JSON to a URL whose path is a secret, through the proxy that the environment names. It follows no redirect.
 *
 * The request is written straight to a socket. Every HTTP client is watched by some instrumentation that records URLs,
 * and not all of those honour suppressed tracing. Alerts are rare, so each gets a connection of its own: there is no
 * stale socket to trip over, and nothing to close later.
 */
export async function postJson(
  url: URL,
  json: object,
  signal: AbortSignal,
  headers: HeaderFields = {},
): Promise<HttpReply> {
  const body = Buffer.from(JSON.stringify(json));
  const path = url.pathname + url.search;
  const fields = {
    host: url.host,
    'user-agent': 'otel-fallback-alert',
    'content-type': 'application/json',
    authorization: basicAuth(url),
    ...headers,
    'content-length': String(body.length),
    connection: 'close',
  };
  const head = requestHead('POST', path, fields);
  const proxy = proxyFor(url);
  try {
    return await exchange(await connect(url, { proxy, signal }), head, body);
  } catch (error) {
    if (!(proxy && error instanceof TunnelRefused)) throw error;
    const forwarded = requestHead('POST', url.origin + path, { ...fields, 'proxy-authorization': basicAuth(proxy) });
    const reply = await connect(proxy, { signal })
      .then((socket) => exchange(socket, forwarded, body))
      .catch((cause) => Promise.reject(new ProxyError(proxy, networkProblem(cause))));
    const refusal = forwardingError(proxy, url, reply.status);
    if (refusal) throw refusal;
    return reply;
  }
}

async function exchange(socket: Socket, request: Buffer, body: Buffer): Promise<HttpReply> {
  try {
    // Waiting for the reply is no reason for the process to stay alive.
    socket.write(Buffer.concat([request, body]), () => socket.unref());
    const reader = new SocketReader(socket);
    const head = await readHead(reader);
    const seconds = parseRetryAfter(head.fields.get('retry-after') ?? '');
    return {
      status: head.status,
      retryAfterMs: seconds ? seconds * 1000 : undefined,
      text: String(await readBody(reader, head, MAX_REPLY_BYTES)),
    };
  } finally {
    socket.destroy();
  }
}

/** The seconds to wait, from a header that holds seconds or a date. */
export function parseRetryAfter(header: string): number | undefined {
  const seconds = /^\d{1,9}$/.test(header) ? Number(header) : Math.ceil((Date.parse(header) - Date.now()) / 1000);
  return Number.isNaN(seconds) ? undefined : Math.max(seconds, 0);
}

export function isTemporary(status: number): boolean {
  return status === 408 || status === 429 || status >= 500;
}
