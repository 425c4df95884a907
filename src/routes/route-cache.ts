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
 * all lanes on a route share one object.
 */
export class RouteCache {
  readonly #byModel = new Map<string | undefined, Entry[]>();

  get(call: CallFacts, askedProvider?: string): CallRoutes | undefined {
    let entries = this.#byModel.get(call.requestModel);
    if (!entries) {
      if (this.#byModel.size >= MAX_MODELS) this.#byModel.clear();
      entries = [];
      this.#byModel.set(call.requestModel, entries);
    }
    for (const entry of entries) {
      if (entry.askedProvider === askedProvider && sameSpelling(entry.call, call)) return entry.routes;
    }
    const routes = routesOf(call, askedProvider);
    if (entries.push({ call, askedProvider, routes }) > MAX_VARIANTS) entries.shift();
    return routes;
  }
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
