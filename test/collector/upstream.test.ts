import { beforeEach, expect, test, vi } from 'vitest';
import { makeCertificate } from '../support/certificate.ts';
import { failoverTurn, request } from '../support/otlp.mjs';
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
