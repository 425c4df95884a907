import { AsyncResource } from 'node:async_hooks';

/** Made as the module loads, which is before the app serves a request. */
const OUTSIDE = new AsyncResource('otel-fallback-alert');

/**
 * Runs `work` outside the request whose span led to it. A timer or a send that is started in a span hook would otherwise
 * inherit that request's AsyncLocalStorage, keep its data alive, and run other users' alerts in it.
 */
export function detached<T>(work: () => T): T {
  return OUTSIDE.runInAsyncScope(work);
}
