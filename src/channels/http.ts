import type { Socket } from 'node:net';
import { basicAuth, HttpClient, networkProblem } from '../common/http/client.ts';

export { networkProblem };

/** The path that undici is given, and so the only one that an instrumentation can record. */
const REDACTED = '/redacted';

export interface HttpReply {
  readonly status: number;
  readonly retryAfterMs?: number;
  /** The server's time, from its `Date` header. */
  readonly dateMs?: number;
  readonly text: string;
  /** Only the start of the body came. */
  readonly cut: boolean;
}

/**
 * Posts JSON to a URL whose path is a secret. Alerts are rare, so each gets a connection of its own: there is no stale
 * socket to trip over, and nothing to close later.
 */
export async function postJson(url: URL, json: object, signal: AbortSignal): Promise<HttpReply> {
  signal.throwIfAborted();
  const client = new HttpClient(url, { onSocket: (socket) => putPathBack(socket, url.pathname + url.search) });
  const abort = (): void => client.destroy(signal.reason);
  signal.addEventListener('abort', abort);
  try {
    const { status, headers, body, cut } = await client.post({
      path: REDACTED,
      headers: {
        'user-agent': 'otel-fallback-alert',
        'content-type': 'application/json',
        authorization: basicAuth(url),
      },
      body: JSON.stringify(json),
    });
    const seconds = parseRetryAfter(String(headers['retry-after']));
    const dateMs = Date.parse(String(headers.date)) || undefined;
    return { status, retryAfterMs: seconds ? seconds * 1000 : undefined, dateMs, text: String(body), cut };
  } finally {
    signal.removeEventListener('abort', abort);
    client.destroy();
  }
}

/**
 * undici announces each request's path to whoever listens, and not every listener honours suppressed tracing. So the real
 * path goes in only as the request's head, which is undici's first write, reaches the socket.
 */
function putPathBack(socket: Socket, path: string): void {
  const { write } = socket;
  socket.write = (head: string) => {
    socket.write = write;
    const withPath = head.replace(`${REDACTED} HTTP/1.1`, () => `${path} HTTP/1.1`);
    // Waiting for the reply is no reason for the process to stay alive.
    return socket.write(withPath, 'latin1', () => socket.unref());
  };
}

/** The seconds to wait, from a header that holds seconds or a date. */
export function parseRetryAfter(header: string): number | undefined {
  const seconds = /^\d{1,9}(\.\d+)?$/.test(header) ? Number(header) : (Date.parse(header) - Date.now()) / 1000;
  return Number.isNaN(seconds) ? undefined : Math.max(Math.ceil(seconds), 0);
}

export function isTemporary(status: number): boolean {
  return status === 408 || status === 429 || status >= 500;
}
