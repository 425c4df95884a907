import { LRUCache } from 'lru-cache';
import { ownCopy, withoutLogin } from '../common/span-text.ts';
import type { CallFacts } from '../model/dialect.ts';
import { type CallRoutes, routesOf } from './routes.ts';

const MAX_MODELS = 1_000;
const MAX_VARIANTS = 16;

interface Entry {
  readonly call: CallFacts;
  readonly askedProvider: string | undefined;
  readonly routes: CallRoutes | undefined;
}

/**
 * Remembers `routesOf`. An app uses a handful of routes, so this spares nearly every call the parsing of names, and lets
 * all lanes on a route share one object. Every name in a route is a copy made here.
 */
export class RouteCache {
  readonly #byModel = new LRUCache<string, Entry[]>({ max: MAX_MODELS });

  get(call: CallFacts, askedProvider?: string): CallRoutes | undefined {
    const model = call.requestModel ?? '';
    let entries = this.#byModel.get(model);
    if (!entries) {
      entries = [];
      this.#byModel.set(ownCopy(model), entries);
    }
    for (const entry of entries) {
      if (entry.askedProvider === askedProvider && sameSpelling(entry.call, call)) return entry.routes;
    }
    const routes = routesOf(spelled(call, safeName), safeName(askedProvider));
    const entry = { call: spelled(call, ownCopy), askedProvider: ownCopy(askedProvider), routes };
    if (entries.push(entry) > MAX_VARIANTS) entries.shift();
    return routes;
  }
}

/** Some libraries name a model or a provider by its URL. */
function safeName(name: string | undefined): string | undefined {
  return ownCopy(name && /:\/\/|:.*@.*[.:]/.test(name) ? withoutLogin(name) : name);
}

/** What `routesOf` reads of a call, with each name passed through `copy`. */
function spelled(call: CallFacts, copy: typeof safeName): CallFacts {
  const { outcome, port, sporadicAddress } = call;
  return {
    outcome,
    provider: copy(call.provider),
    requestModel: copy(call.requestModel),
    responseModel: copy(call.responseModel),
    responseProvider: copy(call.responseProvider),
    address: copy(call.address),
    port,
    sporadicAddress,
  };
}

function sameSpelling(a: CallFacts, b: CallFacts): boolean {
  return (
    a.outcome === b.outcome &&
    a.provider === b.provider &&
    a.responseModel === b.responseModel &&
    a.responseProvider === b.responseProvider &&
    a.address === b.address &&
    a.port === b.port &&
    a.sporadicAddress === b.sporadicAddress
  );
}
