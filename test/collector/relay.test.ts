import zlib, { gunzipSync, gzipSync } from 'node:zlib';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import {
  ANTHROPIC,
  attributesOf,
  decode,
  encode,
  failoverTurn,
  OPENAI,
  request,
  span,
  turn,
} from '../support/otlp.mjs';
import { startTestServer } from '../support/server.ts';
import { startTelegram } from '../support/telegram.ts';

const json = (object) => Buffer.from(JSON.stringify(object));
const JSON_TYPE = { 'content-type': 'application/json; charset=utf-8' };
const GZIP = { 'content-encoding': 'gzip' };
const kinds = (spans) => spans.map((one) => attributesOf(one)['fallback.kind']);

describe.each([
  ['protobuf', encode, {}],
  ['gzipped protobuf', (object) => gzipSync(encode(object)), GZIP],
  ['JSON', json, JSON_TYPE],
  ['gzipped JSON', (object) => gzipSync(json(object)), { ...JSON_TYPE, ...GZIP }],
])('%s', (_, print, headers) => {
  it('is forwarded byte for byte when there is nothing to annotate', async () => {
    const { post, upstream } = await startTestServer();
    const body = print(request([span({ future: '7' }), ...turn('s1', [[OPENAI]])]));
    expect((await post(body, headers)).status).toBe(200);
    expect(upstream.requests.map((one) => one.body)).toEqual([body]);
    expect(upstream.requests[0].headers['content-encoding']).toBe(headers['content-encoding']);
  });

  it('has its failover annotated, and its other spans untouched', async () => {
    const { post, upstream, findings } = await startTestServer();
    const [failed, answered, root] = failoverTurn('s1');
    await post(print(request([failed, answered, root])), headers);
    const spans = upstream.spans();
    expect([spans[0], spans[2]]).toEqual([failed, root]);
    expect(spans[1].endTimeUnixNano).toBe(answered.endTimeUnixNano);
    expect(attributesOf(spans[1])).toMatchObject({
      ...attributesOf(answered),
      'fallback.kind': 'failover',
      'fallback.reason': 'rate_limit',
    });
    expect(findings).toMatchObject([{ kind: 'failover', session: 's1', spanId: answered.spanId }]);
  });

  it.each(['/v1/metrics', '/v1/logs'])('passes through %s unread', async (path) => {
    const { post, upstream } = await startTestServer();
    expect((await post(Buffer.from('opaque'), { path, ...headers })).status).toBe(200);
    expect(upstream.requests).toMatchObject([{ path, body: Buffer.from('opaque') }]);
  });
});

describe.each([
  ['deflate', zlib.deflateSync],
  ['zstd', zlib.zstdCompressSync],
])('%s', (name, pack) => {
  const headers = { 'content-encoding': name };

  it.runIf(pack)('is read, and goes on as gzip, which every upstream takes', async () => {
    const { post, upstream } = await startTestServer();
    await post(pack(encode(request(failoverTurn()))), headers);
    await post(pack('opaque'), { path: '/v1/logs', ...headers });
    expect(kinds(upstream.spans())).toEqual([undefined, 'failover', undefined]);
    expect(upstream.requests.map((one) => one.headers['content-encoding'])).toEqual(['gzip', 'gzip']);
    expect(String(gunzipSync(upstream.requests[1].body))).toBe('opaque');
  });

  it.skipIf(pack)('is refused with the Node that it takes', async () => {
    const { status, body } = await (await startTestServer()).post(Buffer.from('x'), headers);
    expect([status, decode(body, 'RpcStatus').message]).toEqual([415, expect.stringContaining('Node 22.15')]);
  });
});

