import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { once } from 'node:events';
import net from 'node:net';
import { inspect } from 'node:util';
import { context } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { UndiciInstrumentation } from '@opentelemetry/instrumentation-undici';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { parseRetryAfter, postJson } from '../../src/channels/http.ts';
import { FallbackAlertProcessor } from '../../src/sdk/processor.ts';
import { FAILOVER, startAgent } from '../support/agent.mjs';
import { listen, startProxy, startSocks, useNoProxy } from '../support/proxy.ts';
import { startReceiver } from '../support/receiver.ts';
import { startTelegram } from '../support/telegram.ts';

beforeEach(useNoProxy);

const post = (url, json = {}, signal = new AbortController().signal) => postJson(new URL(url), json, signal);

test("the request has the URL's path and login, and its body is left alone", async () => {
  const { posts, host } = await startReceiver();
  const json = { text: 'é /redacted HTTP/1.1' };
  await post(`http://me:p%40ss@${host}/a b/$&?c=d#e`, json);
  const headers = { authorization: `Basic ${btoa('me:p@ss')}`, 'content-type': 'application/json' };
  expect(posts).toMatchObject([{ url: '/a%20b/$&?c=d', headers, body: json }]);
});

test.each([
  ['directly', '127.0.0.1', async () => ''],
  ['through a tunnel', 'hooks.test', async () => (await startProxy()).url],
  ['through a proxy that refuses a tunnel', 'hooks.test', async () => (await startProxy(403)).url],
  ['through a SOCKS proxy', 'hooks.test', async () => `socks5://${(await startSocks()).host}`],
])('sent %s, the path reaches the server and nobody who listens to undici', async (_, host, proxy) => {
  vi.stubEnv('HTTP_PROXY', await proxy());
  const { posts, url } = await startReceiver();
  const announced = [];
  const record = (message) => announced.push(inspect(message, { depth: 2 }));
  for (const event of ['request:create', 'client:sendHeaders', 'request:bodySent', 'request:headers']) {
    subscribe(`undici:${event}`, record);
    onTestFinished(() => void unsubscribe(`undici:${event}`, record));
  }
  await post(`${url.replace('127.0.0.1', host)}/hush?key=hush`);
  expect(posts).toMatchObject([{ url: '/hush?key=hush' }]);
  expect(announced.join()).toContain('/redacted');
  expect(announced.join()).not.toContain('hush');
});

test('the connection ends with the reply', async () => {
  const server = net.createServer((socket) => socket.once('data', () => socket.write('HTTP/1.1 204 \r\n\r\n')));
  const closed = once(server, 'connection').then(([socket]) => once(socket, 'close'));
  expect(await post(`http://${await listen(server)}`)).toMatchObject({ status: 204 });
  expect(await closed).toEqual([false]);
});

test('a request ends when it is aborted, before or after it is sent', async () => {
  const abort = new AbortController();
  const url = `http://${await listen(net.createServer((socket) => socket.once('data', () => abort.abort())))}`;
  await expect(post(url, {}, AbortSignal.abort())).rejects.toThrow(/abort/);
  await expect(post(url, {}, abort.signal)).rejects.toThrow(/abort/);
});

test.each([
  ['7', 7],
  ['1.5', 2],
  ['Thu, 01 Jan 1970 00:00:00 GMT', 0],
  ['soon', undefined],
])('Retry-After: %s means %s seconds', (header, seconds) => expect(parseRetryAfter(header)).toBe(seconds));

test.each([true, false])('no instrumentation sees the bot token (context manager: %s)', async (managed) => {
  const telegram = await startTelegram();
  if (managed) context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  const [lines, announced] = [[], []];
  const logger = { warn: (line) => lines.push(line), debug: (line) => lines.push(line) };
  const options = { telegram: telegram.options, debug: true, logger };
  const { provider, spans, turn } = startAgent(FallbackAlertProcessor, options);
  const instrumentation = new UndiciInstrumentation();
  instrumentation.setTracerProvider(provider);
  // Sentry listens here, and ignores suppressed tracing.
  const channels = ['undici:request:create', 'http.client.request.start'];
  const record = ({ request }) => announced.push(request.path);
  for (const name of channels) subscribe(name, record);
  onTestFinished(() => {
    for (const name of channels) unsubscribe(name, record);
    instrumentation.disable();
    context.disable();
    return telegram.close();
  });

  await (await fetch(`${telegram.url}/the-apps-own`)).text();
  turn('s1', FAILOVER);
  await provider.shutdown();

  expect(telegram.messages).toHaveLength(1);
  expect(announced).toEqual(['/the-apps-own', '/redacted']);
  const paths = spans.flatMap(({ attributes }) => attributes['url.path'] ?? []);
  expect(paths).toEqual(managed ? ['/the-apps-own'] : ['/the-apps-own', '/redacted']);
  const recorded = spans.map(({ name, attributes, events, status }) => ({ name, attributes, events, status }));
  expect(JSON.stringify([recorded, lines])).not.toContain(telegram.token.split(':')[1]);
});
