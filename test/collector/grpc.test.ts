import { once } from 'node:events';
import { connect } from 'node:http2';
import { compressionAlgorithms, status } from '@grpc/grpc-js';
import { describe, expect, it, vi } from 'vitest';
import { attributesOf, decode, encode, failoverTurn, request, span } from '../support/otlp.mjs';
import { startTestServer } from '../support/server.ts';

const OK = Buffer.alloc(0);
const GZIP = { 'grpc.default_compression_algorithm': compressionAlgorithms.gzip };
const detailsOf = (error) => decode(error.metadata.get('grpc-status-details-bin')[0], 'RpcStatus');

describe('gRPC', () => {
  it.each([
    ['plain', {}, undefined],
    ['gzipped', GZIP, 'gzip'],
    ['deflated', { 'grpc.default_compression_algorithm': compressionAlgorithms.deflate }, 'gzip'],
  ])('annotates and forwards a %s call', async (_, channel, encoding) => {
    const { call, upstream } = await startTestServer();
    const big = span({ attributes: { prompt: 'x'.repeat(5_000_000) } });
    expect(await call(request([...failoverTurn(), big]), { channel })).toEqual(OK);
    expect(upstream.requests[0].headers['content-encoding']).toBe(encoding);
    expect(attributesOf(upstream.spans()[1])['fallback.kind']).toBe('failover');
    expect(upstream.spans()[3]).toEqual(big);
  });

  it.each(['metrics', 'logs'])('passes through %s unread', async (telemetry) => {
    const { call, upstream } = await startTestServer();
    expect(await call(Buffer.from('opaque'), { telemetry })).toEqual(OK);
    expect(upstream.requests).toMatchObject([{ path: `/v1/${telemetry}`, body: Buffer.from('opaque') }]);
  });

  it('passes on a partial success', async () => {
    const { call, upstream } = await startTestServer();
    const body = encode({ partialSuccess: { rejectedSpans: 2 } }, 'Response');
    upstream.answerNext({ body });
    expect(await call(request([span()]))).toEqual(body);
  });

  it.each([
    [429, status.UNAVAILABLE],
    [503, status.UNAVAILABLE],
    [400, status.INVALID_ARGUMENT],
    [403, status.PERMISSION_DENIED],
    [413, status.RESOURCE_EXHAUSTED],
  ])("turns the upstream's %i into code %i, with a delay only if it may be retried", async (httpStatus, code) => {
    const { call, upstream } = await startTestServer();
    const body = encode({ message: '100% voll, später' }, 'RpcStatus');
    upstream.answerNext({ status: httpStatus, headers: { 'retry-after': '7' }, body });
    const error = await call(request([span()]));
    expect(error).toMatchObject({ code, details: expect.stringContaining('100% voll, später') });
    const delay = { typeUrl: 'type.googleapis.com/google.rpc.RetryInfo', value: { retryDelay: { seconds: '7' } } };
    expect(detailsOf(error).details).toEqual(code === status.UNAVAILABLE ? [delay] : undefined);
  });

  it.each([
    ['bytes that are not protobuf', () => Buffer.alloc(3), {}, status.INVALID_ARGUMENT],
    ['another service', () => OK, { telemetry: 'profiles.v1.Profiles' }, status.UNIMPLEMENTED],
    ['more than 64 MiB', () => Buffer.alloc(65 * 2 ** 20), {}, status.RESOURCE_EXHAUSTED],
    ['more than 64 MiB once unzipped', () => Buffer.alloc(65 * 2 ** 20), { channel: GZIP }, status.RESOURCE_EXHAUSTED],
  ])('refuses %s', async (_, body, options, code) => {
    const { call, upstream } = await startTestServer();
    expect((await call(body(), options)).code).toBe(code);
    expect(upstream.requests).toEqual([]);
  });

  it.each([
    ['POST', '/v1/traces', 'application/x-protobuf'],
    ['POST', '/opentelemetry.proto.collector.trace.v1.TraceService/Export', 'application/json'],
    ['POST', '/opentelemetry.proto.collector.trace.v1.TraceService/Export', 'application/grpc-web'],
    ['GET', '/healthz', undefined],
    ['HEAD', '/', 'application/grpc'],
  ])('answers 415 to %s %s as %s, which is not gRPC', async (method, path, type) => {
    const { grpc, upstream, warnings } = await startTestServer({ env: { FALLBACK_ALERT_BEARER_TOKEN: 'unsent' } });
    const session = connect(`http://127.0.0.1:${grpc.port}`);
    const stream = session.request({ ':method': method, ':path': path, 'content-type': type });
    if (method === 'POST') stream.end(encode(request([span()])));
    const [headers] = await once(stream, 'response');
    session.destroy();
    expect([headers[':status'], upstream.requests]).toEqual([415, []]);
    expect(warnings).toEqual([expect.stringContaining('OTLP/HTTP has its own port')]);
  });

  it('asks for the bearer token', async () => {
    const { call } = await startTestServer({ env: { FALLBACK_ALERT_BEARER_TOKEN: 'open-sesame' } });
    expect((await call(request([span()]))).code).toBe(status.UNAUTHENTICATED);
    expect(await call(request([span()]), { metadata: { authorization: 'Bearer open-sesame' } })).toEqual(OK);
  });

  it('forwards nothing of a call that is cancelled or cut short', async () => {
    const { grpc, upstream, url, call } = await startTestServer();
    const metrics = async () => (await fetch(`${url}/metrics`)).text();
    const session = connect(`http://127.0.0.1:${grpc.port}`);
    const path = '/opentelemetry.proto.collector.logs.v1.LogsService/Export';
    const open = () => session.request({ ':method': 'POST', ':path': path, 'content-type': 'application/grpc' });
    const half = Buffer.from([0, 0, 0, 0, 9, 1, 2]);

    const [headers] = await once(open().end(half), 'response');
    expect(headers['grpc-status']).toBe(String(status.INVALID_ARGUMENT));
    open()
      .on('error', () => {})
      .write(half);
    await vi.waitFor(async () => expect(await metrics()).toMatch(/^\w+in_flight_bytes [1-9]/m));
    session.destroy();
    await vi.waitFor(async () => expect(await metrics()).toMatch(/^\w+in_flight_bytes 0/m));
    expect(upstream.requests).toEqual([]);
    expect(await call(request([span()]))).toEqual(OK);
  });

  it('finishes a call that is in flight at shutdown', async () => {
    const { call, upstream, close } = await startTestServer();
    let release;
    upstream.answerNext({ after: new Promise((resolve) => (release = resolve)) });
    const reply = call(request([span()]));
    await vi.waitUntil(() => upstream.requests.length, 10_000);
    const closed = close();
    release();
    expect(await reply).toEqual(OK);
    await closed;
  });
});
