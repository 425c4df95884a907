import { LRUCache } from 'lru-cache';

const MAX_ROUTES = 10_000;
/** How long a route stays known after its last such call. */
const KNOWN_MS = 6 * 3_600_000;

/**
 * The routes whose answer after a failure may be no news: in some session of their service they stand in already, or are
 * one of several usual routes. A failover to any other route can be told before its session is known.
 */
export class FamiliarRoutes {
  readonly #seen = new LRUCache<string, { readonly by: string; readonly atMs: number }>({
    maxSize: MAX_ROUTES,
    sizeCalculation: () => 1,
  });

  has(route: string, nowMs: number): boolean {
    return nowMs - (this.#seen.get(route)?.atMs ?? Number.NEGATIVE_INFINITY) < KNOWN_MS;
  }

  /** `by` names the session that showed it. */
  add(route: string, by: string, atMs: number): void {
    this.#seen.set(route, { by, atMs });
  }

  remove(route: string, by: string): void {
    if (this.#seen.get(route)?.by === by) this.#seen.delete(route);
  }
}
