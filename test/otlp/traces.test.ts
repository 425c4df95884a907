import v8 from 'node:v8';
import vm from 'node:vm';
import { BinaryWriter } from '@bufbuild/protobuf/wire';
import { describe, expect, it } from 'vitest';
import { OtlpError, OtlpTooLargeError } from '../../src/otlp/error.ts';
import { encodeMarkers } from '../../src/otlp/markers.ts';
import { createTraceReader } from '../../src/otlp/traces.ts';
import { attributesOf, decode, encode, pairs, request, span, spansOf } from '../support/otlp.mjs';

const read = createTraceReader({ keys: new Set(['model']), names: new Set(['ask']), scopes: new Set(['llm']) });
const annotation = (attributes, error?) => new Map([[0, { attributes, error }]]);
const sized = (field, ...parts) => Buffer.from(new BinaryWriter().tag(field, 2).bytes(Buffer.concat(parts)).finish());
const around = (...spanParts) => sized(1, sized(2, sized(2, ...spanParts)));

function memory() {
  v8.setFlagsFromString('--expose-gc');
  // Buffers are freed only by the collection after the one that finds them.
  vm.runInNewContext('gc(); gc()');
  return process.memoryUsage().heapUsed + process.memoryUsage().external;
}

describe.each([
  ['protobuf', encode],
  ['json', (object) => Buffer.from(JSON.stringify(object))],
])('a request in %s', (format, print) => {
  it('has its spans marked plain unless a key, name or scope is of interest', () => {
    const spans = [span({ attributes: { modal: 1 } }), span({ attributes: { model: 1 } }), span({ name: 'ask' })];
    const resourceSpans = [request(spans), request([span()], { scope: 'llm' })].flatMap((one) => one.resourceSpans);
    expect(read(print({ resourceSpans }), format).spans.map(({ plain }) => plain)).toEqual([true, false, false, false]);
  });

  it('is left alone by an annotation that it already carries', () => {
    const traces = read(print(request([span({ attributes: { 'fallback.active': true } })])), format);
    expect(traces.annotate(annotation({ 'fallback.active': true }))).toBeUndefined();
    expect(traces.annotate(annotation({ 'fallback.active': false }))).toBeDefined();
  });

  it.each([
    [{}, undefined],
    [{ 'deployment.environment': 'old' }, 'old'],
    [{ 'deployment.environment': 'old', 'deployment.environment.name': 'new' }, 'new'],
    [{ 'deployment.environment': 'old', 'deployment.environment.name': '' }, 'old'],
  ])('with the resource %j is from the environment %s', (resource, environment) => {
    expect(read(print(request([span()], { resource })), format).spans[0].environment).toBe(environment);
  });

  it("gives the service's version, and an attribute of the last event that has it", () => {
    const events = [{ status: 500 }, { status: 429 }, { other: 1 }].map((one) => ({ attributes: pairs(one) }));
    const [view] = read(print(request([span({ events })], { resource: { 'service.version': '2.4' } })), format).spans;
    expect([view.version, view.fromEvents('status'), view.fromEvents('none')]).toEqual(['2.4', 429, undefined]);
  });

  it('keeps the attributes of every span apart, however many there are', () => {
    const many = (count, value) =>
      Object.fromEntries(Array.from({ length: count }, (_, index) => [`k${index}`, value]));
    const sent = [{ model: 1, ...many(3000, 1) }, many(3000, 2), { model: 3, ...many(5000, 3) }, { model: 4 }];
    const { spans } = read(print(request(sent.map((attributes) => span({ attributes })))), format);
    expect(spans.map((view) => [[...view.keys()].length, view.get('model'), view.get('k2999')])).toEqual([
      [3001, 1, 1],
      [3000, undefined, 2],
      [5001, 3, 3],
      [1, 4, undefined],
    ]);
  });

  it('gives strings that keep no request alive', () => {
    const stringsOf = (index) => {
      const attributes = { model: `${index}`.repeat(100), list: ['a'.repeat(100), '\n'], prompt: 'x'.repeat(2 ** 20) };
      const [view] = read(print(request([span({ attributes, name: `"${index}"`.repeat(9) })])), format).spans;
      return [view.traceId, view.spanId, view.name, view.service, view.get('model'), view.get('list'), ...view.keys()];
    };
    const before = memory();
    const kept = Array.from({ length: 10 }, (_, index) => stringsOf(index));
    expect(memory() - before).toBeLessThan(4 * 2 ** 20);
    expect(kept[1][4]).toBe('1'.repeat(100));
  });

  it('has its names cut, and the cut ones keep nothing of the rest alive', () => {
    const namesOf = (index) => {
      const long = `${index}`.repeat(2 ** 20);
      const resource = { 'deployment.environment.name': long };
      const [view] = read(
        print(request([span({ name: long })], { scope: long, service: long, resource })),
        format,
      ).spans;
      return [view.name, view.scope, view.service, view.environment];
    };
    const before = memory();
    const kept = Array.from({ length: 8 }, (_, index) => namesOf(index));
    expect(memory() - before).toBeLessThan(6 * 2 ** 20);
    expect(kept[1]).toEqual(Array(4).fill('1'.repeat(512)));
  });

  it('may be empty', () => {
    expect(read(Buffer.alloc(0), format).spans).toEqual([]);
  });
});

