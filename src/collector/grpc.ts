// Unary gRPC, straight on HTTP/2. A gRPC library reads and inflates a whole message before its handler runs, which would
// put it outside our memory budget, and would cost a second compression for every request that we leave as it is.
import {
  createSecureServer,
  createServer,
  type IncomingHttpHeaders,
  type ServerHttp2Session,
  type ServerHttp2Stream,
} from 'node:http2';
import { encodeStatus } from '../otlp/status.ts';
import type { Address } from './address.ts';
import { COMPRESSIONS, compressionOf } from './compression.ts';
import { type Received, Refusal, type Telemetry } from './exchange.ts';
import { type Listener, listen } from './listener.ts';
import type { Receiver } from './receiver.ts';
import type { ServeSettings } from './settings.ts';

const METHODS = new Map<string, Telemetry>([
  ['/opentelemetry.proto.collector.trace.v1.TraceService/Export', 'traces'],
  ['/opentelemetry.proto.collector.metrics.v1.MetricsService/Export', 'metrics'],
  ['/opentelemetry.proto.collector.logs.v1.LogsService/Export', 'logs'],
]);

/** One byte that says whether the message is compressed, and four of length. */
const PREFIX = 5;
const WINDOW_BYTES = 2 ** 20;
const IDLE_MS = 120_000;
/** How long a client has to read its answer, and to stop sending. */
const LINGER_MS = 10_000;
const OPTIONS = { settings: { initialWindowSize: WINDOW_BYTES, maxConcurrentStreams: 100 } };
const HEADERS = { ':status': 200, 'content-type': 'application/grpc', 'grpc-accept-encoding': COMPRESSIONS.join() };

export function listenGrpc(address: Address, tls: ServeSettings['tls'], receiver: Receiver): Promise<Listener> {
  const sessions = new Set<ServerHttp2Session>();
  const server = tls ? createSecureServer({ ...OPTIONS, ...tls, handshakeTimeout: 10_000 }) : createServer(OPTIONS);
  server.on('session', (session: ServerHttp2Session) => {
    sessions.add(session);
    session.once('close', () => sessions.delete(session));
    session.once('connect', () => session.destroyed || session.setLocalWindowSize(4 * WINDOW_BYTES));
    session.setTimeout(IDLE_MS, () => session.close());
  });
  server.on('stream', (stream: ServerHttp2Stream, headers: IncomingHttpHeaders) => {
    // A reset stream also closes, which is all that the intake needs to know.
    stream.on('error', () => {});
    call(stream, headers, receiver)
      .then((outcome) => respond(stream, outcome, isGrpc(headers)))
      .catch(() => stream.destroy());
  });
  return listen(server, address, '--grpc-listen', () => {
    for (const session of sessions) session.close();
  });
}

async function call(
  stream: ServerHttp2Stream,
  headers: IncomingHttpHeaders,
  receiver: Receiver,
): Promise<Buffer | Refusal> {
  if (!isGrpc(headers)) {
    const problem = 'This port takes only gRPC: a POST with the type application/grpc. OTLP/HTTP has its own port.';
    return receiver.turnAway(new Refusal(415, problem));
  }
  const telemetry = METHODS.get(headers[':path'] ?? '');
  if (!telemetry) return new Refusal(404, "No such method. This port takes OTLP's Export calls.");
  return receiver.receive({
    transport: 'grpc',
    telemetry,
    authorization: headers.authorization,
    stream,
    framing: PREFIX,
    open() {
      if (!/^application\/grpc(\+proto)?($|;)/.test(headers['content-type'] ?? '')) {
        throw new Refusal(415, 'The only message format supported is protobuf.');
      }
      const compression = compressionOf(headers['grpc-encoding']);
      return (body) => unframe(body, telemetry, compression);
    },
  });
}

function isGrpc(headers: IncomingHttpHeaders): boolean {
  return headers[':method'] === 'POST' && /^application\/grpc($|[+;])/.test(headers['content-type'] ?? '');
}

function unframe(body: Buffer, telemetry: Telemetry, compression: string): Received {
  if (body.length < PREFIX || body.readUInt32BE(1) !== body.length - PREFIX) {
    throw new Refusal(400, 'The call does not hold exactly one message.');
  }
  const compressed = body[0] !== 0;
  if (compressed && compression === 'identity') {
    throw new Refusal(400, 'The message is compressed, but the call names no grpc-encoding.');
  }
  return {
    telemetry,
    format: 'protobuf',
    compression: compressed ? compression : 'identity',
    body: body.subarray(PREFIX),
  };
}

function respond(stream: ServerHttp2Stream, outcome: Buffer | Refusal, inGrpc: boolean): void {
  if (stream.destroyed || stream.closed) return;
  const linger = setTimeout(() => stream.destroy(), LINGER_MS).unref();
  stream.once('close', () => clearTimeout(linger)).resume();
  // gRPC tells of an error under the status 200, which any other client would take for success.
  if (outcome instanceof Refusal && !inGrpc) {
    stream.respond({ ':status': outcome.status, 'content-type': 'text/plain' });
    if (stream.writable) stream.end(`${outcome.message}\n`);
    return;
  }
  if (outcome instanceof Refusal) {
    const { grpcCode: code, message, retryable } = outcome;
    const retryAfterSeconds = retryable ? outcome.retryAfterSeconds : undefined;
    const status = {
      'grpc-status': code,
      'grpc-message': encodeURI(message),
      'grpc-status-details-bin': encodeStatus({ code, message, retryAfterSeconds }, 'protobuf').toString('base64'),
    };
    stream.respond({ ...HEADERS, ...status }, { endStream: true });
    return;
  }
  const prefix = Buffer.alloc(PREFIX);
  prefix.writeUInt32BE(outcome.length, 1);
  stream.respond(HEADERS, { waitForTrailers: true });
  stream.once('wantTrailers', () => stream.sendTrailers({ 'grpc-status': 0 }));
  stream.end(Buffer.concat([prefix, outcome]));
}
