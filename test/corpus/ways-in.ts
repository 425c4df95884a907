// Plays recorded spans through each way in. The caller fakes the timers, and the clock follows the spans' own times.

import { once } from 'node:events';
import { request } from 'node:http';
import { ROOT_CONTEXT, SpanStatusCode, trace } from '@opentelemetry/api';
import { expect, vi } from 'vitest';
import { startServer } from '../../src/collector/server.ts';
import { resolveServeSettings } from '../../src/collector/settings.ts';
import { resolveConfig } from '../../src/config/resolve.ts';
import { createReplay } from '../../src/engine/replay.ts';
import { createStage } from '../../src/engine/stage.ts';
import { FallbackAlertProcessor } from '../../src/index.ts';
import { plainModel } from '../support/corpus.ts';
import { encode } from '../support/otlp.mjs';
import { createProvider } from '../support/sdk.ts';

/** Long enough for every wait to run out, so that no finding depends on the shutdown. */
const AFTERWARDS_MS = 13 * 60_000;
const STEP_MS = 30_000;
/** Libraries set these when the answer comes. */
const SET_AT_END = /response|usage|output|completion|token_count|error|finish|status|cost/;
/** This one sets only the span's kind until then. */
const LATE_SCOPE = '@arizeai/openinference-instrumentation-langchain';

/** Sockets need the real `setImmediate`. */
export const fakeTime = () => void vi.useFakeTimers({ toFake: ['Date', 'setTimeout', 'clearTimeout'] });

function collect() {
  const findings = [];
  const warnings = [];
  const options = { onFinding: (finding) => findings.push(finding), logger: { warn: (line) => warnings.push(line) } };
  return { options, done: () => (warnings.length > 0 ? warnings : findings) };
}

function advanceTo(timeMs) {
  if (timeMs > Date.now()) vi.advanceTimersByTime(Math.ceil(timeMs - Date.now()));
}

/** Waiting is ticked through four times a second, which is slow to simulate. So it jumps, and then ticks once. */
function letTimePass() {
  for (let passedMs = 0; passedMs < AFTERWARDS_MS && vi.getTimerCount() > 0; passedMs += STEP_MS) {
    vi.setSystemTime(Date.now() + STEP_MS);
    vi.advanceTimersByTime(250);
  }
}

export function scan(batches) {
  const { options, done } = collect();
  const replay = createReplay(resolveConfig(options, {}));
  for (const batch of batches) replay.ingest(batch);
  replay.finish();
  return done();
}

export function callsIn(spans) {
  const replay = createReplay(resolveConfig({}, {}));
  replay.ingest(spans);
  return replay.finish().calls;
}

/** Each request is `{ atMs, spans }`. */
export async function stage(requests) {
  vi.setSystemTime(requests[0].atMs);
  const { options, done } = collect();
  const stage = createStage(resolveConfig(options, {}), () => {});
  const { keys, names, scopes } = stage.interest;
  const isPlain = (span) =>
    !names.has(span.name) && !scopes.has(span.scope) && ![...span.keys()].some((key) => keys.has(key));
  for (const { atMs, spans } of requests) {
    advanceTo(atMs);
    // As the wire readers mark them.
    stage.ingest(spans.map((span) => Object.assign(span, { plain: isPlain(span) })));
  }
  letTimePass();
  const findings = [...done()];
  await stage.shutdown();
  return findings;
}

