import { describe, expect, it } from 'vitest';
import { readJsonSpans } from '../../src/otlp/json.ts';
import { tempoToOtlp } from '../../src/otlp/tempo.ts';
import { pairs, span } from '../support/otlp.mjs';

const resource = { attributes: pairs({ 'service.name': 'bot' }) };
const read = (batch) => readJsonSpans(tempoToOtlp([{ resource, ...batch }]));
const library = (name, ...spans) => ({ instrumentationLibrary: { name }, spans });

describe("Tempo's API", () => {
  const printed = span({ spanId: Buffer.alloc(8, 1).toString('base64'), status: { code: 'STATUS_CODE_ERROR' } });

  it.each([
    ['new', { scopeSpans: [{ scope: { name: 'ai' }, spans: [printed] }] }],
    ['old', { instrumentationLibrarySpans: [library('ai', printed)] }],
  ])('is read with the %s keys', (_, batch) => {
    expect(read(batch)).toMatchObject([{ service: 'bot', scope: 'ai', spanId: '01'.repeat(8), status: 'error' }]);
  });

  it('names what has the wrong shape', () => {
    expect(() => tempoToOtlp({})).toThrow('"batches" is not an array');
    expect(() => read({ instrumentationLibrarySpans: [{ spans: 1 }] })).toThrow('"spans" is not an array');
  });
});

describe("Grafana's download", () => {
  const download = (...spans) =>
    read({
      instrumentationLibrarySpans: [library('http', ...spans.map((one) => span({ startTimeUnixNano: 1e18, ...one })))],
    });

  it("does not give every span the first one's scope", () => {
    const spans = download({}, { attributes: { 'otel.library.name': 'litellm' } });
    expect(spans.map(({ scope }) => scope)).toEqual(['', 'litellm']);
  });

  it('knows an exception event that has lost its name', () => {
    const [view] = download({ events: [{ name: '', attributes: pairs({ 'exception.type': 'RateLimitError' }) }] });
    expect(view.exception()).toEqual({ type: 'RateLimitError' });
  });

  it('makes a local root of a server span', () => {
    const child = (kind) => ({ parentSpanId: '1'.repeat(16), kind });
    const spans = download(child('SPAN_KIND_SERVER'), child('SPAN_KIND_CLIENT'));
    expect(spans.map(({ isLocalRoot }) => isLocalRoot)).toEqual([true, false]);
  });
});
