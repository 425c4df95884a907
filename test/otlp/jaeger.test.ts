import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { jaegerToOtlp } from '../../src/otlp/jaeger.ts';
import { readJsonSpans } from '../../src/otlp/json.ts';

const read = (traces: unknown) => readJsonSpans(jaegerToOtlp(traces));

function readSpans(...spans: object[]) {
  const defaults = { traceID: 'a1', spanID: 'b2', startTime: 1e15, duration: 1500, processID: 'p1' };
  const processes = {
    p1: { serviceName: 'gateway' },
    p2: { serviceName: 'agent', tags: [{ key: 'deployment.environment', type: 'string', value: 'staging' }] },
  };
  return read([{ spans: spans.map((span) => ({ ...defaults, ...span })), processes }]);
}

const reference = (spanID: string, refType = 'CHILD_OF', traceID = 'a1') => ({ refType, traceID, spanID });

describe("Jaeger's JSON", () => {
  it('gives back the spans that a real Jaeger was sent', () => {
    // The download is what Jaeger's query API returned for this corpus file.
    const lines = readFileSync('test/corpus/traces/otel-openai/recovery.jsonl', 'utf8').trim().split('\n');
    const sent = lines.flatMap((line) => readJsonSpans(JSON.parse(line)));
    const downloaded = read(JSON.parse(readFileSync('test/otlp/jaeger-download.json', 'utf8')).data);

    expect(downloaded).toHaveLength(sent.length);
    for (const span of sent) {
      const copy = downloaded.find(({ spanId }) => spanId === span.spanId);
      const { traceId, parentId, isLocalRoot, name, scope, service, environment, status, statusMessage } = span;
      expect(copy).toMatchObject({
        traceId,
        parentId,
        isLocalRoot,
        name,
        scope,
        service,
        environment,
        status,
        statusMessage,
      });
      expect([copy.startMs, copy.endMs]).toEqual([expect.closeTo(span.startMs), expect.closeTo(span.endMs)]);
      for (const key of span.keys()) {
        const value = span.get(key);
        expect(copy.get(key)).toEqual(Array.isArray(value) ? JSON.stringify(value) : value);
      }
    }
  });

  it("restores an id's leading zeros", () => {
    expect(readSpans({})).toMatchObject([{ traceId: `${'0'.repeat(30)}a1`, spanId: '00000000000000b2' }]);
  });

  it("finds the environment among a process's tags", () => {
    expect(readSpans({}, { processID: 'p2' }).map(({ environment }) => environment)).toEqual([undefined, 'staging']);
  });

  it('does not take a link for the parent', () => {
    const references = [reference('1', 'FOLLOWS_FROM'), reference('2', 'CHILD_OF', 'ff'), reference('3')];
    expect(readSpans({ references })[0].parentId).toBe('0000000000000003');
  });

  it('makes a local root of a server span, and of one whose parent is in another process', () => {
    const references = [reference('1')];
    const spans = readSpans(
      { spanID: '1' },
      { spanID: '2', references },
      { spanID: '3', references, processID: 'p2' },
      { spanID: '4', references: [reference('9')], tags: [{ key: 'span.kind', value: 'server' }] },
    );
    expect(spans.map(({ isLocalRoot }) => isLocalRoot)).toEqual([true, false, true, true]);
    expect(spans[2].service).toBe('agent');
  });

  it("reads an older Jaeger's error tag, scope and exception", () => {
    const tags = [
      { key: 'error', type: 'bool', value: true },
      { key: 'otel.library.name', type: 'string', value: 'ai' },
    ];
    const fields = [
      { key: 'event', type: 'string', value: 'exception' },
      { key: 'exception.type', type: 'string', value: 'RateLimitError' },
    ];
    const [span] = readSpans({ tags, logs: [{ fields }] });
    expect(span).toMatchObject({ status: 'error', scope: 'ai' });
    expect(span.exception()).toEqual({ type: 'RateLimitError' });
  });

  it('names what has the wrong shape', () => {
    expect(() => read(['support-bot'])).toThrow('"data" is not an array of objects');
    expect(() => read([{ id: 'gpt-4o' }])).toThrow('has no "spans"');
    expect(() => readSpans({ startTime: 'noon' })).toThrow('startTime is not a number');
  });
});
