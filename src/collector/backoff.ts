import type { Refusal } from './exchange.ts';

const LONGEST_RETRY_AFTER_MS = 300_000;

/** Gaps between attempts that double, or are as long as the upstream asks. */
export class Backoff {
  readonly #firstMs: number;
  readonly #longestMs: number;
  #nextMs: number;

  constructor(firstMs: number, longestMs: number) {
    this.#firstMs = firstMs;
    this.#longestMs = longestMs;
    this.#nextMs = firstMs;
  }

  /** How long to wait after this refusal, in milliseconds. */
  after({ retryAfterSeconds = 0 }: Refusal): number {
    const delayMs = Math.max(this.#nextMs, Math.min(retryAfterSeconds * 1000, LONGEST_RETRY_AFTER_MS));
    this.#nextMs = Math.min(this.#nextMs * 2, this.#longestMs);
    return delayMs;
  }

  reset(): void {
    this.#nextMs = this.#firstMs;
  }
}
