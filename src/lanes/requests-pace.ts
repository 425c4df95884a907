import type { CallOutcome } from '../model/signal.ts';

const SHORTEST_LIMIT_MS = 60_000;
/** The limit for a route that has given too few answers to go by. */
const FIRST_LIMIT_MS = 10 * 60_000;
const ENOUGH_ANSWERS = 20;
/** What is usual is taken from the latest 200 to 400 answers. */
const ANSWERS_PER_ROUND = 200;
/** Answers that have been late for this long are the route's new pace. */
const LATE_BECOMES_USUAL_MS = 60 * 60_000;
/** A failure that began this long before its route's latest answer did may be left over from trouble that has passed. */
const OVERTAKEN_MS = 60_000;

/** How fast one route of one service usually answers. */
export class Pace {
  /** When its latest answer was asked for. */
  askedMs = 0;
  #answers = 0;
  #slowestMs = 0;
  #slowestBeforeMs = 0;
  #totalMs = 0;
  #totalTokens = 0;
  #lateSinceMs = 0;
  #lastLateMs = 0;
  #lateTookMs = 0;
  /** When the route was first seen to answer again, and when the latest failure that its answers had overtaken ended. */
  #backMs = 0;
  #overtakenMs = 0;

  /** How long a call may take before it has hung, or is late. */
  get limitMs(): number {
    if (this.#answers < ENOUGH_ANSWERS) return FIRST_LIMIT_MS;
    return Math.max(SHORTEST_LIMIT_MS, 2 * this.#slowestMs, 2 * this.#slowestBeforeMs);
  }

  /** Whether a call that is still open has hung. While answers come late, one that has taken as long may be just as slow. */
  hasHung({ startMs, endMs }: CallOutcome): boolean {
    const isSlow = endMs - this.#lastLateMs < this.limitMs;
    return endMs - startMs > Math.max(this.limitMs, isSlow ? 2 * this.#lateTookMs : 0);
  }

  /** Takes in a failure, and says whether it is the tail of past trouble. One that began after the route was back is not. */
  isTail({ startMs, endMs }: CallOutcome): boolean {
    if (this.askedMs - startMs <= OVERTAKEN_MS || this.askedMs > endMs) return false;
    if (startMs > this.#overtakenMs) this.#backMs = this.askedMs;
    this.#overtakenMs = endMs;
    return startMs < this.#backMs;
  }

  /** A stand-in has answered a request. If that took long, the others that are still open may end the same way. */
  rescued(startMs: number, endMs: number): void {
    if (endMs - startMs <= this.limitMs) return;
    this.#lastLateMs = endMs;
    this.#lateTookMs = endMs - startMs;
  }

  /** Takes in an answer, and says whether it was late. A long answer may take long, so time is judged for each token. */
  answered({ startMs, endMs, usage }: CallOutcome): boolean {
    const tookMs = endMs - startMs;
    const tokens = usage?.output || 1;
    if (startMs > this.askedMs || this.askedMs - startMs > LATE_BECOMES_USUAL_MS) this.askedMs = startMs;
    if (tookMs > this.limitMs && tookMs * this.#totalTokens > 3 * this.#totalMs * tokens) {
      if (endMs - this.#lastLateMs > tookMs + FIRST_LIMIT_MS) this.#lateSinceMs = endMs;
      this.#lastLateMs = endMs;
      this.#lateTookMs = tookMs;
      if (endMs - this.#lateSinceMs < LATE_BECOMES_USUAL_MS) return true;
    }
    if (++this.#answers % ANSWERS_PER_ROUND === 0) {
      this.#slowestBeforeMs = this.#slowestMs;
      this.#slowestMs = 0;
      this.#totalMs /= 2;
      this.#totalTokens /= 2;
    }
    this.#slowestMs = Math.max(this.#slowestMs, tookMs);
    this.#totalMs += tookMs;
    this.#totalTokens += tokens;
    return false;
  }
}
