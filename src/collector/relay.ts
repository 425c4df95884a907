import { messageOf } from '../common/text.ts';
import type { Stage } from '../engine/stage.ts';
import type { Log } from '../model/log.ts';
import type { Format } from '../otlp/common.ts';
import { OtlpError, OtlpTooLargeError } from '../otlp/error.ts';
import { createTraceReader, type ReadTraces } from '../otlp/traces.ts';
import { toGzip, unpack } from './compression.ts';
import { type Export, emptyResponse, type Forwarder, type Received, Refusal, tooLarge } from './exchange.ts';

/** Takes one request through the engine and on to the upstream. */
export class Relay {
  readonly #stage: Stage;
  readonly #upstream: Forwarder | undefined;
  readonly #log: Log;
  readonly #read: ReadTraces;
  #spans = 0;

  constructor(stage: Stage, upstream: Forwarder | undefined, log: Log) {
    this.#stage = stage;
    this.#upstream = upstream;
    this.#log = log;
    this.#read = createTraceReader(stage.interest);
  }

  /** Spans read so far. */
  get spans(): number {
    return this.#spans;
  }

  /**
   * Resolves to the response's body once the upstream, or the spool, has the request. The engine sees the spans first,
   * so they alert even if the request is then refused.
   *
   * @throws Refusal
   */
  async export({ telemetry, format, compression, body }: Received): Promise<Buffer> {
    const request = { telemetry, format, gzip: compression !== 'identity', body };
    const changed = this.#changedBody(request, compression);
    return this.#upstream?.send(changed ? { ...request, body: changed } : request) ?? emptyResponse(format);
  }

  /** The body to forward in the original's place, if any. */
  #changedBody({ telemetry, format, gzip, body }: Export, compression: string): Buffer | undefined {
    const mustRepack = gzip && compression !== 'gzip';
    if (telemetry !== 'traces' && !mustRepack) return undefined;
    const data = unpack(body, compression);
    const annotated = telemetry === 'traces' ? this.#annotated(data, format) : undefined;
    if (!this.#upstream || !(annotated || mustRepack)) return undefined;
    return gzip ? toGzip(annotated ?? data) : annotated;
  }

  #annotated(data: Buffer, format: Format): Buffer | undefined {
    try {
      const traces = this.#read(data, format);
      this.#spans += traces.spans.length;
      const annotations = this.#stage.ingest(traces.spans);
      return this.#upstream && traces.annotate(annotations);
    } catch (error) {
      if (error instanceof OtlpTooLargeError) throw tooLarge(error.message);
      if (error instanceof OtlpError) throw new Refusal(400, `Not OTLP traces in ${format}: ${error.message}.`);
      this.#log.warnOnce('analysis', `A request is passed on as it came, after an error: ${messageOf(error)}`);
      return undefined;
    }
  }
}
