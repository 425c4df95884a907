import { once } from 'node:events';
import net from 'node:net';
import tls from 'node:tls';
import { beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { HttpClient, networkProblem } from '../../../src/common/http/client.ts';
import { makeCertificate } from '../../support/certificate.ts';
import { listen, startProxy, startSocks, useNoProxy } from '../../support/proxy.ts';
import { startUpstream } from '../../support/upstream.ts';

vi.mock('node:dns/promises', () => ({ lookup: async () => ({ address: '127.0.0.1' }) }));

/** Only a proxy sees this name, and it connects to loopback. */
const HOST = 'server.test';

beforeEach(() => {
  useNoProxy();
  return () => void vi.restoreAllMocks();
});

/** `post` resolves to the reply, or to why there was none. */
function clientOf(url, options = {}) {
  const client = new HttpClient(new URL(url), options);
  onTestFinished(() => client.destroy());
  const request = { path: '/path?a=1', headers: { 'content-type': 'application/json' }, body: '{}' };
  async function post() {
    const reply = await client.post(request).catch(networkProblem);
    // The pool takes a connection back a turn of the event loop later.
    await new Promise(setImmediate);
    return reply;
  }
  return { client, post };
}

async function start({ host = HOST, certificate = undefined, ca = certificate?.cert } = {}) {
  const server = await startUpstream({ tls: certificate });
  onTestFinished(server.stop);
  const url = server.url.replace('127.0.0.1', host);
  return { server, url, ...clientOf(url, { tls: { ca } }) };
}

/** A client of a server that does this with the socket of each request. */
async function startRaw(answer) {
  const raw = net.createServer((socket) => socket.on('error', () => {}).once('data', () => answer(socket)));
  return clientOf(`http://${await listen(raw)}`);
}

const OK = { status: 200, cut: false };

describe('the status stands when the body', () => {
  const HEAD = 'HTTP/1.1 200 OK\r\nContent-Length: 9999999\r\n\r\n';

  test('breaks off', async () => {
    const { post } = await startRaw((socket) => socket.end(`${HEAD}start`));
    expect(await post()).toMatchObject({ status: 200, cut: true });
  });

  test('is longer than 1 MiB', async () => {
    const { post } = await startRaw((socket) => socket.write(HEAD + 'x'.repeat(2 ** 21)));
    const reply = await post();
    expect(reply).toMatchObject({ status: 200, cut: true });
    expect(reply.body.length).toBeLessThanOrEqual(2 ** 20);
  });

  test('takes longer than two seconds', async () => {
    const { post } = await startRaw((socket) => socket.write(`${HEAD}start`));
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    const timers = vi.spyOn(globalThis, 'setTimeout');
    const reply = post();
    while (!timers.mock.calls.some(([, ms]) => ms === 2000)) await new Promise(setImmediate);
    timers.mockRestore();
    await vi.advanceTimersByTimeAsync(2000);
    expect(await reply).toMatchObject({ status: 200, body: Buffer.from('start'), cut: true });
  });
});

test('each address of a dual-stack host is given seconds to connect', async () => {
  const connect = vi.spyOn(net, 'connect');
  await (await start({ host: '127.0.0.1' })).post();
  expect(connect.mock.calls).toMatchObject([[{ autoSelectFamily: true, autoSelectFamilyAttemptTimeout: 2500 }]]);
});

test('an https server is reached only if its certificate is trusted and names it', async () => {
  const certificate = makeCertificate('server', HOST);
  expect(await (await start({ host: '127.0.0.1', certificate, ca: [] })).post()).toMatch(/self.signed certificate/);
  expect(await (await start({ host: '127.0.0.1', certificate })).post()).toMatchObject(OK);
  vi.stubEnv('HTTPS_PROXY', (await startProxy()).url);
  expect(await (await start({ host: 'other.test', certificate })).post()).toMatch(/does not match certificate/);
  expect(await (await start({ certificate })).post()).toMatchObject(OK);
});

test('https at a plain port is named as the cause', async () => {
  const { url } = await start({ host: '127.0.0.1' });
  expect(await clientOf(url.replace('http', 'https')).post()).toContain('does not speak TLS');
});

test.each(['http', 'socks5'])('destroy ends a request, and its connection to a silent %s proxy', async (scheme) => {
  const proxy = net.createServer();
  vi.stubEnv('HTTP_PROXY', `${scheme}://${await listen(proxy)}`);
  const { client, post } = await start();
  const [reply, [socket]] = [post(), await once(proxy, 'connection')];
  await once(socket, 'data');
  client.destroy(new Error('enough'));
  await once(socket, 'close');
  expect([await reply, await post()]).toEqual(['enough', 'enough']);
});

describe('behind an HTTP proxy', () => {
  test('loopback is reached directly', async () => {
    const proxy = await startProxy();
    vi.stubEnv('HTTP_PROXY', proxy.url);
    expect([await (await start({ host: '127.0.0.1' })).post(), proxy.asked]).toMatchObject([OK, []]);
  });

  test('one tunnel serves many requests, and keeps their path from the proxy', async () => {
    const proxy = await startProxy();
    vi.stubEnv('HTTP_PROXY', new URL(proxy.url).host);
    const { post, url } = await start();
    expect([await post(), await post(), await post()]).toMatchObject([OK, OK, OK]);
    expect(proxy).toMatchObject({ asked: [new URL(url).host], forwarded: [] });
  });

  test.each([403, 405, 'close'])('a plain server is reached though CONNECT gets %s', async (answer) => {
    const proxy = await startProxy(answer, { login: 'me:p@ss' });
    vi.stubEnv('HTTP_PROXY', proxy.url.replace('//', '//me:p%40ss@'));
    const { post, url, server } = await start();
    expect(await post()).toMatchObject(OK);
    expect(proxy.forwarded).toEqual([`${url}/path?a=1`]);
    expect(server.requests).toMatchObject([{ path: '/path?a=1', headers: { host: new URL(url).host } }]);
  });

  test('a refused tunnel is asked for again only after a request fails', async () => {
    const proxy = await startProxy(403);
    vi.stubEnv('HTTP_PROXY', proxy.url);
    const { post, server } = await start();
    server.answerNext({}, {}, { status: 503 });
    expect([await post(), await post(), await post(), proxy.asked.length]).toMatchObject([OK, OK, { status: 503 }, 1]);
    expect([await post(), proxy.asked.length]).toMatchObject([OK, 2]);
  });

  test("an https server is reached through an https proxy, and does not see the proxy's login", async () => {
    const own = makeCertificate('proxy');
    // NODE_EXTRA_CA_CERTS is read only as Node starts.
    const { connect } = tls;
    vi.spyOn(tls, 'connect').mockImplementation((options) => connect({ ca: own.cert, ...options }));
    const proxy = await startProxy(200, { tls: own, login: 'me:pass' });
    vi.stubEnv('HTTPS_PROXY', proxy.url.replace('//', '//me:pass@'));
    const { post, server } = await start({ certificate: makeCertificate('server', HOST) });
    expect(await post()).toMatchObject(OK);
    expect(server.requests[0].headers).not.toHaveProperty('proxy-authorization');
  });

  test.each([
    ['https', 403, {}, `HTTP 403 when asked for a tunnel to ${HOST}`],
    ['https', 'close', {}, 'closed'],
    ['https', 200, { login: 'me:pass' }, 'user name and password'],
    ['http', 200, { login: 'me:pass' }, 'user name and password'],
    ['http', 401, {}, 'user name and password'],
    ['http', 'close', { login: 'me:pass' }, 'user name and password'],
    ['http', 403, { forwards: false }, 'HTTP 403'],
  ])("for an %s server, the refusal %s %j is told as the proxy's", async (scheme, answer, options, problem) => {
    const proxy = await startProxy(answer, options);
    vi.stubEnv('HTTP_PROXY', proxy.url.replace('//', '//me:hush@'));
    const told = await clientOf((await start()).url.replace('http', scheme)).post();
    expect(told).toMatch(new RegExp(`^the proxy ${new URL(proxy.url).host} failed: .*${problem}`));
    expect(told).not.toContain('hush');
    expect([proxy.asked.length, proxy.forwarded.length]).toEqual([1, 0]);
  });
});

describe('behind a SOCKS proxy', () => {
  test.each([
    ['socks', HOST],
    ['socks5', HOST],
    ['socks5h', HOST],
    ['socks4a', HOST],
    ['socks4', '127.0.0.1'],
  ])('%s is asked for %s', async (scheme, seen) => {
    const proxy = await startSocks();
    vi.stubEnv('ALL_PROXY', `${scheme}://${proxy.host}`);
    const { post, url } = await start();
    expect([await post(), await post()]).toMatchObject([OK, OK]);
    expect(proxy.asked).toEqual([`${seen}:${new URL(url).port}`]);
  });

  test('an https server is reached, with a password', async () => {
    vi.stubEnv('HTTPS_PROXY', `socks5://me:p%40ss@${(await startSocks({ login: 'me:p@ss' })).host}`);
    expect(await (await start({ certificate: makeCertificate('server', HOST) })).post()).toMatchObject(OK);
  });

  test.each([
    ['', { login: 'me:pass' }, 'no accepted authentication'],
    ['me:hush@', { login: 'me:pass' }, 'Authentication failed'],
    ['', { refusal: 2 }, 'NotAllowed'],
  ])('the login "%s" with %j fails as "%s"', async (login, options, problem) => {
    const { host } = await startSocks(options);
    vi.stubEnv('HTTP_PROXY', `socks5://${login}${host}`);
    const told = await (await start()).post();
    expect(told).toMatch(new RegExp(`^the proxy ${host} failed: .*${problem}`));
    expect(told).not.toContain('hush');
  });
});
