import { LRUCache } from 'lru-cache';
import type { KeyedRoute } from '../model/signal.ts';
import { formOf } from '../routes/model-form.ts';
import { type KnownRoute, routeKey, sameRoute, showRoute } from '../routes/routes.ts';

const MAX_ROUTES = 1_000;
const MAX_PER_NAME = 100;
/** Where a route that names only the model that answered is listed. It may have been asked for by quite another name. */
const ANY_NAME = '';

/** The fullest account of a route, and the key that it goes by. */
interface Known {
  route: KnownRoute;
  readonly key: string;
}

/**
 * Gives each route one key, across sessions. A failed call's span often says less than an answer's, with no provider or
 * no server, and its incident must still see the answers that end it.
 */
export class RouteKeys {
  readonly #keyed = new WeakMap<KnownRoute, KeyedRoute>();
  /** By the key of each spelling seen. */
  readonly #known = new LRUCache<string, Known>({ max: MAX_ROUTES });
  /** By the bare names of their models, so that an app with a model for each customer does not compare them all. */
  readonly #byName = new LRUCache<string, Known[]>({ max: MAX_ROUTES });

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
    return (this.#known.get(key) ?? this.#add(route, key)).key;
  }

  #add(route: KnownRoute, key: string): Known {
    const names = bareNamesOf(route);
    const candidates = names.includes(ANY_NAME)
      ? [...this.#known.values()].reverse()
      : [...names, ANY_NAME].flatMap((name) => this.#byName.get(name) ?? []);
    const known = candidates.find((one) => sameRoute(one.route, route)) ?? { route, key };
    if (key.length > routeKey(known.route).length) known.route = route;
    this.#known.set(key, known);
    for (const name of names)
      this.#byName.set(name, [...new Set(this.#byName.get(name)).add(known)].slice(-MAX_PER_NAME));
    return known;
  }
}

/** Two spellings of one model have one of these in common. */
function bareNamesOf({ model, doubt }: KnownRoute): string[] {
  const { core, squashed } = formOf(model);
  return doubt === 'request' ? [ANY_NAME] : [core, squashed];
}