describe('protobuf', () => {
  it('finds a resource and a scope that come after their spans', () => {
    const { resource, scopeSpans } = request([], { service: 'late', scope: 'llm' }).resourceSpans[0];
    const scoped = sized(2, sized(2, encode(span(), 'Span')), sized(1, encode(scopeSpans[0].scope, 'Scope')));
    const [view] = read(sized(1, scoped, sized(1, encode(resource, 'Resource'))), 'protobuf').spans;
    expect([view.service, view.scope, view.plain]).toEqual(['late', 'llm', false]);
  });

  it('keeps an unknown group in an annotated span', () => {
    const group = Buffer.from(new BinaryWriter().tag(50, 3).tag(1, 0).uint32(7).tag(50, 4).finish());
    const patched = read(around(encode(span(), 'Span'), group), 'protobuf').annotate(annotation({ a: 1 }));
    expect(patched.includes(group)).toBe(true);
    expect(attributesOf(spansOf(decode(patched))[0])).toEqual({ a: '1' });
  });

  it.each([127, 16_383])('widens every length prefix that grows past %i', (limit) => {
    for (let padding = limit - 110; padding <= limit; padding++) {
      const fields = { traceId: '1'.repeat(32), spanId: '2'.repeat(16), name: 'x'.repeat(padding) };
      const patched = read(around(encode(fields, 'Span')), 'protobuf').annotate(annotation({ a: true }));
      expect(spansOf(decode(patched))).toEqual([{ ...fields, attributes: [{ key: 'a', value: { boolValue: true } }] }]);
    }
  });

  it('takes values nested 64 deep, and no deeper', () => {
    const nested = (depth) => {
      let value = Buffer.alloc(0);
      for (let level = 0; level < depth; level++) value = sized(5, sized(1, value));
      return around(encode(span(), 'Span'), sized(9, sized(2, value)));
    };
    expect(read(nested(64), 'protobuf').spans).toHaveLength(1);
    expect(() => read(nested(65), 'protobuf')).toThrow('nested more than 64 deep');
  });

  it.each([
    ['a cut request', encode(request([span()])).subarray(0, 50), 'runs past the end'],
    ['a short id', encode(request([span({ spanId: 'abcd' })])), 'span_id is not 8 bytes long'],
    ['a length beyond 32 bits', Buffer.from([0x0a, 0x80, 0x80, 0x80, 0x80, 0x10]), 'too large'],
    ['zeros', Buffer.alloc(4), 'the number 0'],
    ['endless groups', Buffer.alloc(100_000, 0x13), 'depth'],
  ])('names what is wrong with %s', (_, bytes, cause) => {
    expect(() => read(bytes, 'protobuf')).toThrow(OtlpError);
    expect(() => read(bytes, 'protobuf')).toThrow(cause);
  });

  it('refuses more than 250,000 spans', () => {
    const tiny = sized(2, encode({ traceId: '1'.repeat(32), spanId: '2'.repeat(16) }, 'Span'));
    const many = sized(1, sized(2, Buffer.alloc(tiny.length * 250_001, tiny)));
    expect(() => read(many, 'protobuf')).toThrow(OtlpTooLargeError);
  });
});

