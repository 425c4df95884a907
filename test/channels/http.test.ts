import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import net from 'node:net';
import tls from 'node:tls';
import { context } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { UndiciInstrumentation } from '@opentelemetry/instrumentation-undici';
import fc from 'fast-check';
import { beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { networkProblem, postJson } from '../../src/channels/http.ts';
import { FallbackAlertProcessor } from '../../src/sdk/processor.ts';
import { FAILOVER, startAgent } from '../support/agent.mjs';
import { makeCertificate } from '../support/certificate.ts';
import { listen, pipeTo, startProxy, startSocks, useNoProxy } from '../support/proxy.ts';
import { sendsInFlight } from '../support/sends.ts';
import { startTelegram } from '../support/telegram.ts';
import { startUpstream } from '../support/upstream.ts';

let server;
beforeEach(async () => {
  useNoProxy();
  server = await startUpstream();
  return async () => {
    vi.restoreAllMocks();
    await vi.waitFor(() => expect(sendsInFlight(), 'sockets left open').toBe(0), { interval: 1, timeout: 10_000 });
    await server.stop();
  };
});

/** Resolves to the reply, or to why there was none. */
const post = (url, { headers, signal = new AbortController().signal } = {}) =>
  postJson(new URL(url), { text: 'é' }, signal, headers).catch(networkProblem);

/** Only a proxy sees this name, and it connects to loopback. */
const behindProxy = (url, host = 'hooks.test') => url.replace('127.0.0.1', host);

/** A server that writes these pieces, whatever it is asked. */
async function startRaw(pieces, { end = true } = {}) {
  const raw = net.createServer({ noDelay: true }, (socket) => {
    socket.on('error', () => {});
    socket.once('data', async () => {
      for (const piece of pieces) await new Promise((resolve) => socket.write(piece, () => setImmediate(resolve)));
      if (end) socket.end();
    });
  });
  return `http://${await listen(raw)}`;
}

/** NODE_EXTRA_CA_CERTS is read only as Node starts. */
function trust(...ca) {
  const { connect } = tls;
  vi.spyOn(tls, 'connect').mockImplementation((options) => connect({ ...options, ca }));
}

describe('the request', () => {
  test("has the URL's path and login, and the caller's headers", async () => {
    await post(`${server.url.replace('//', '//me:p%40ss@')}/a b?c=d#e`, { headers: { 'X-Key': 'k' } });
    await post(server.url.replace('//', '//me:pass@'), { headers: { Authorization: 'Bearer b' } });
    expect(server.requests).toMatchObject([
      { path: '/a%20b?c=d', headers: { authorization: `Basic ${btoa('me:p@ss')}`, 'x-key': 'k' } },
      { path: '/', headers: { authorization: 'Bearer b', 'content-type': 'application/json' } },
    ]);
    expect(JSON.parse(server.requests[0].body)).toEqual({ text: 'é' });
  });

  test.each([{ 'x-key': 'hush\r\nx-other: 1' }, { 'hush: 1\r\nx': 'k' }])('is not sent with %j', async (headers) => {
    const problem = await post(server.url, { headers });
    expect(problem).toContain('a character that HTTP forbids');
    expect(problem).not.toContain('hush');
    expect(server.requests).toEqual([]);
  });

  test('gives each address of a dual-stack host seconds to connect', async () => {
    const connect = vi.spyOn(net, 'connect');
    await post(server.url);
    expect(connect.mock.calls).toMatchObject([[{ autoSelectFamily: true, autoSelectFamilyAttemptTimeout: 2500 }]]);
  });

  test('ends when it is aborted, before or after it is sent', async () => {
    expect(await post(server.url, { signal: AbortSignal.abort() })).toMatch(/abort/);
    const abort = new AbortController();
    const silent = await listen(net.createServer((socket) => socket.once('data', () => abort.abort())));
    expect(await post(`http://${silent}`, { signal: abort.signal })).toMatch(/abort/);
  });

  test('reaches an https server only if its certificate is trusted and names it', async () => {
    const { cert, key } = makeCertificate('hooks', 'hooks.test');
    const names = [];
    const secure = tls.createServer({ cert, key }, (socket) => {
      names.push(socket.servername);
      pipeTo(server.url, socket);
    });
    const url = `https://${await listen(secure)}`;
    expect(await post(url)).toMatch(/self.signed certificate/);
    trust(cert);
    expect(await post(url)).toMatchObject({ status: 200 });
    vi.stubEnv('HTTPS_PROXY', (await startProxy()).url);
    expect(await post(behindProxy(url, 'other.test'))).toMatch(/does not match certificate/);
    expect(await post(behindProxy(url))).toMatchObject({ status: 200 });
    expect([names.at(-1), server.requests.length]).toEqual(['hooks.test', 2]);
  });

  test('says so when https meets a plain port', async () => {
    expect(await post(server.url.replace('http', 'https'))).toContain('does not speak TLS');
  });
});

describe('the reply', () => {
  const CHUNKED = 'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n';

  test.each([
    ['a length', 'HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nçà', false],
    ['chunks', `${CHUNKED}2;a=b\r\nç\r\n2\r\nà\r\n0\r\n\r\n`, false],
    ['neither', 'HTTP/1.0 200\n\nçà', true],
    ['an interim reply first', 'HTTP/1.1 103 \r\nContent-Length: 9\r\n\r\nHTTP/1.1 200 OK\r\n\r\nçà', true],
  ])('with %s is read, however it is split', async (_, reply, end) => {
    const bytes = Buffer.from(reply);
    const splits = fc.uniqueArray(fc.integer({ min: 1, max: bytes.length - 1 }));
    for (const cuts of fc.sample(splits, { seed: 1, numRuns: 8 })) {
      const pieces = [0, ...cuts.sort((a, b) => a - b)].map((from, at) => bytes.subarray(from, cuts[at]));
      expect(await post(await startRaw(pieces, { end }))).toEqual({ status: 200, text: 'çà' });
    }
  });

  test.each([
    ['HTTP/1.1 204 No Content\r\n\r\n', { status: 204, text: '' }],
    ['HTTP/1.1 429 \r\nretry-after: 7\r\ncontent-length: 0\r\n\r\n', { status: 429, retryAfterMs: 7000, text: '' }],
  ])('%j needs no end of the connection', async (reply, expected) => {
    expect(await post(await startRaw([reply], { end: false }))).toEqual(expected);
  });

  test.each(['HTTP/1.1 200 OK\r\nContent-Length: 9999999\r\n\r\n', `${CHUNKED}ffffff\r\n`, 'HTTP/1.1 200 OK\r\n\r\n'])(
    'that starts %j and never ends is cut at 64 KiB',
    async (head) => {
      const { text } = await post(await startRaw([head, 'x'.repeat(70_000)], { end: false }));
      expect(text).toHaveLength(65_536);
    },
  );

  test.each([
    ['closed the connection', ''],
    ['closed the connection', 'HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{"ok"'],
    ['does not speak HTTP/1.1', '\0\0\0\x04'],
    ['does not speak HTTP/1.1', 'HELLO\r\n'],
    ['has no size', `${CHUNKED}-1\r\n`],
    ['too long', `HTTP/1.1 200 OK\r\n${'x'.repeat(20_000)}`],
    ['too many headers', `HTTP/1.1 200 OK\r\n${'a: b\r\n'.repeat(300)}`],
  ])('is a failure that says "%s" (%#)', async (problem, reply) => {
    expect(await post(await startRaw([reply]))).toContain(problem);
  });
});

describe('behind an HTTP proxy', () => {
  test('a tunnel keeps the path from the proxy, and a range in NO_PROXY goes past it', async () => {
    const proxy = await startProxy();
    vi.stubEnv('HTTP_PROXY', proxy.url);
    await post(server.url);
    vi.stubEnv('NO_PROXY', '127.0.0.0/8');
    await post(server.url);
    expect(proxy).toMatchObject({ asked: [new URL(server.url).host], forwarded: [] });
    expect(server.requests).toHaveLength(2);
  });

  test.each([403, 405, 'close'])('a plain target is reached though CONNECT gets %s', async (answer) => {
    const proxy = await startProxy(answer, { login: 'me:p@ss' });
    vi.stubEnv('HTTP_PROXY', proxy.url.replace('//', '//me:p%40ss@'));
    const url = `${behindProxy(server.url)}/hook?a=1`;
    expect(await post(url)).toMatchObject({ status: 200 });
    expect(proxy.forwarded).toEqual([url]);
    expect(server.requests).toMatchObject([{ path: '/hook?a=1', headers: { host: new URL(url).host } }]);
  });

  test("an https target goes through an https proxy, whose login the target doesn't see", async () => {
    const [own, target] = [makeCertificate('proxy'), makeCertificate('hooks', 'hooks.test')];
    trust(own.cert, target.cert);
    const secure = await startUpstream({ tls: target });
    onTestFinished(secure.stop);
    const proxy = await startProxy(200, { tls: own, login: 'me:pass' });
    vi.stubEnv('HTTPS_PROXY', proxy.url.replace('//', '//me:pass@'));
    expect(await post(behindProxy(secure.url))).toMatchObject({ status: 200 });
    expect(secure.requests[0].headers).not.toHaveProperty('proxy-authorization');
  });

  test.each([
    ['https', 403, {}, 'HTTP 403 when asked for a tunnel to hooks.test'],
    ['https', 'close', {}, 'closed the connection'],
    ['https', 200, { login: 'me:pass' }, 'user name and password'],
    ['http', 200, { login: 'me:pass' }, 'user name and password'],
    ['http', 401, {}, 'user name and password'],
    ['http', 'close', { login: 'me:pass' }, 'user name and password'],
    ['http', 403, { forwards: false }, 'HTTP 403'],
  ])("for an %s target, the refusal %s %j is told as the proxy's", async (scheme, answer, options, problem) => {
    const proxy = await startProxy(answer, options);
    vi.stubEnv('HTTP_PROXY', proxy.url.replace('//', '//me:hush@'));
    const told = await post(behindProxy(server.url).replace('http', scheme));
    expect(told).toMatch(new RegExp(`^the proxy ${new URL(proxy.url).host} failed: .*${problem}`));
    expect(told).not.toContain('hush');
    expect([proxy.asked.length, proxy.forwarded.length]).toEqual([1, 0]);
  });
});

describe('behind a SOCKS proxy', () => {
  test.each([
    ['socks5', 'hooks.test', 'hooks.test'],
    ['socks5h', 'hooks.test', 'hooks.test'],
    ['socks', '127.0.0.1', '127.0.0.1'],
    ['socks5', '[::1]', '1'.padStart(32, '0')],
    ['socks4a', 'hooks.test', 'hooks.test'],
    ['socks4', 'localhost', '127.0.0.1'],
  ])('%s reaches %s', async (scheme, host, seen) => {
    const proxy = await startSocks();
    vi.stubEnv('HTTP_PROXY', `${scheme}://${proxy.host}`);
    expect(await post(behindProxy(server.url, host))).toMatchObject({ status: 200 });
    expect(proxy.asked).toEqual([`${seen}:${new URL(server.url).port}`]);
  });

  test('an https target is reached, with a password', async () => {
    const target = makeCertificate('hooks', 'hooks.test');
    trust(target.cert);
    const secure = await startUpstream({ tls: target });
    onTestFinished(secure.stop);
    vi.stubEnv('HTTPS_PROXY', `socks5://me:p%40ss@${(await startSocks({ login: 'me:p@ss' })).host}`);
    expect(await post(behindProxy(secure.url))).toMatchObject({ status: 200 });
  });

  test.each([
    ['', { login: 'me:pass' }, 'it wants a login'],
    ['me:hush@', { login: 'me:pass' }, 'it refused the user name or the password'],
    ['', { refusal: 2 }, 'its rules do not allow the connection'],
  ])('the login "%s" with %j fails as %s', async (login, options, problem) => {
    const { host } = await startSocks(options);
    vi.stubEnv('HTTP_PROXY', `socks5://${login}${host}`);
    expect(await post(server.url)).toContain(`the proxy ${host} failed: ${problem}`);
  });

  test('an HTTP proxy that is named as one is found out', async () => {
    vi.stubEnv('HTTP_PROXY', (await startProxy()).url.replace('http', 'socks5'));
    expect(await post(server.url)).toContain('does not speak SOCKS5');
  });
});

test.each([true, false])('no instrumentation sees an alert or its token (context manager: %s)', async (managed) => {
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
  expect(announced).toEqual(['/the-apps-own']);
  expect(spans.flatMap(({ attributes }) => attributes['url.path'] ?? [])).toEqual(['/the-apps-own']);
  const recorded = spans.map(({ name, attributes, events, status }) => ({ name, attributes, events, status }));
  expect(JSON.stringify([recorded, lines])).not.toContain(telegram.token.split(':')[1]);
});
