import { messageOf } from '../common/text.ts';
import type { Log } from '../model/log.ts';
import type { Marker } from '../model/span.ts';
import { encodeMarkers } from '../otlp/markers.ts';
import { type Forwarder, Refusal } from './exchange.ts';

const MAX_QUEUED = 10_000;
const MAX_BATCH = 512;
const GATHER_MS = 200;
const FIRST_RETRY_MS = 1_000;
const LONGEST_RETRY_MS = 30_000;

/** Sends marker spans to the upstream. No client holds a copy of them, so the retrying is ours. */
export class MarkerQueue {
  readonly counts = { sent: 0, dropped: 0 };
  readonly #upstream: Forwarder;
  readonly #log: Log;
  /** A batch stays here until its fate is known. */
  readonly #queue: Marker[] = [];
  #failures = 0;
  /** Set from the first marker's arrival until the queue is empty, so that only one send is ever under way. */
  #timer: NodeJS.Timeout | undefined;
  #sending: Promise<void> | undefined;

  constructor(upstream: Forwarder, log: Log) {
    this.#upstream = upstream;
    this.#log = log;
  }

  get size(): number {
    return this.#queue.length;
  }

  add(marker: Marker): void {
    if (!marker.sampled) return;
    if (this.#queue.length >= MAX_QUEUED) this.#drop(1, `${MAX_QUEUED} are waiting for the upstream`);
    else this.#queue.push(marker);
    if (!this.#timer) this.#sendIn(GATHER_MS);
  }

  /** Tries once more to send what is left. */
  async close(): Promise<void> {
    await this.#sending;
    clearTimeout(this.#timer);
    await this.#sendAll();
    clearTimeout(this.#timer);
    if (this.#queue.length > 0) this.#drop(this.#queue.splice(0).length, 'the upstream did not take them by shutdown');
  }

  #sendIn(delayMs: number): void {
    this.#timer = setTimeout(() => {
      this.#sending = this.#sendAll();
    }, delayMs);
  }

  async #sendAll(): Promise<void> {
    while (this.#queue.length > 0) {
      const batch = this.#queue.slice(0, MAX_BATCH);
      try {
        await this.#upstream.send({ telemetry: 'traces', format: 'protobuf', gzip: false, body: encodeMarkers(batch) });
        this.counts.sent += batch.length;
      } catch (error) {
        if (error instanceof Refusal && error.retryable) {
          return this.#sendIn(error.waitMs(++this.#failures, FIRST_RETRY_MS, LONGEST_RETRY_MS));
        }
        // The upstream's own words may quote a span.
        this.#drop(batch.length, error instanceof Refusal ? `refused with ${error.status}` : messageOf(error));
      }
      this.#queue.splice(0, batch.length);
      this.#failures = 0;
    }
    this.#timer = undefined;
  }

  #drop(count: number, why: string): void {
    this.counts.dropped += count;
    this.#log.warnOnce('markers', `Marker spans were dropped (${why}). Alerts are not affected.`);
  }
}
