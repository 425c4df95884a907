import type { Deployment } from '../common/by-route.ts';
import { digest } from '../common/digest.ts';
import { printable } from '../common/text.ts';
import type { Route } from '../model/finding.ts';
import type { KeyedRoute } from '../model/signal.ts';
import type { Subject, TraceRef } from '../model/stored.ts';

const NAME_LENGTH = 120;

export function subjectOf(audience: string, { service, environment }: Deployment, { key, route }: KeyedRoute): Subject {
  return {
    id: audience + digest(service, environment, key),
    service: storedName(service),
    environment: environment && storedName(environment),
    route: storedRoute(route),
  };
}

/** Records and messages stay small, whatever a span calls things. */
export function storedName(name: string): string {
  return printable(name, NAME_LENGTH);
}

export function storedRoute({ provider, model, address }: Route): Route {
  if (address === undefined) return { provider: storedName(provider), model: storedName(model) };
  return { provider: storedName(provider), model: storedName(model), address: storedName(address) };
}

export function traceRef({ traceId, spanId }: Omit<TraceRef, 'sampled'>, sampled: boolean): TraceRef {
  return { traceId: printable(traceId, 32), spanId: printable(spanId, 16), sampled };
}
