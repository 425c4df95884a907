// Says in which request's context each alert is sent, and whether the requests' stores are freed afterwards.
import { AsyncLocalStorage } from 'node:async_hooks';
import { createRequire } from 'node:module';
import { context, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { TracerProvider } from '@opentelemetry/sdk-trace';
import { turn } from './turn.mjs';

const requests = new AsyncLocalStorage();
const [stores, sentIn] = [[], []];
const nap = () => new Promise((resolve) => setTimeout(resolve, 10));

function request(user, work) {
  const store = { user };
  stores.push(new WeakRef(store));
  return new Promise((resolve) => setTimeout(() => requests.run(store, async () => resolve(await work()))));
}

async function collectGarbage() {
  for (let round = 0; round < 5; round++) {
    await nap();
    if (globalThis.Bun) Bun.gc(true);
    else globalThis.gc();
  }
}

const loaders = {
  import: () => import('otel-fallback-alert'),
  require: () => createRequire(import.meta.url)('otel-fallback-alert'),
};
const { FallbackAlertProcessor } = await loaders[process.env.LOAD]();

const channels = [{ name: 'mine', send: () => void sentIn.push(requests.getStore()?.user ?? 'none') }];
const provider = new TracerProvider({ spanProcessors: [new FallbackAlertProcessor({ channels })] });
context.setGlobalContextManager(new AsyncLocalStorageContextManager());
trace.setGlobalTracerProvider(provider);

await request('alice', () => turn('alice'));
await request('bob', () => turn('bob'));
while (sentIn.length < 2) await nap();
await collectGarbage();
console.log(JSON.stringify({ sentIn, kept: stores.flatMap((store) => store.deref()?.user ?? []) }));
await provider.shutdown();
