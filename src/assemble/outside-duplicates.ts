import { LRUCache } from 'lru-cache';
import type { CallSpan, InFlight } from './trace.ts';

const MAX_NOTES = 10_000;
const MINUTE_MS = 60_000;

/**
 * A framework that does not pass its context on leaves the client's span for each call beside its own. With no parent
 * around the two, or with the framework's spans made on a shared queue, it is in another trace and has no session. It
 * would tell every failover a second time.
 */
export class OutsideDuplicates {
  readonly #frameworkScopes: ReadonlySet<string>;
  readonly #inFlight: InFlight | undefined;
  /** The models that each service has called through such a framework, with the minute of each call, and those services. */
  readonly #models = new LRUCache<string, true>({ maxSize: MAX_NOTES, sizeCalculation: () => 1 });

  constructor(frameworkScopes: ReadonlySet<string>, inFlight: InFlight | undefined) {
    this.#inFlight = inFlight;
    this.#frameworkScopes = frameworkScopes;
  }

  note(span: CallSpan): void {
    if (!this.#frameworkScopes.has(span.scope)) return;
    this.#models.set(keyOf(span, 0), true).set(span.service, true);
  }

  /** Whether the framework's span for it may be in the next batch. */
  mayCome(span: CallSpan): boolean {
    if (this.#inFlight || span.place.parentless !== 'bare' || span.place.session !== undefined) return false;
    return this.#models.has(span.service) && !this.#frameworkScopes.has(span.scope) && !this.has(span);
  }

  has(span: CallSpan): boolean {
    const { place, scope, trace } = span;
    if ((place.session ?? trace.session) !== undefined || this.#frameworkScopes.has(scope)) return false;
    if (this.#models.size > 0 && [-1, 0, 1].some((minutes) => this.#models.has(keyOf(span, minutes)))) return true;
    // A model's first call ends before the framework's span has named it.
    return place.parentless !== undefined && this.#inFlight?.hasOutsideDuplicate(span) === true;
  }
}

function keyOf({ service, call, endMs }: CallSpan, minutes: number): string {
  return `${service}\n${call.requestModel}\n${Math.floor(endMs / MINUTE_MS) + minutes}`;
}
