import { type IncomingHttpHeaders, STATUS_CODES } from 'node:http';
import { networkProblem } from '../channels/http.ts';
import { printable } from '../common/text.ts';
import type { Log } from '../model/log.ts';
import { statusMessage } from '../otlp/status.ts';
import { Connections } from './connections.ts';
import { CONTENT_TYPES, type Export, emptyResponse, type Forwarder, formatOf, UpstreamRefusal } from './exchange.ts';
import type { ForwardSettings } from './settings.ts';

const TIMEOUT_MS = 30_000;
const MAX_RESPONSE_BYTES = 2 ** 20;

/** The OTLP/HTTP server that we forward to. It makes one attempt: retrying is for whoever has the data. */
export class Upstream implements Forwarder {
  readonly #settings: ForwardSettings;
  readonly #url: URL;
  readonly #connections: Connections;
  readonly #log: Log;

  constructor(settings: ForwardSettings, log: Log) {
    this.#settings = settings;
    this.#url = new URL(settings.url);
    this.#log = log;
    try {
      this.#connections = new Connections(this.#url, settings.tls);
    } catch (error) {
      throw new Error(`Cannot forward: ${describe(error)}.`);
    }
  }

  /**
   * Resolves to the response's body, in the request's format. It may tell of a partial success.
   *
   * @throws Refusal
   */
  async send(request: Export): Promise<Buffer> {
    const { status, headers, body } = await this.#post(request);
    const format = headers['content-encoding'] ? undefined : formatOf(headers['content-type']);
    // Jaeger's UI, like many a login page, answers 200 on any path. The client would let go of spans that nobody has.
    if (status < 300 && /^text\/html/i.test(String(headers['content-type'])) && /^\s*</.test(String(body))) {
      const problem = 'The upstream answered with a web page, and not as an OTLP receiver does';
      this.#log.warnOnce('upstream page', `${problem}. Point --forward at an OTLP/HTTP port, usually 4318.`);
      throw new UpstreamRefusal(502, `${problem}.`);
    }
    if (status < 300) return format === request.format && body?.length ? body : emptyResponse(request.format);

    const answer = `The upstream answered ${request.telemetry} with ${status} ${STATUS_CODES[status] ?? ''}`.trim();
    const detail = format && body && statusMessage(body, format);
    this.#log.warnOnce(`upstream ${request.telemetry} ${status}`, `${answer}.`);
    const retryAfter = headers['retry-after'];
    // Following a redirect would hand our headers to another host. As 502, the client keeps its data.
    throw new UpstreamRefusal(
      status < 400 ? 502 : status,
      detail ? `${answer}: ${this.#safe(detail)}` : answer,
      retryAfter,
    );
  }

  async close(): Promise<void> {
    this.#connections.destroy();
  }

  async #post({ telemetry, format, gzip, body }: Export): Promise<Answer> {
    const abort = new AbortController();
    const timer = setTimeout(() => abort.abort(), TIMEOUT_MS);
    try {
      const response = await this.#connections.post({
        path: `${this.#url.pathname.replace(/\/$/, '')}/v1/${telemetry}`,
        headers: {
          'user-agent': 'otel-fallback-alert',
          ...this.#settings.headers,
          'content-type': CONTENT_TYPES[format],
          'content-encoding': gzip ? 'gzip' : undefined,
        },
        body,
        signal: abort.signal,
      });
      return { status: response.statusCode ?? 0, headers: response.headers, body: await readSmall(response) };
    } catch (error) {
      const timedOut = abort.signal.aborted;
      const cause = timedOut ? `no answer in ${TIMEOUT_MS / 1000} s` : describe(error);
      this.#log.warnOnce('upstream', `Cannot forward to ${this.#settings.url}: ${cause}.`);
      throw new UpstreamRefusal(timedOut ? 504 : 503, `The upstream cannot be reached: ${cause}.`);
    } finally {
      clearTimeout(timer);
    }
  }

  /** Some servers quote the key that they refused. */
  #safe(text: string): string {
    const secrets = Object.values(this.#settings.headers).map((value) => value.replace(/^\w+ /, ''));
    const hide = (rest: string, secret: string): string => (secret.length < 8 ? rest : rest.replaceAll(secret, '…'));
    return printable(secrets.reduce(hide, text), 500);
  }
}

interface Answer {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer | undefined;
}

/** `undefined` for a body that is too long or cut short. The status stands without it. */
async function readSmall(stream: AsyncIterable<Buffer>): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let length = 0;
  try {
    for await (const chunk of stream) {
      length += chunk.length;
      if (length > MAX_RESPONSE_BYTES) return undefined;
      chunks.push(chunk);
    }
  } catch {
    return undefined;
  }
  return Buffer.concat(chunks);
}

function describe(error: unknown): string {
  const isParseError = String((error as NodeJS.ErrnoException | undefined)?.code).startsWith('HPE_');
  if (isParseError) return 'it does not speak HTTP/1.1, so it may be a gRPC port';
  return printable(networkProblem(error));
}