/** The same through a real server, in either encoding. Each request also has its `resourceSpans`. */
export async function serve(requests, format) {
  vi.setSystemTime(requests[0].atMs);
  const { options, done } = collect();
  const config = resolveConfig(options, {});
  const { settings } = resolveServeSettings({ listen: '0', 'grpc-listen': 'off' }, {});
  const server = await startServer(settings, (onMarker) => createStage(config, onMarker), config.log);
  for (const { atMs, resourceSpans } of requests) {
    advanceTo(atMs);
    const body = format === 'json' ? JSON.stringify({ resourceSpans }) : encode({ resourceSpans });
    const headers = { 'content-type': `application/${format}` };
    const target = {
      host: '127.0.0.1',
      port: server.http.port,
      path: '/v1/traces',
      method: 'POST',
      headers,
      agent: false,
    };
    const [response] = await once(request(target).end(body), 'response');
    expect(response.resume().statusCode).toBe(200);
  }
  letTimePass();
  const findings = [...done()];
  await server.close();
  return findings;
}

/** Makes the spans again on a real tracer provider, with their own ids, starting and ending each in its turn. */
export async function sdk(spans) {
  const steps = spans.flatMap((span) => [
    [span.startMs, start, span],
    [span.endMs, end, span],
  ]);
  steps.sort(([a], [b]) => a - b);
  vi.setSystemTime(Math.floor(steps[0][0]));
  const { options, done } = collect();
  const processor = new FallbackAlertProcessor(options);
  let next;
  const idGenerator = { generateTraceId: () => next.traceId, generateSpanId: () => next.spanId };
  const [{ service, environment }] = spans;
  const provider = createProvider({
    service,
    environment,
    spanProcessors: [processor],
    idGenerator,
    spanLimits: { attributeCountLimit: 10_000 },
  });
  const hrTime = (ms) => [Math.floor(ms / 1e3), Math.round((ms % 1e3) * 1e6)];
  const byId = new Map(spans.map((span) => [span.traceId + span.spanId, span]));
  const live = new Map();
  const attributesOf = (span, test) =>
    Object.fromEntries([...span.keys()].filter(test).map((key) => [key, span.get(key)]));

  function start(span) {
    if (live.has(span)) return live.get(span);
    const parent = byId.get(span.traceId + span.parentId);
    const unseen = { traceId: span.traceId, spanId: span.parentId, traceFlags: 1, isRemote: span.isLocalRoot };
    const within = parent ? start(parent).spanContext() : span.parentId && unseen;
    const context = within ? trace.setSpanContext(ROOT_CONTEXT, within) : ROOT_CONTEXT;
    const attributes = attributesOf(span, (key) =>
      span.scope === LATE_SCOPE ? key === 'openinference.span.kind' : !SET_AT_END.test(key),
    );
    next = span;
    const made = provider
      .getTracer(span.scope)
      .startSpan(span.name, { attributes, startTime: hrTime(span.startMs) }, context);
    live.set(span, made);
    return made;
  }

  function end(span) {
    const made = start(span).setAttributes(attributesOf(span, () => true));
    const code = { unset: SpanStatusCode.UNSET, ok: SpanStatusCode.OK, error: SpanStatusCode.ERROR }[span.status];
    made.setStatus({ code, message: span.statusMessage });
    const exception = span.exception();
    if (exception)
      made.addEvent('exception', { 'exception.type': exception.type, 'exception.message': exception.message });
    made.end(hrTime(span.endMs));
  }

  for (const [atMs, step, span] of steps) {
    advanceTo(atMs);
    step(span);
  }
  letTimePass();
  const findings = [...done()];
  await processor.shutdown();
  return findings;
}

/** An app and its gateway are two processes. And only a library in the same process shows that its call is in flight. */
export function fitsOneProcessor(spans) {
  return spans.every(
    ({ service, scope }) => service === spans[0].service && scope !== 'openinference.instrumentation.langchain',
  );
}

/** A snapshot or an address may be only on a duplicate span that ends after the verdict. */
export function comparable(findings) {
  const plain = findings.map((finding) => {
    if (!finding.from) return finding;
    const [from, to] = [finding.from, finding.to].map(({ provider, model }) => `${provider}/${plainModel(model)}`);
    return from === to ? finding : { ...finding, from, to };
  });
  return plain.toSorted((a, b) => a.time?.localeCompare(b.time));
}
