import { createServer, type IncomingMessage, type OutgoingHttpHeaders, type ServerResponse } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import type { Metric } from '../model/metric.ts';
import { encodeStatus } from '../otlp/status.ts';
import { CONTENT_TYPES, formatOf, isGzip, MAX_REQUEST_BYTES, Refusal, type Telemetry, tooLarge } from './exchange.ts';
import { type Listener, listen } from './listener.ts';
import { metricsPage, PROMETHEUS_TYPE } from './prometheus.ts';
import type { Receiver } from './receiver.ts';
import type { ServeSettings } from './settings.ts';

const PATHS = new Map<string, Telemetry>([
  ['/v1/traces', 'traces'],
  ['/v1/metrics', 'metrics'],
  ['/v1/logs', 'logs'],
]);

const TIMEOUTS = {
  headersTimeout: 10_000,
  requestTimeout: 60_000,
  connectionsCheckingInterval: 2_000,
  // Longer than the Collector's 90 s, so that we never close a connection just as a client reuses it.
  keepAliveTimeout: 120_000,
};

interface Reply {
  readonly status: number;
  readonly headers: OutgoingHttpHeaders;
  readonly body: Buffer | string;
}

/** OTLP/HTTP, the health check and the metrics. */
export function listenHttp(settings: ServeSettings, receiver: Receiver, metrics: () => Metric[]): Promise<Listener> {
  const page = metricsPage(metrics);

  async function route(request: IncomingMessage): Promise<Reply> {
    const path = request.url?.split('?')[0] ?? '';
    const telemetry = PATHS.get(path);
    if (telemetry) return request.method === 'POST' ? receive(request, telemetry, receiver) : only('POST', request);
    if (path !== '/healthz' && path !== '/metrics') {
      return refuse(new Refusal(404, `No such path. OTLP goes to ${[...PATHS.keys()].join(', ')}.`), request);
    }
    if (request.method !== 'GET' && request.method !== 'HEAD') return only('GET, HEAD', request);
    if (path === '/healthz') return receiver.draining ? text(503, 'draining\n') : text(200, 'ok\n');
    const refusal = receiver.authorize(request.headers.authorization);
    return refusal ? refuse(refusal, request) : text(200, page(request), PROMETHEUS_TYPE);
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
      const gzip = isGzip(headers['content-encoding']);
      if (Number(headers['content-length']) > MAX_REQUEST_BYTES) throw tooLarge('more than 64 MiB');
      return (body) => ({ telemetry, format, gzip, body });
    },
  });
  if (outcome instanceof Refusal) return refuse(outcome, request);
  return { status: 200, headers: { 'content-type': CONTENT_TYPES[format ?? 'json'] }, body: outcome };
}

function refuse(refusal: Refusal, request: IncomingMessage, extra: OutgoingHttpHeaders = {}): Reply {
  const { status, message, grpcCode, retryAfter } = refusal;
  const format = formatOf(request.headers['content-type']) ?? 'json';
  const headers: OutgoingHttpHeaders = { ...extra, 'content-type': CONTENT_TYPES[format] };
  if (retryAfter !== undefined) headers['retry-after'] = retryAfter;
  if (status === 401) headers['www-authenticate'] = 'Bearer';
  return { status, headers, body: encodeStatus({ code: grpcCode, message }, format) };
}

function only(methods: string, request: IncomingMessage): Reply {
  return refuse(new Refusal(405, `This path takes only ${methods}.`), request, { allow: methods });
}

function text(status: number, body: string, type = 'text/plain'): Reply {
  return { status, headers: { 'content-type': type }, body };
}
