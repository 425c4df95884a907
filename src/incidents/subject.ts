import { printable } from '../common/text.ts';
import type { Route } from '../model/finding.ts';

const NAME_LENGTH = 120;

/** One service in one environment. */
export interface Deployment {
  readonly service: string;
  readonly environment?: string | undefined;
}

/** One route of one service in one environment, which is what an incident is about. Its names are cut and printable. */
export interface Subject {
  /** A digest of all three, in full. */
  readonly id: string;
  /** A digest of the route and the environment, which the services that share one outage have in common. */
  readonly cause: string;
  readonly service: string;
  readonly environment?: string;
  readonly primary: Route;
}

/** A span that shows some trouble. */
export interface TraceRef {
  readonly traceId: string;
  readonly spanId: string;
  /** Only a sampled trace is in the backend. */
  readonly sampled: boolean;
}

/** Records and messages stay small, whatever a span calls things. */
export function storedName(name: string): string {
  return printable(name, NAME_LENGTH);
}

export function storedRoute({ provider, model, address }: Route): Route {
  const route = { provider: storedName(provider), model: storedName(model) };
  return address === undefined ? route : { ...route, address: storedName(address) };
}

export function traceRef({ traceId, spanId }: Omit<TraceRef, 'sampled'>, sampled: boolean): TraceRef {
  return { traceId: printable(traceId, 32), spanId: printable(spanId, 16), sampled };
}
