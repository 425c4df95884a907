// Nothing of ours may run in a request's AsyncLocalStorage, or keep its store alive.
import { AsyncLocalStorage, createHook } from 'node:async_hooks';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, onTestFinished, test } from 'vitest';
import { FallbackAlertProcessor } from '../src/sdk/processor.ts';
import { CLAUDE, FAILOVER, GPT, startAgent } from './support/agent.mjs';
import { startTelegram } from './support/telegram.ts';

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');
const requests = new AsyncLocalStorage();

/** These are over before the request goes on. */
const FLEETING = new Set(['PROMISE', 'TickObject', 'Microtask', 'RANDOMBYTESREQUEST']);

/** Lists every timer, socket and file request that is started inside a request, by the line that started it. */
function watchResources() {
  const started = new Set();
  const hook = createHook({
    init(_, type) {
      if (FLEETING.has(type) || !requests.getStore()) return;
      const { stackTraceLimit } = Error;
      Error.stackTraceLimit = 30;
      const place = /\/src\/[\w/-]+\.ts:\d+/.exec(new Error().stack.replaceAll(/.*node_modules.*/g, ''));
      Error.stackTraceLimit = stackTraceLimit;
      if (place) started.add(`${type} at ${place}`);
    },
  }).enable();
  onTestFinished(() => void hook.disable());
  return started;
}

function stateFolder() {
  const stateDir = mkdtempSync(join(tmpdir(), 'context-'));
  onTestFinished(() => rmSync(stateDir, { recursive: true }));
  return { stateDir };
}

test.each([
  ['in memory', () => ({})],
  ['in a folder', stateFolder],
])("with state %s, no timer or send runs in a request's store or keeps it", async (_, state) => {
  const telegram = await startTelegram();
  const sentIn = [];
  const channels = [{ name: 'mine', send: () => void sentIn.push(requests.getStore()) }];
  const options = { telegram: telegram.options, channels, flushTimeoutMs: 1, logger: { warn() {} }, ...state() };
  const { provider, turn } = startAgent(FallbackAlertProcessor, options, { keepSpans: false });
  onTestFinished(() => provider.shutdown().then(telegram.close));
  const started = watchResources();
  const stores = [];
  function request(user, work) {
    const store = { user };
    stores.push(new WeakRef(store));
    requests.run(store, work);
  }

  // A switch, an exhausted chain, a call that never ends, and enough failovers for an incident.
  request('alice', () => [turn('alice', [GPT]), turn('alice', [CLAUDE])]);
  request('bob', () => turn('bob', [FAILOVER[0], { ...CLAUDE, error: '529' }]));
  request('carol', () => {
    const attributes = { 'gen_ai.operation.name': 'chat', 'gen_ai.request.model': GPT.model };
    provider.getTracer('app').startSpan('chat', { attributes });
  });
  for (const user of ['dan', 'eve', 'fay', 'gus']) request(user, () => turn(user, FAILOVER));
  await telegram.waitFor(2);

  expect([...started]).toEqual([]);
  expect(new Set(sentIn)).toEqual(new Set([undefined]));
  collectGarbage();
  expect(stores.flatMap((store) => store.deref()?.user ?? [])).toEqual([]);
});
