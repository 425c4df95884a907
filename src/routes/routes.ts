import type { CallFacts, NamedRoute } from '../model/dialect.ts';
import type { Route } from '../model/finding.ts';
import { isPublicApi, sameServer, serverOf } from './hosts.ts';
import { formOf } from './model-form.ts';
import { alikeModels, compareAnswer, mayAnswerAs, mayDeploy, sameModel } from './model-names.ts';
import { providerKey, providerName, sameProvider, UNKNOWN_PROVIDER } from './providers.ts';
import { makerOf, provenProvider, shownProvider } from './shown-provider.ts';

/** A route with all that is known of it. Lanes store these, so they are plain data. */
export interface KnownRoute {
  /** As the spans name it, which is often the client library. `showRoute` gives the name for people. */
  readonly provider: string;
  /** The name asked for, or the model that answered in its place. */
  readonly model: string;
  /** The snapshot that answered, or the model behind an alias. */
  readonly served?: string;
  readonly alias?: boolean;
  readonly address?: string;
  readonly port?: number;
  /** Its library names the server on some calls only, so the address is no part of its key. */
  readonly sporadicAddress?: boolean;
  /**
   * What the spans leave in doubt.
   * - `request`: nothing says what was asked for, so only the answering models can be compared.
   * - `provider`: another model answered than the one asked for, and the provider named may be wrong.
   */
  readonly doubt?: 'request' | 'provider';
}

/** Both ends of a call. They are one object unless another model answered than the one asked for. */
export interface CallRoutes {
  readonly asked: KnownRoute;
  readonly answered: KnownRoute;
  /** The key of `answered`. */
  readonly key: string;
}

/** `undefined` for a call that names no model. */
export function routesOf(call: CallFacts, askedProvider: string | undefined): CallRoutes | undefined {
  const { requestModel } = call;
  const served = call.outcome === 'answered' ? call.responseModel : undefined;
  const model = requestModel ?? call.responseModel;
  if (model === undefined) return undefined;
  const route: KnownRoute = {
    provider: providerName(call.provider),
    model,
    ...serverOf(call),
    sporadicAddress: call.sporadicAddress,
  };
  const both = (one: KnownRoute): CallRoutes => ends(one, one);
  if (requestModel === undefined) return both({ ...route, doubt: 'request' });
  const asker = providerName(askedProvider ?? call.provider);
  const answerer = providerName(call.responseProvider ?? call.provider);
  if (call.outcome === 'answered' && !sameProvider(asker, answerer)) {
    // A library fell back within one span. The answering provider's name is a guess, unless nothing else changed.
    const doubt = alikeModels(model, served ?? model) ? 'request' : 'provider';
    return ends({ provider: asker, model }, { ...route, provider: answerer, model: served ?? model, doubt });
  }
  if (served === undefined) return both(route);

  const answer = compareAnswer(model, served);
  if (answer === 'silent') return both(route);
  if (answer === 'same') return both({ ...route, served });
  // On Azure every name is a deployment's, however much it looks like a model's.
  if (answer === 'alias' || (providerKey(route.provider) === 'azure' && mayDeploy(model, served))) {
    return both({ ...route, served, alias: true });
  }
  return ends(route, { ...route, model: served, doubt: 'provider' });
}

function ends(asked: KnownRoute, answered: KnownRoute): CallRoutes {
  return { asked, answered, key: routeKey(answered) };
}

export function sameRoute(a: KnownRoute, b: KnownRoute): boolean {
  if (a === b) return true;
  if (a.doubt !== 'provider' && b.doubt !== 'provider' && !sameHost(a, b)) return false;
  if (a.doubt || b.doubt) {
    return alikeModels(a.served ?? a.model, b.served ?? b.model) || mayBeAnswer(a, b) || mayBeAnswer(b, a);
  }
  if (!sameModel(a.model, b.model)) return false;
  // A vendor's own name moves from snapshot to snapshot. That is no change, behind an alias or not.
  return !(a.alias || b.alias) || !a.served || !b.served || sameButForSnapshot(a.served, b.served);
}

