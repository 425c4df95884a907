import { AsyncResource } from 'node:async_hooks';

const NAME = 'otel-fallback-alert';
/** Where Node keeps a resource's stores: one symbol for each AsyncLocalStorage up to Node 22, and one for all from 24. */
const NODE_STORES = /^(kResourceStore|context_frame)$/;

interface DenoCore {
  getAsyncContext?(): unknown;
  setAsyncContext?(context: unknown): void;
}

// Bun's resources cannot be emptied, but a finalizer runs in no context there. So a request that loaded the package is let
// go at the next garbage collection. The registry is held until then, or it would be collected before it ran.
let outside: { readonly resource: AsyncResource; readonly registry?: FinalizationRegistry<undefined> } = {
  resource: emptyResource(),
  registry: new FinalizationRegistry(() => {
    outside = { resource: emptyResource() };
  }),
};
outside.registry?.register({}, undefined);

/**
 * Runs `work` outside the request whose span led to it. A timer or a send that is started in a span hook would otherwise
 * inherit that request's AsyncLocalStorage, keep its data alive, and run other users' alerts in it.
 */
export function detached<T>(work: () => T): T {
  // A resource for each call, because `enterWith` in a user's callback writes to the current one.
  return outside.resource.runInAsyncScope(() => new AsyncResource(NAME).runInAsyncScope(work));
}

/**
 * A resource takes the stores of whoever makes it, and an app may first import the package inside a request. No runtime
 * has a public way to leave all stores. If its private way changes, the resource just keeps that one request's.
 */
function emptyResource(): AsyncResource {
  const deno = Reflect.get(globalThis, 'Deno');
  const core: DenoCore | undefined = deno?.[deno.internal]?.core;
  const current = core?.getAsyncContext?.();
  if (current) core?.setAsyncContext?.(undefined);
  const resource = new AsyncResource(NAME);
  if (current) core?.setAsyncContext?.(current);

  for (const key of Object.getOwnPropertySymbols(resource)) {
    if (NODE_STORES.test(key.description ?? '')) Reflect.set(resource, key, undefined);
  }
  return resource;
}
