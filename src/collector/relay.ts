import { messageOf } from '../common/text.ts';
import type { Stage } from '../engine/stage.ts';
import type { Log } from '../model/log.ts';
import { OtlpError, OtlpTooLargeError } from '../otlp/error.ts';
import { createTraceReader, type ReadTraces } from '../otlp/traces.ts';
import { type Export, emptyResponse, type Forwarder, Refusal, tooLarge } from './exchange.ts';
import { deflate, inflate } from './gzip.ts';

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
  async export(request: Export): Promise<Buffer> {
    const annotated = request.telemetry === 'traces' ? this.#analyse(request) : undefined;
    return this.#upstream?.send(annotated ? { ...request, body: annotated } : request) ?? emptyResponse(request.format);
  }

  /** The body to forward in the original's place, if any. */
  #analyse({ body, format, gzip }: Export): Buffer | undefined {
    const data = gzip && body.length > 0 ? inflate(body) : body;
    try {
      const traces = this.#read(data, format);
      this.#spans += traces.spans.length;
      const annotations = this.#stage.ingest(traces.spans);
      const annotated = this.#upstream && traces.annotate(annotations);
      return annotated && gzip ? deflate(annotated) : annotated;
    } catch (error) {
      if (error instanceof OtlpTooLargeError) throw tooLarge(error.message);
      if (error instanceof OtlpError) throw new Refusal(400, `Not OTLP traces in ${format}: ${error.message}.`);
      this.#log.warnOnce('analysis', `A request is passed on as it came, after an error: ${messageOf(error)}`);
      return undefined;
    }
  }
}
