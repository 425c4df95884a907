import type { Call } from '../assemble/call.ts';
import type { KnownRoute } from '../routes/routes.ts';
import { sessionKeyFor } from './reporter.ts';
import type { RouteKeys } from './route-keys.ts';

const MAX_ROUTES = 1_000;
const MAX_SERVICES_PER_ROUTE = 100;
/** How long a route stays familiar after its last such call. */
const FAMILIAR_MS = 6 * 3_600_000;

interface Sighting {
  readonly service: string;
  readonly environment: string | undefined;
  /** The session in which it last stood in. Absent for a usual route. */
  sessionKey: string | undefined;
  atMs: number;
}

/**
 * The routes whose answer after a failure may be no news: in some session of their service they stand in already, or are
 * one of several usual routes. A failover to any other route can be told before its session is known.
 */
export class FamiliarRoutes {
  readonly #keys: RouteKeys;
  readonly #sightings = new Map<string, Sighting[]>();

  constructor(keys: RouteKeys) {
    this.#keys = keys;
  }

  has(route: KnownRoute, call: Call, nowMs: number): boolean {
    return nowMs - this.#sightingOf(route, call).atMs < FAMILIAR_MS;
  }

  addUsual(route: KnownRoute, call: Call, nowMs: number): void {
    const sighting = this.#sightingOf(route, call);
    sighting.sessionKey = undefined;
    sighting.atMs = nowMs;
  }

  addStandIn(route: KnownRoute, call: Call, nowMs: number): void {
    const sighting = this.#sightingOf(route, call);
    sighting.sessionKey = sessionKeyFor(call);
    sighting.atMs = nowMs;
  }

  /** The session has recovered. If it was the last to use the stand-in, that route is news again. */
  removeStandIn(route: KnownRoute, call: Call): void {
    const sighting = this.#sightingOf(route, call);
    if (sighting.sessionKey === sessionKeyFor(call)) sighting.atMs = Number.NEGATIVE_INFINITY;
  }

  #sightingOf(route: KnownRoute, { service, environment }: Call): Sighting {
    const { key } = this.#keys.of(route);
    const sightings = this.#sightings.get(key) ?? [];
    const known = sightings.find((one) => one.service === service && one.environment === environment);
    if (known) return known;
    const sighting = { service, environment, sessionKey: undefined, atMs: Number.NEGATIVE_INFINITY };
    if (this.#sightings.size >= MAX_ROUTES) this.#sightings.clear();
    this.#sightings.set(key, [...sightings, sighting].slice(-MAX_SERVICES_PER_ROUTE));
    return sighting;
  }
}