describe('forwarding', () => {
  it('answers only after the upstream has', async () => {
    const { post, upstream, url } = await startTestServer();
    let release;
    upstream.answerNext({ after: new Promise((resolve) => (release = resolve)) });
    const answered = vi.fn();
    const posted = post(request([span()])).then(answered);
    await vi.waitFor(() => expect(upstream.requests).toHaveLength(1));
    await fetch(`${url}/healthz`);
    expect(answered).not.toHaveBeenCalled();
    release();
    await posted;
    expect(answered.mock.calls[0][0].status).toBe(200);
  });

  it('passes on a partial success', async () => {
    const { post, upstream } = await startTestServer();
    const partial = { partialSuccess: { rejectedSpans: '1', errorMessage: 'too old' } };
    upstream.answerNext({ body: encode(partial, 'Response') });
    expect(decode((await post(request([span()]))).body, 'Response')).toEqual(partial);
  });

  it("answers in the request's format when the upstream does not", async () => {
    const { post, upstream } = await startTestServer();
    upstream.answerNext({ status: 202, headers: { 'content-type': 'text/plain' }, body: 'thanks' });
    const { status, body } = await post(json(request([span()])), JSON_TYPE);
    expect([status, String(body)]).toEqual([200, '{}']);
  });

  it.each([400, 401, 429, 500, 502, 503, 504])('passes on %i with its cause and Retry-After', async (status) => {
    const { post, upstream, warnings } = await startTestServer();
    const body = encode({ message: 'no room for "a prompt"' }, 'RpcStatus');
    upstream.answerNext({ status, headers: { 'retry-after': '7' }, body });
    const reply = await post(request([span()]));
    expect([reply.status, reply.headers.get('retry-after')]).toEqual([status, '7']);
    expect(decode(reply.body, 'RpcStatus').message).toContain('no room');
    expect(warnings.join()).toContain(`with ${status}`);
    expect(warnings.join()).not.toContain('a prompt');
  });

  it('follows no redirect, and has the client keep its spans', async () => {
    const { post, upstream } = await startTestServer();
    upstream.answerNext({ status: 307, headers: { location: `${upstream.url}/elsewhere` } });
    expect((await post(request([span()]))).status).toBe(502);
    expect(upstream.requests).toHaveLength(1);
  });

  it("sends its own headers and not the client's, and hides them in the upstream's errors", async () => {
    const env = { FALLBACK_ALERT_FORWARD_HEADERS: 'Authorization=Bearer%20upstream-key' };
    const { post, upstream } = await startTestServer({ env });
    upstream.answerNext({ status: 401, body: encode({ message: 'upstream-key has expired' }, 'RpcStatus') });
    const { body } = await post(request([span()]), { cookie: 'theirs' });
    expect(upstream.requests[0].headers.authorization).toBe('Bearer upstream-key');
    expect(upstream.requests[0].headers.cookie).toBeUndefined();
    expect(decode(body, 'RpcStatus').message).toMatch(/: … has expired$/);
  });

  it('alerts while the upstream is down, once, and annotates each retry alike', async () => {
    const telegram = await startTelegram();
    onTestFinished(telegram.close);
    const { post, upstream, findings, close } = await startTestServer({ options: { telegram: telegram.options } });
    const body = request(failoverTurn());
    await upstream.stop();
    expect((await post(body)).status).toBe(503);
    expect((await telegram.waitFor(1))[0].text).toContain('anthropic/claude-sonnet-4-5');

    await upstream.restart();
    upstream.answerNext({ status: 429 });
    expect([(await post(body)).status, (await post(body)).status]).toEqual([429, 200]);
    await close();
    expect(upstream.requests[1].body).toEqual(upstream.requests[0].body);
    expect(kinds(upstream.spans())).toEqual([undefined, 'failover', undefined]);
    expect([findings.length, telegram.messages.length]).toEqual([1, 1]);
  });

  it('goes on when the analysis throws', async () => {
    const wrapStage = (stage) => ({
      interest: stage.interest,
      shutdown: () => stage.shutdown(),
      ingest() {
        throw new Error('a bug');
      },
    });
    const { post, upstream, warnings } = await startTestServer({ wrapStage });
    const body = encode(request(failoverTurn()));
    expect((await post(body)).status).toBe(200);
    expect(upstream.requests[0].body).toEqual(body);
    expect(warnings.join()).toContain('a bug');
  });

  it('only finds when there is nowhere to forward to', async () => {
    const { post, upstream, findings } = await startTestServer({ flags: { forward: undefined } });
    expect((await post(request(failoverTurn()))).status).toBe(200);
    expect((await post(Buffer.from('opaque'), { path: '/v1/metrics' })).status).toBe(200);
    expect([findings.length, upstream.requests.length]).toEqual([1, 0]);
  });

  it('sends a marker for a verdict that comes after its span has passed', async () => {
    const { post, upstream } = await startTestServer();
    const [first, last, root] = turn('s1', [
      [OPENAI, 429],
      [ANTHROPIC, 529],
    ]);
    await post(request([first, last]));
    await post(request([root]));
    const marker = await vi.waitUntil(() => upstream.spans().find(({ name }) => name === 'fallback.marker'), 10_000);
    expect(marker).toMatchObject({ traceId: last.traceId, parentSpanId: last.spanId });
    expect(kinds([marker])).toEqual(['exhausted']);
  });

  it('leaves a marker from another stage or an SDK processor as it is', async () => {
    const { post, upstream, findings, close } = await startTestServer();
    const attributes = { 'fallback.kind': 'exhausted', 'fallback.to.provider': 'anthropic' };
    const marker = span({ name: 'fallback.marker', parentSpanId: '1'.repeat(16), attributes });
    const body = encode(request([marker], { scope: 'otel-fallback-alert' }));
    await post(body);
    await close();
    expect([upstream.requests.map((one) => one.body), findings]).toEqual([[body], []]);
  });

  it('adds no key twice to spans that were annotated before', async () => {
    const second = await startTestServer();
    const first = await startTestServer({ flags: { forward: second.url } });
    await first.post(request(failoverTurn()));
    const keys = second.upstream.spans()[1].attributes.map(({ key }) => key);
    expect(keys).toContain('fallback.kind');
    expect(new Set(keys).size).toBe(keys.length);
  });
});
