import { AsyncResource } from 'node:async_hooks';

const NAME = 'otel-fallback-alert';

/** A resource takes the stores of whoever makes it. So if a request is the first to import the package, that one is kept. */
const outside = new AsyncResource(NAME);

/**
 * Runs `work` outside the request whose span led to it. A timer or a send that is started in a span hook would otherwise
 * inherit that request's AsyncLocalStorage, keep its data alive, and run other users' alerts in it.
 */
export function detached<T>(work: () => T): T {
  // A resource for each call, because `enterWith` in a user's callback writes to the current one.
  return outside.runInAsyncScope(() => new AsyncResource(NAME).runInAsyncScope(work));
}
