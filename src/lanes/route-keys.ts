import type { KeyedRoute } from '../model/signal.ts';
import { type KnownRoute, routeKey, sameRoute, showRoute } from '../routes/routes.ts';

const MAX_ROUTES = 1_000;

/**
 * Gives each route one key, across sessions. A failed call's span often says less than an answer's, with no provider or
 * no server, and its incident must still see the answers that end it.
 */
export class RouteKeys {
  readonly #keyed = new WeakMap<KnownRoute, KeyedRoute>();
  /** By the key of each spelling seen: the fullest account of its route, and the key that the route goes by. */
  readonly #known = new Map<string, { route: KnownRoute; readonly key: string }>();

  of(route: KnownRoute): KeyedRoute {
    let keyed = this.#keyed.get(route);
    if (!keyed) {
      keyed = { key: this.#keyOf(route), route: showRoute(route) };
      this.#keyed.set(route, keyed);
    }
    return keyed;
  }

  /** For a route in the place of `primary`. Another model behind the same alias needs a key of its own. */
  ofStandIn(route: KnownRoute, primary: KnownRoute): KeyedRoute {
    const keyed = this.of(route);
    if (keyed.key !== this.of(primary).key || sameRoute(route, primary)) return keyed;
    return {
      key: `${keyed.key}|${route.served ?? route.model}|${route.address ?? ''}:${route.port ?? ''}`,
      route: showRoute(route, true),
    };
  }

  #keyOf(route: KnownRoute): string {
    const key = routeKey(route);
    if (route.doubt === 'provider') return key;
    let known = this.#known.get(key);
    if (!known) {
      if (this.#known.size >= MAX_ROUTES) this.#known.clear();
      known = [...this.#known.values()].find((one) => sameRoute(one.route, route)) ?? { route, key };
      if (key.length > routeKey(known.route).length) known.route = route;
      this.#known.set(key, known);
    }
    return known.key;
  }
}
