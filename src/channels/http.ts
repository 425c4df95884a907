import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import type { Socket } from 'node:net';
import { unescape as decode } from 'node:querystring';
import type { buildConnector, Dispatcher } from 'undici';
import { messageOf } from '../common/text.ts';

/** Node's own 250 ms for each address of a dual-stack host gives up on a link that is merely slow. */
const ADDRESS_TIMEOUT_MS = 2500;
const MAX_REPLY_BYTES = 65_536;
const HIDDEN_PATH = '/redacted';

export interface Reply {
  readonly status: number;
  readonly retryAfterMs?: number;
  /** Cut after about 64 KiB. */
  readonly text: string;
}

/** What undici publishes on its diagnostics channels. */
interface Announcement {
  readonly request: { readonly body: unknown; path: string };
  readonly socket: Socket;
  readonly connectParams: { readonly host: string };
}

let undici: Promise<typeof import('undici')> | undefined;

/** Loading takes over 100 ms, so a channel starts it when it is made, and the first alert does not wait. */
export function loadHttp(): Promise<typeof import('undici')> {
  if (!undici) {
    // undici takes over the app's `fetch` unless Node's own copy has loaded first, which reading this makes it do.
    Reflect.get(globalThis, 'Headers');
    undici = import('undici');
    undici.catch(() => {});
  }
  return undici;
}

/**
 * Posts JSON to a URL whose path is a secret. Alerts are rare, so each gets a connection of its own: there is no stale
 * socket to trip over, and nothing to close later.
 */
export async function postJson(url: URL, json: object, signal: AbortSignal): Promise<Reply> {
  const { EnvHttpProxyAgent } = await loadHttp();
  signal.throwIfAborted();
  const connect = { signal, autoSelectFamily: true, autoSelectFamilyAttemptTimeout: ADDRESS_TIMEOUT_MS };
  const agent = new EnvHttpProxyAgent({ connect, proxyTls: connect as buildConnector.BuildOptions });
  const body = Buffer.from(JSON.stringify(json));
  const headers = { 'content-type': 'application/json', ...basicAuth(url) };
  const stopHiding = hidePath(body, url);
  try {
    return await read(
      await agent.request({ origin: url.origin, path: HIDDEN_PATH, method: 'POST', headers, body, signal }),
    );
  } finally {
    stopHiding();
    agent.destroy().catch(() => {});
  }
}

/** Says why a request failed. Connecting to every address of a host fails with an error that has only a code. */
export function networkProblem(error: unknown): string {
  const code = (error as NodeJS.ErrnoException | undefined)?.code;
  const message = messageOf(error);
  if (message.startsWith('Invalid URL')) return 'HTTPS_PROXY or HTTP_PROXY is not a URL such as http://proxy:3128';
  if (code === 'ERR_SSL_WRONG_VERSION_NUMBER') return 'that port does not speak TLS, so its URL may need http://';
  return message || (code ?? 'network error');
}

/**
 * Instrumentations read a request's path from undici's diagnostics channels, and not all of them honour suppressed
 * tracing. So the request has its real path only from when a connection is ready until its first line is written.
 */
function hidePath(body: Buffer, url: URL): () => void {
  let unsent: Announcement['request'] | undefined;
  const listeners = Object.entries({
    'undici:request:create'(message: unknown): void {
      const { request } = message as Announcement;
      if (request.body === body) unsent = request;
    },
    'undici:client:connected'(message: unknown): void {
      // The proxy's connections, and the app's own, are announced here too.
      if (unsent && (message as Announcement).connectParams.host === url.host) unsent.path = url.pathname + url.search;
    },
    'undici:client:sendHeaders'(message: unknown): void {
      const { request, socket } = message as Announcement;
      if (request !== unsent) return;
      request.path = HIDDEN_PATH;
      unsent = undefined;
      // Waiting for the reply is no reason for the process to stay alive.
      socket.unref();
    },
  });
  for (const [name, listener] of listeners) subscribe(name, listener);
  return () => {
    for (const [name, listener] of listeners) unsubscribe(name, listener);
  };
}

function basicAuth({ username, password }: URL): { authorization?: string } {
  if (!username && !password) return {};
  return { authorization: `Basic ${Buffer.from(decode(`${username}:${password}`)).toString('base64')}` };
}

async function read({ statusCode, headers, body }: Dispatcher.ResponseData): Promise<Reply> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > MAX_REPLY_BYTES) break;
  }
  const seconds = parseRetryAfter(String(headers['retry-after']));
  return {
    status: statusCode,
    retryAfterMs: seconds ? seconds * 1000 : undefined,
    text: Buffer.concat(chunks).toString(),
  };
}

/** The seconds to wait, from a header that holds seconds or a date. */
export function parseRetryAfter(header: string): number | undefined {
  const seconds = /^\d{1,9}$/.test(header) ? Number(header) : Math.ceil((Date.parse(header) - Date.now()) / 1000);
  return Number.isNaN(seconds) ? undefined : Math.max(seconds, 0);
}

export function isTemporary(status: number): boolean {
  return status === 408 || status === 429 || status >= 500;
}
