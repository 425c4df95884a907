import { beforeEach, expect, test, vi } from 'vitest';
import { makeCertificate } from '../support/certificate.ts';
import { decode, encode, failoverTurn, request } from '../support/otlp.mjs';
import { startProxy, useNoProxy } from '../support/proxy.ts';
import { startTestServer } from '../support/server.ts';
import { startUpstream } from '../support/upstream.ts';

/** Loopback is never proxied. Only the proxy sees this name, and it connects to loopback. */
const HOST = 'upstream.test';

beforeEach(useNoProxy);

const spans = () => request(failoverTurn());

test("a web page is not taken for an acknowledgement, as Jaeger's UI answers 200 on any path", async () => {
  const { post, upstream, warnings } = await startTestServer();
  upstream.answerNext({ headers: { 'content-type': 'text/html; charset=utf-8' }, body: '<html></html>' });
  expect((await post(spans())).status).toBe(502);
  expect(warnings).toEqual([expect.stringMatching(/a web page.*--forward/)]);
});

test.each([
  ['a gRPC port', ({ grpc }) => `http://127.0.0.1:${grpc.port}`, 'may be a gRPC port'],
  ['https on a plain port', ({ http }) => `https://127.0.0.1:${http.port}`, 'does not speak TLS'],
])('forwarding to %s says what is wrong', async (_, urlOf, advice) => {
  const { post, warnings } = await startTestServer({ flags: { forward: urlOf(await startTestServer()) } });
  expect((await post(spans())).status).toBe(503);
  expect(warnings).toEqual([expect.stringContaining(advice)]);
});

test('traces go to the exact URL that is named for them, and the other signals to the base URL', async ({
  onTestFinished,
}) => {
  const other = await startUpstream();
  onTestFinished(other.stop);
  const { post, upstream } = await startTestServer({ flags: { 'forward-traces': `${other.url}/v2/otlp/?team=a` } });
  await post(spans());
  await post(Buffer.from('opaque'), { path: '/v1/logs' });
  expect([...other.requests, ...upstream.requests].map(({ path }) => path)).toEqual(['/v2/otlp/?team=a', '/v1/logs']);
  expect(other.requests).toHaveLength(1);
});

test('with a URL for traces alone, the other signals are refused rather than swallowed', async () => {
  const flags = { forward: undefined, 'forward-traces': `${(await startTestServer()).url}/v1/traces` };
  const { post, warnings } = await startTestServer({ flags });
  expect([(await post(spans())).status, (await post(Buffer.from('x'), { path: '/v1/logs' })).status]).toEqual([
    200, 404,
  ]);
  expect(warnings).toEqual([expect.stringContaining('Set --forward to forward logs')]);
});

test('no key from the URL or the headers reaches a client, the log or the metrics', async ({ onTestFinished }) => {
  const other = await startUpstream();
  onTestFinished(other.stop);
  const login = btoa('me:hush-password');
  const { post, warnings, url } = await startTestServer({
    flags: { 'forward-traces': `${other.url}/hush-path/otlp?key=hush%2Bquery` },
    env: { FALLBACK_ALERT_FORWARD_HEADERS: `authorization=Basic ${login},x-key=hush-header` },
  });
  const message = `no /hush-path/otlp?key=hush%2Bquery for hush+query, hush-header, hush-password or ${login}`;
  other.answerNext({ status: 404, body: encode({ message }, 'RpcStatus') });
  expect(decode((await post(spans())).body, 'RpcStatus').message).toMatch(/: no \/…\/otlp\?key=… for …, …, … or …$/);
  await other.stop();
  const shown = [(await post(spans())).body, ...warnings, await (await fetch(`${url}/metrics`)).text()].join();
  expect(shown).toContain(`Cannot forward to ${other.url}:`);
  expect(shown).not.toContain('hush');
});

test('the CA and the client certificate are used through a proxy too', async ({ onTestFinished }) => {
  const [server, client] = [makeCertificate('upstream', HOST), makeCertificate('stage')];
  const upstream = await startUpstream({ tls: { ...server, ca: client.cert, requestCert: true } });
  onTestFinished(upstream.stop);
  const proxy = await startProxy();
  vi.stubEnv('HTTPS_PROXY', proxy.url);
  const flags = {
    forward: upstream.url.replace('127.0.0.1', HOST),
    'forward-ca-file': server.certFile,
    'forward-cert-file': client.certFile,
    'forward-key-file': client.keyFile,
  };
  const { post } = await startTestServer({ flags });
  expect((await post(spans())).status).toBe(200);
  expect([proxy.asked.length, upstream.spans().length]).toEqual([1, 3]);
});

test('with a proxy that does nothing but close, the client is told to retry', async () => {
  const proxy = await startProxy('close');
  vi.stubEnv('HTTPS_PROXY', proxy.url);
  const { post } = await startTestServer({ flags: { forward: `https://${HOST}` } });
  expect((await post(spans())).status).toBe(503);
  expect(proxy.asked).toHaveLength(1);
});

test('a proxy setting that is not a URL stops the server, and is named', async () => {
  vi.stubEnv('HTTPS_PROXY', 'hush hush');
  await expect(startTestServer({ flags: { forward: `https://${HOST}` } })).rejects.toThrow(/HTTPS_PROXY/);
});
