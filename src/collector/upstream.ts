import { STATUS_CODES } from 'node:http';
import { HttpClient, networkProblem, type Reply } from '../common/http/client.ts';
import { printable } from '../common/text.ts';
import type { Log } from '../model/log.ts';
import { statusMessage } from '../otlp/status.ts';
import {
  CONTENT_TYPES,
  type Export,
  emptyResponse,
  type Forwarder,
  formatOf,
  Refusal,
  type Telemetry,
  UpstreamRefusal,
} from './exchange.ts';
import type { ForwardSettings } from './settings.ts';

const TIMEOUT_MS = 30_000;
/** Hiding shorter words would garble a message, and they are no keys. */
const SHORTEST_SECRET = 6;

/**
 * The OTLP/HTTP server that we forward to. It makes one attempt: retrying is for whoever has the data. A path or a query
 * may hold a key, so only a URL's origin is ever shown.
 */
export class Upstream implements Forwarder {
  readonly #settings: ForwardSettings;
  /** By origin. */
  readonly #clients = new Map<string, HttpClient>();
  readonly #secrets: readonly string[];
  readonly #log: Log;

  constructor(settings: ForwardSettings, log: Log) {
    this.#settings = settings;
    this.#secrets = secretsIn(settings);
    this.#log = log;
    try {
      for (const url of Object.values(settings.urls))
        this.#clients.set(url.origin, new HttpClient(url, { tls: settings.tls }));
    } catch (error) {
      throw new Error(`Cannot forward: ${this.#describe(error)}.`);
    }
  }

  /**
   * Resolves to the response's body, in the request's format. It may tell of a partial success.
   *
   * @throws Refusal
   */
  async send(request: Export): Promise<Buffer> {
    const { status, headers, body, cut } = await this.#post(request);
    const format = cut || headers['content-encoding'] ? undefined : formatOf(headers['content-type']);
    // Jaeger's UI, like many a login page, answers 200 on any path. The client would let go of spans that nobody has.
    if (status < 300 && /^text\/html/i.test(String(headers['content-type'])) && /^\s*</.test(String(body))) {
      const problem = 'The upstream answered with a web page, and not as an OTLP receiver does';
      this.#log.warnOnce('upstream page', `${problem}. Point --forward at an OTLP/HTTP port, usually 4318.`);
      throw new UpstreamRefusal(502, `${problem}.`);
    }
    if (status < 300) return format === request.format && body.length > 0 ? body : emptyResponse(request.format);

    const answer = `The upstream answered ${request.telemetry} with ${status} ${STATUS_CODES[status] ?? ''}`.trim();
    const detail = format && statusMessage(body, format);
    this.#log.warnOnce(`upstream ${request.telemetry} ${status}`, `${answer}.${adviceFor(status, request.telemetry)}`);
    // Following a redirect would hand our headers to another host. As 502, the client keeps its data.
    throw new UpstreamRefusal(
      status < 400 ? 502 : status,
      detail ? `${answer}: ${this.#safe(detail)}` : answer,
      [headers['retry-after']].flat()[0],
    );
  }

  close(): void {
    for (const client of this.#clients.values()) client.destroy(new Error('the stage is shutting down'));
  }

  async #post({ telemetry, format, gzip, body }: Export): Promise<Reply> {
    const url = this.#settings.urls[telemetry];
    const client = url && this.#clients.get(url.origin);
    if (!client) throw new Refusal(404, `Only traces are forwarded. Set --forward to forward ${telemetry} too.`);
    // Not `AbortSignal.timeout`, whose timer would outlive each request by half a minute.
    const abort = new AbortController();
    const timer = setTimeout(() => abort.abort(), TIMEOUT_MS);
    try {
      return await client.post({
        path: url.pathname + url.search,
        headers: {
          'user-agent': 'otel-fallback-alert',
          ...this.#settings.headers,
          'content-type': CONTENT_TYPES[format],
          'content-encoding': gzip ? 'gzip' : undefined,
        },
        body,
        signal: abort.signal,
      });
    } catch (error) {
      const timedOut = abort.signal.aborted;
      const cause = timedOut ? `no answer in ${TIMEOUT_MS / 1000} s` : this.#describe(error);
      this.#log.warnOnce('upstream', `Cannot forward to ${url.origin}: ${cause}.`);
      throw new UpstreamRefusal(timedOut ? 504 : 503, `The upstream cannot be reached: ${cause}.`);
    } finally {
      clearTimeout(timer);
    }
  }

  #describe(error: unknown): string {
    const isParseError = error instanceof Error && error.name === 'HTTPParserError';
    return isParseError ? 'it does not speak HTTP/1.1, so it may be a gRPC port' : printable(networkProblem(error));
  }

  /** Some servers quote the key that they refused, or the path that they lack. */
  #safe(text: string): string {
    return printable(
      this.#secrets.reduce((rest, secret) => rest.replaceAll(secret, '…'), text),
      500,
    );
  }
}

function adviceFor(status: number, telemetry: Telemetry): string {
  if (status === 401 || status === 403) return ' Check the key in FALLBACK_ALERT_FORWARD_HEADERS.';
  return status === 404 && telemetry === 'traces'
    ? ' Check --forward, or name the exact URL with --forward-traces.'
    : '';
}

/** Longest first, so that none is left in pieces. */
function secretsIn({ urls, headers }: ForwardSettings): string[] {
  const inHeaders = Object.values(headers).flatMap((value) => {
    const login = /^basic (.*)/i.exec(value)?.[1] ?? '';
    return [value.replace(/^\w+ /, ''), ...Buffer.from(login, 'base64').toString().split(':')];
  });
  const inUrls = Object.values(urls).flatMap(({ pathname, search, searchParams }) => [
    ...pathname.replace(/\/v1\/(traces|metrics|logs)$/, '').split('/'),
    ...search.split(/[&=]/).slice(1),
    ...searchParams.values(),
  ]);
  return [...inHeaders, ...inUrls]
    .filter(({ length }) => length >= SHORTEST_SECRET)
    .sort((a, b) => b.length - a.length);
}
