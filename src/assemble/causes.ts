import { SLACK_MS } from '../common/clock-slack.ts';
import type { SpanFacts } from '../model/dialect.ts';
import type { CallSpan } from './trace.ts';

const MAX_CAUSES = 32;
const RECENT_MS = 60_000;

export type Cause = NonNullable<SpanFacts['cause']>;

/** Some libraries say why a call failed in a span of its own, perhaps in another trace, just before the next attempt. */
export class Causes {
  readonly #recent: { readonly service: string; readonly atMs: number; readonly cause: Cause }[] = [];

  add(service: string, atMs: number, cause: Cause): void {
    if (this.#recent.push({ service, atMs, cause: structuredClone(cause) }) > MAX_CAUSES) this.#recent.shift();
  }

  /** The latest that was stated before the call began. */
  before({ service, startMs }: CallSpan): Cause | undefined {
    if (this.#recent.length === 0) return undefined;
    const isBefore = (atMs: number): boolean => atMs <= startMs + SLACK_MS && startMs - atMs < RECENT_MS;
    return this.#recent.findLast((one) => one.service === service && isBefore(one.atMs))?.cause;
  }
}
