import { once } from 'node:events';
import { connect } from 'node:net';
import { deflateSync, gzipSync } from 'node:zlib';
import { Agent, request as send } from 'undici';
import { describe, expect, it, vi } from 'vitest';
import { makeCertificate } from '../support/certificate.ts';
import { decode, encode, failoverTurn, request, span } from '../support/otlp.mjs';
import { startTestServer } from '../support/server.ts';

const TOO_MUCH = 64 * 2 ** 20 + 1;
const GZIP = { 'content-encoding': 'gzip' };
const DEFLATE = { 'content-encoding': 'deflate' };
const JSON_TYPE = { 'content-type': 'application/json' };

describe('bad input', () => {
  it.each([
    ['bytes that are not protobuf', () => Buffer.from('\n\x7fcut'), {}, 400, 'runs past the end'],
    ['text that is not JSON', () => Buffer.from('{"a":'), JSON_TYPE, 400, 'not valid JSON'],
    ['JSON of the wrong shape', () => Buffer.from('{"resourceSpans":1}'), JSON_TYPE, 400, 'resourceSpans'],
    ['deep nesting', () => Buffer.alloc(100_000, '['), JSON_TYPE, 400, 'nested more than'],
    ['a body that is not gzip', () => Buffer.from('plain text'), GZIP, 400, 'not valid gzip'],
    ['a body that is not deflate', () => Buffer.from('plain text'), DEFLATE, 400, 'not valid deflate'],
    [
      'a body that inflates to over 64 MiB',
      () => deflateSync(Buffer.alloc(TOO_MUCH), { level: 1 }),
      DEFLATE,
      413,
      '64 MiB',
    ],
    ['a wrong type', () => Buffer.from('x'), { 'content-type': 'text/plain' }, 415, 'Content-Type must be'],
    ['another compression', () => Buffer.from('x'), { 'content-encoding': 'snappy' }, 415, 'gzip'],
    ['a body over 64 MiB', () => Buffer.alloc(TOO_MUCH), {}, 413, '64 MiB'],
    ['a body that unzips to over 64 MiB', () => gzipSync(Buffer.alloc(TOO_MUCH), { level: 1 }), GZIP, 413, 'unzipped'],
    ['an unknown path', () => Buffer.from('x'), { path: '/traces' }, 404, '/v1/traces'],
    ['a post to the health check', () => Buffer.from('x'), { path: '/healthz' }, 405, 'GET'],
  ])('gets its cause, and stops nothing: %s', async (_, body, headers, status, cause) => {
    const { post, upstream } = await startTestServer();
    const reply = await post(body(), headers);
    const asJson = reply.headers.get('content-type') === 'application/json';
    expect(reply.status).toBe(status);
    expect(asJson).toBe('content-type' in headers);
    expect((asJson ? JSON.parse(reply.body) : decode(reply.body, 'RpcStatus')).message).toContain(cause);
    expect(upstream.requests).toEqual([]);
    expect((await post(request([span()]))).status).toBe(200);
  });

  it('serves others while a client stalls, and forgets that client when it goes', async () => {
    const { post, http, url, upstream } = await startTestServer();
    const inFlight = async () =>
      Number(/^\w+in_flight_bytes (\d+)/m.exec(await (await fetch(`${url}/metrics`)).text())[1]);
    const stalled = connect(http.port, http.host);
    await once(stalled, 'connect');
    stalled.write(
      'POST /v1/traces HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n{}',
    );
    await vi.waitUntil(inFlight);
    expect((await post(request([span()]))).status).toBe(200);
    stalled.destroy();
    await vi.waitFor(async () => expect(await inFlight()).toBe(0));
    expect(upstream.requests).toHaveLength(1);
  });
});

describe('a bearer token', () => {
  const env = { FALLBACK_ALERT_BEARER_TOKEN: 'open-sesame' };

  it('is needed to export', async () => {
    const { post, findings, upstream } = await startTestServer({ env });
    for (const headers of [{}, { authorization: 'Bearer open' }, { authorization: 'open-sesame' }]) {
      expect((await post(request(failoverTurn()), headers)).status).toBe(401);
    }
    expect([findings, upstream.requests]).toEqual([[], []]);
    expect((await post(request([span()]), { authorization: 'bearer open-sesame' })).status).toBe(200);
    expect(upstream.requests[0].headers.authorization).toBeUndefined();
  });

  it('is needed for the metrics, and not for the health check', async () => {
    const { url } = await startTestServer({ env });
    expect((await fetch(`${url}/healthz`)).status).toBe(200);
    expect((await fetch(`${url}/metrics`)).status).toBe(401);
    expect((await fetch(`${url}/metrics`, { headers: { authorization: 'Bearer open-sesame' } })).status).toBe(200);
  });
});

describe('TLS', () => {
  it('is served on both ports', async () => {
    const { cert, certFile, keyFile } = makeCertificate('stage');
    const { http, call } = await startTestServer({ flags: { 'tls-cert-file': certFile, 'tls-key-file': keyFile } });
    const { statusCode } = await send(`https://127.0.0.1:${http.port}/v1/traces`, {
      method: 'POST',
      headers: { 'content-type': 'application/x-protobuf' },
      body: encode(request([span()])),
      dispatcher: new Agent({ connect: { ca: cert } }),
    });
    expect(statusCode).toBe(200);
    const channel = { 'grpc.ssl_target_name_override': 'localhost' };
    expect(await call(request([span()]), { ca: cert, channel })).toEqual(Buffer.alloc(0));
  });

  it('reaches an upstream only with its CA and the client certificate that it asks for', async () => {
    const [theirs, ours] = [makeCertificate('upstream'), makeCertificate('stage')];
    const upstreamTls = { cert: theirs.cert, key: theirs.key, ca: ours.cert, requestCert: true };
    const ca = { 'forward-ca-file': theirs.certFile };
    const client = { 'forward-cert-file': ours.certFile, 'forward-key-file': ours.keyFile };
    const statuses = [];
    for (const flags of [ca, client, { ...ca, ...client }]) {
      const { post } = await startTestServer({ flags, upstreamTls });
      statuses.push((await post(request([span()]))).status);
    }
    expect(statuses).toEqual([503, 503, 200]);
  });
});

describe('/metrics', () => {
  it("counts requests and spans, beside the engine's findings", async () => {
    const { post, url } = await startTestServer();
    await post(request(failoverTurn()));
    await post(Buffer.alloc(1));
    const text = await (await fetch(`${url}/metrics`)).text();
    expect(text).toContain('fallback_alert_serve_requests_total{transport="http",signal="traces",status="200"} 1\n');
    expect(text).toContain('fallback_alert_serve_requests_total{transport="http",signal="traces",status="400"} 1\n');
    expect(text).toContain('# TYPE fallback_alert_serve_spans_total counter\nfallback_alert_serve_spans_total 3\n');
    expect(text).toMatch(/^fallback_alert_findings_total\{.*kind="failover".*\} 1$/m);
  });
});
