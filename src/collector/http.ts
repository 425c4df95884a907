import { createServer, type IncomingMessage, type OutgoingHttpHeaders, type ServerResponse } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { encodeStatus } from '../otlp/status.ts';
import { isLoopback } from './address.ts';
import { compressionOf } from './compression.ts';
import { CONTENT_TYPES, formatOf, MAX_REQUEST_BYTES, Refusal, type Telemetry, tooLarge } from './exchange.ts';
import { type Listener, listen } from './listener.ts';
import type { Receiver } from './receiver.ts';
import type { ServeSettings } from './settings.ts';

const PATHS = new Map<string, Telemetry>([
  ['/v1/traces', 'traces'],
  ['/v1/metrics', 'metrics'],
  ['/v1/logs', 'logs'],
]);
const WHERE_OTLP_GOES = `OTLP goes to ${[...PATHS.keys()].join(', ')}.`;

/** The challenges of a page. The first makes a browser ask for a password. */
const LOGINS = ['Basic realm="fallback-alert", charset="UTF-8"', 'Bearer'];

const TIMEOUTS = {
  headersTimeout: 10_000,
  requestTimeout: 60_000,
  connectionsCheckingInterval: 2_000,
  // Longer than the Collector's 90 s, so that we never close a connection just as a client reuses it.
  keepAliveTimeout: 120_000,
};

export interface Reply {
  readonly status: number;
  readonly headers: OutgoingHttpHeaders;
  readonly body: Buffer | string;
}

/** What answers GET and HEAD on one path. */
export interface Page {
  /** Whether it may be read without the bearer token. */
  readonly public?: boolean;
  get(request: IncomingMessage): Reply | Promise<Reply>;
}

/** OTLP/HTTP, and the pages, by path. */
export function listenHttp(
  settings: ServeSettings,
  receiver: Receiver,
  pages: ReadonlyMap<string, Page>,
): Promise<Listener> {
  async function route(request: IncomingMessage): Promise<Reply> {
    const path = request.url?.split('?')[0] ?? '';
    const telemetry = PATHS.get(path);
    if (telemetry) return request.method === 'POST' ? receive(request, telemetry, receiver) : only('POST', request);
    const page = pages.get(path);
    if (!page) return refuse(new Refusal(404, `No such path. ${WHERE_OTLP_GOES}`), request);
    if (request.method !== 'GET' && request.method !== 'HEAD') return only('GET, HEAD', request, WHERE_OTLP_GOES);
    const refusal = page.public ? undefined : refuseReader(request, settings, receiver);
    if (!refusal) return page.get(request);
    return refuse(refusal, request, refusal.status === 401 ? { 'www-authenticate': LOGINS } : {});
  }

  // Node reads and discards a body that we refused unread, so a client that is still writing gets to see why.
  const handle = (request: IncomingMessage, response: ServerResponse): void => {
    route(request)
      .then(({ status, headers, body }) => {
        if (receiver.draining) response.setHeader('connection', 'close');
        response.writeHead(status, { ...headers, 'content-length': Buffer.byteLength(body) }).end(body);
      })
      .catch(() => response.destroy());
  };
  const server = settings.tls
    ? createSecureServer({ ...TIMEOUTS, ...settings.tls, handshakeTimeout: TIMEOUTS.headersTimeout }, handle)
    : createServer(TIMEOUTS, handle);
  return listen(server, settings.listen, '--listen');
}

async function receive(request: IncomingMessage, telemetry: Telemetry, receiver: Receiver): Promise<Reply> {
  const { headers } = request;
  const format = formatOf(headers['content-type']);
  const outcome = await receiver.receive({
    transport: 'http',
    telemetry,
    authorization: headers.authorization,
    stream: request,
    framing: 0,
    open() {
      if (!format) throw new Refusal(415, `Content-Type must be ${Object.values(CONTENT_TYPES).join(' or ')}.`);
      const compression = compressionOf(headers['content-encoding']);
      if (Number(headers['content-length']) > MAX_REQUEST_BYTES) throw tooLarge('more than 64 MiB');
      return (body) => ({ telemetry, format, compression, body });
    },
  });
  if (outcome instanceof Refusal) return refuse(outcome, request);
  return { status: 200, headers: { 'content-type': CONTENT_TYPES[format ?? 'json'] }, body: outcome };
}

/** Why a request may not read a page, if it may not. A browser gives the token as the password of any user. */
function refuseReader(
  { headers: { authorization, host } }: IncomingMessage,
  { token, listen }: ServeSettings,
  receiver: Receiver,
): Refusal | undefined {
  if (token !== undefined) {
    const login = /^basic +(.*)$/i.exec(authorization ?? '')?.[1];
    const password = login && String(Buffer.from(login, 'base64')).replace(/^[^:]*:/, '');
    return receiver.authorize(password ? `Bearer ${password}` : authorization);
  }
  // A web site can point its own name at 127.0.0.1, and its script may then read whatever answers there.
  if (host === undefined || !isLoopback(listen.host) || isLoopback(host.replace(/:\d+$/, ''))) return undefined;
  return new Refusal(
    403,
    'The Host must be localhost or a loopback address. To use another name, set FALLBACK_ALERT_BEARER_TOKEN.',
  );
}

function refuse(refusal: Refusal, request: IncomingMessage, extra: OutgoingHttpHeaders = {}): Reply {
  const { status, message, grpcCode, retryAfter } = refusal;
  const format = formatOf(request.headers['content-type']) ?? 'json';
  const headers: OutgoingHttpHeaders = { ...extra, 'content-type': CONTENT_TYPES[format] };
  if (retryAfter !== undefined) headers['retry-after'] = retryAfter;
  if (status === 401) headers['www-authenticate'] ??= 'Bearer';
  return { status, headers, body: encodeStatus({ code: grpcCode, message }, format) };
}

function only(methods: string, request: IncomingMessage, advice = ''): Reply {
  return refuse(new Refusal(405, `This path takes only ${methods}. ${advice}`.trim()), request, { allow: methods });
}

export function text(status: number, body: string, type = 'text/plain'): Reply {
  return { status, headers: { 'content-type': type }, body };
}