/** One names only the model that answered, and the other only a name that was asked for and may stand for it. */
function mayBeAnswer(answer: KnownRoute, request: KnownRoute): boolean {
  return answer.doubt === 'request' && !request.doubt && !request.served && mayAnswerAs(request.model, answer.model);
}

/** The same provider, and the same server where both name one. */
export function sameHost(a: KnownRoute, b: KnownRoute): boolean {
  if (!sameServer(a, b)) return false;
  if (sameProvider(a.provider, b.provider)) return true;
  // The last release stored a framework's name as a provider's.
  const proven = (route: KnownRoute): string => provenProvider(providerName(route.provider), serverOf(route));
  return sameProvider(proven(a), proven(b));
}

/** Whether a user's name for a route, such as a setting's, fits it: as the spans spell it, or as findings show it. */
export function answersTo(route: KnownRoute, { provider, model }: NamedRoute): boolean {
  const named = providerName(provider);
  const isNamed = (name: string): boolean =>
    sameProvider(named, name) && (model !== undefined || name !== UNKNOWN_PROVIDER);
  if (provider !== undefined && !isNamed(route.provider) && !isNamed(showRoute(route).provider)) return false;
  return model === undefined || alikeModels(model, route.model) || alikeModels(model, route.served ?? route.model);
}

/** One name was asked for both times, and the model behind it is another. */
export function changedBehindAlias(before: KnownRoute, now: KnownRoute): boolean {
  return (now.alias || before.alias) === true && sameModel(before.model, now.model) && sameHost(before, now);
}

/** Of two accounts of one route, the one that leaves less in doubt. */
export function betterKnown(held: KnownRoute, seen: KnownRoute): KnownRoute {
  if (held === seen || (seen.doubt && !held.doubt) || (held.address && !seen.address && !held.doubt)) return held;
  return seen;
}

/** Both ends of a move, as a finding shows them. */
export function showMove(from: KnownRoute, to: KnownRoute): [Route, Route] {
  const oneAlias = changedBehindAlias(from, to);
  const onlyPort = from.address === to.address && from.port !== to.port && sameModel(from.model, to.model);
  return [showRoute(from, oneAlias, onlyPort), showRoute(to, oneAlias, onlyPort)];
}

/** Calls and lanes share their routes, so what is worked out for one is kept with it. */
function perRoute<T>(workOut: (route: KnownRoute) => T): (route: KnownRoute) => T {
  const known = new WeakMap<KnownRoute, T>();
  return (route) => {
    let value = known.get(route);
    if (value === undefined) {
      value = workOut(route);
      known.set(route, value);
    }
    return value;
  };
}

const shownHost = perRoute((route) => {
  const server = serverOf(route);
  return {
    ...server,
    provider: shownProvider(providerName(route.provider), route.model, server, route.doubt === 'provider'),
  };
});

export function showRoute(route: KnownRoute, behindAlias = false, withPort = false): Route {
  const { provider, address, port } = shownHost(route);
  const named = route.alias && !behindAlias ? route.model : (route.served ?? route.model);
  const model = named.startsWith(`${provider}/`) ? named.slice(provider.length + 1) : named;
  if (address === undefined) return { provider, model };
  return { provider, model, address: withPort && port ? `${address}:${port}` : address };
}

/** Equal for the spellings of one route, and for its failures and its answers: nothing that only an answer tells is in it. */
export const routeKey = perRoute((route): string => {
  const server = route.sporadicAddress ? {} : serverOf(route);
  const { address, port } = server;
  const proven = provenProvider(providerName(route.provider), server);
  const provider = proven === UNKNOWN_PROVIDER ? (makerOf(route.model) ?? proven) : proven;
  const { core, size, qualifiers } = formOf(route.model);
  // A free tier runs out while the paid one goes on answering.
  const model = core + size + (qualifiers.includes('free') ? ' free' : '');
  const host = address === undefined || isPublicApi(address) ? '' : `${address}:${port ?? 443}`;
  return [providerKey(provider), model, host].join('|');
});

function sameButForSnapshot(a: string, b: string): boolean {
  return alikeModels(a, b) || (formOf(a).core === formOf(b).core && formOf(a).size === formOf(b).size);
}