describe('JSON', () => {
  it('keeps the digits of numbers that a double cannot hold', () => {
    const kept = ['"endTimeUnixNano":1798172809550410871', '{"intValue":-9223372036854775807}', '"later":1.50e400'];
    const ids = `"traceId":"${'1'.repeat(32)}","spanId":"${'2'.repeat(16)}"`;
    const fields = `${ids},${kept[0]},"attributes":[{"key":"n","value":${kept[1]}}],${kept[2]}`;
    const text = `{"resourceSpans":[{"scopeSpans":[{"spans":[{${fields}}]}]}]}`;
    const patched = read(Buffer.from(text), 'json')
      .annotate(annotation({ a: 'b' }))
      .toString();
    for (const part of kept) expect(patched).toContain(part);
    expect(attributesOf(spansOf(JSON.parse(patched))[0]).a).toBe('b');
  });

  it('annotates the span that was read, and not a twin under an unknown or a repeated key', () => {
    const list = JSON.stringify([span({ name: '"],{\\' })]);
    const before = `{"resourceSpans":[{"scopeSpans":[{"spans":${list},"later":${list},"sp\\u0061ns":`;
    const patched = String(read(Buffer.from(`${before}${list}}]}]}`), 'json').annotate(annotation({ a: 'b' })));
    expect([patched.slice(0, before.length), attributesOf(spansOf(JSON.parse(patched))[0])]).toEqual([
      before,
      { a: 'b' },
    ]);
  });

  it('annotates a span whose attributes and status are null', () => {
    const text = JSON.stringify(request([{ ...span(), attributes: null, status: null }]));
    const [patched] = spansOf(JSON.parse(read(Buffer.from(text), 'json').annotate(annotation({ a: 'b' }, 'lost'))));
    expect([attributesOf(patched), patched.status]).toEqual([{ a: 'b' }, { code: 2, message: 'lost' }]);
  });

  it('leaves every other byte as it was', () => {
    const [before, after] = JSON.stringify(request([span(), span({ attributes: { n: 1 } })]), null, 3).split('[]');
    const patched = read(Buffer.from(`${before}[]${after}`), 'json').annotate(annotation({ a: true }));
    expect(patched.toString()).toBe(`${before}[{"key":"a","value":{"boolValue":true}}]${after}`);
  });

  it('does not quote bad text, which may be a prompt', () => {
    expect(() => read(Buffer.from('{"a": my secret}'), 'json')).toThrow(/^the body is not valid JSON$/);
    expect(() => read(Buffer.from('{"a": "my" "secret"}'), 'json')).toThrow(/^[^"]*\(near character 11\)$/);
  });

  it('refuses deep nesting, and millions of values, before parsing', () => {
    expect(() => read(Buffer.alloc(1000, '['), 'json')).toThrow('nested more than');
    expect(() => read(Buffer.from(`[[[[[[[${'1,'.repeat(6_000_000)}1]]]]]]]`), 'json')).toThrow('6000000 JSON values');
    expect(() => read(Buffer.from(`{"a":[${'{},'.repeat(400_000)}1]}`), 'json')).toThrow(OtlpTooLargeError);
  });
});

describe('encodeMarkers', () => {
  const marker = { traceId: 'a'.repeat(32), spanId: 'b'.repeat(16), endMs: 1_700_000_000_000.5, sampled: true };
  const one = { ...marker, service: 'one', attributes: { 'fallback.kind': 'exhausted' } };
  const two = { ...marker, service: 'two', attributes: { 'fallback.kind': 'switch' } };

  it("makes a zero-length child at its parent's end, under its parent's service", () => {
    const { resourceSpans } = decode(encodeMarkers([one, two]));
    expect(resourceSpans.map(({ resource }) => attributesOf(resource)['service.name'])).toEqual(['one', 'two']);
    const [{ scope, spans }] = resourceSpans[0].scopeSpans;
    expect(scope.name).toBe('otel-fallback-alert');
    expect(spans).toMatchObject([
      {
        name: 'fallback.marker',
        traceId: marker.traceId,
        parentSpanId: marker.spanId,
        startTimeUnixNano: '1700000000000500000',
        endTimeUnixNano: '1700000000000500000',
      },
    ]);
    expect(attributesOf(spans[0])).toEqual(one.attributes);
  });

  it('keeps the environments of one service apart', () => {
    const staging = { ...one, environment: 'staging' };
    const { resourceSpans } = decode(encodeMarkers([staging, one, staging]));
    expect(
      resourceSpans.map(({ resource, scopeSpans }) => [attributesOf(resource), scopeSpans[0].spans.length]),
    ).toEqual([
      [{ 'service.name': 'one', 'deployment.environment.name': 'staging' }, 2],
      [{ 'service.name': 'one' }, 1],
    ]);
  });

  it('gives a marker the same id each time, and another marker another', () => {
    const ids = spansOf(decode(encodeMarkers([one, one, two]))).map(({ spanId }) => spanId);
    expect(ids[1]).toBe(ids[0]);
    expect(ids[2]).not.toBe(ids[0]);
  });
});
