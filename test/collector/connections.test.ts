import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { Connections } from '../../src/collector/connections.ts';
import { makeCertificate } from '../support/certificate.ts';
import { startProxy, startSocks, useNoProxy } from '../support/proxy.ts';
import { startUpstream } from '../support/upstream.ts';

/** Only the proxy sees this name, and it connects to loopback. */
const HOST = 'upstream.test';

beforeEach(useNoProxy);

async function start({ host = HOST, tls } = {}) {
  const upstream = await startUpstream({ tls });
  const connections = new Connections(new URL(upstream.url.replace('127.0.0.1', host)), tls && { ca: tls.cert });
  onTestFinished(() => Promise.all([connections.destroy(), upstream.stop()]));
  async function post() {
    const request = { path: '/v1/traces', headers: { 'content-type': 'application/json' }, body: Buffer.from('{}') };
    const response = await connections.post({ ...request, signal: new AbortController().signal });
    await response.toArray();
    // The pool takes a connection back a turn of the event loop later.
    await new Promise(setImmediate);
    return response.statusCode;
  }
  return { upstream, post };
}

test('requests share a connection through a SOCKS proxy, with the given CA', async () => {
  const proxy = await startSocks();
  vi.stubEnv('HTTPS_PROXY', `socks5h://${proxy.host}`);
  const { post } = await start({ tls: makeCertificate('upstream', HOST) });
  expect([await post(), await post(), await post()]).toEqual([200, 200, 200]);
  expect(proxy.asked).toHaveLength(1);
});

test('a proxy that refuses a tunnel is sent the requests, and is asked again only after one fails', async () => {
  const proxy = await startProxy(403, { login: 'me:pass' });
  vi.stubEnv('HTTP_PROXY', proxy.url.replace('//', '//me:pass@'));
  const { post, upstream } = await start();
  upstream.answerNext({}, {}, { status: 503 });
  expect([await post(), await post(), await post(), proxy.asked.length]).toEqual([200, 200, 503, 1]);
  expect([await post(), proxy.asked.length]).toEqual([200, 2]);
  expect(upstream.requests[0]).toMatchObject({ path: '/v1/traces', headers: { host: expect.stringContaining(HOST) } });
});

test("a proxy's own refusal is not taken for the upstream's, which a client would not retry", async () => {
  vi.stubEnv('HTTP_PROXY', (await startProxy(403, { forwards: false })).url);
  await expect((await start()).post()).rejects.toThrow(/the proxy/);
});

test('loopback is reached without the proxy', async () => {
  const proxy = await startProxy();
  vi.stubEnv('HTTP_PROXY', proxy.url);
  expect([await (await start({ host: '127.0.0.1' })).post(), proxy.asked]).toEqual([200, []]);
});

test('a silent proxy is given five seconds', async () => {
  const proxy = await startProxy('hang');
  vi.stubEnv('HTTP_PROXY', proxy.url);
  const { post } = await start();
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const failure = post().catch(({ message }) => message);
  while (proxy.asked.length === 0) await new Promise(setImmediate);
  vi.advanceTimersByTime(5000);
  expect(await failure).toBe('no connection in 5 s through the proxy');
});
