import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { OtlpError } from '../../src/otlp/error.ts';
import { readJsonSpans } from '../../src/otlp/json.ts';
import { createTraceReader } from '../../src/otlp/traces.ts';
import { decode, encode, pairs, spansOf } from '../support/otlp.mjs';
import { contentOf } from '../support/trace-files.ts';

// For a longer search: FUZZ_RUNS=100000 FUZZ_SEED=7 npx vitest run fuzz --testTimeout 0
const seed = Number(process.env.FUZZ_SEED ?? 4318);
const numRuns = Number(process.env.FUZZ_RUNS ?? 100);

const interest = { keys: new Set(['model']), names: new Set(['ask']), scopes: new Set(['llm']) };
const read = createTraceReader(interest);
const optional = (fields, requiredKeys = []) => fc.record(fields, { requiredKeys, noNullPrototype: true });
const few = (item, minLength = 0) => fc.array(item, { minLength, maxLength: 3 });

const text = fc.oneof(
  fc.string(),
  fc.string({ unit: 'binary' }),
  fc.constantFrom('ask', 'llm', 'exception', '"}]\\', 'x'.repeat(130)),
);
const key = fc.oneof(text, fc.constantFrom('model', 'fallback.kind', 'service.name', 'exception.type', '__proto__'));
const id = (bytes) =>
  fc.uint8Array({ minLength: bytes, maxLength: bytes, min: 1 }).map((array) => Buffer.from(array).toString('hex'));
const time = fc.bigInt(1n, 2n ** 64n - 1n).map(String);
const int64 = fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n).map(String);
const double = fc.double({ noNaN: true, noDefaultInfinity: true }).map((number) => number + 0);

const { attributes } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    text.map((stringValue) => ({ stringValue })),
    fc.boolean().map((boolValue) => ({ boolValue })),
    fc.oneof(int64, fc.integer()).map((intValue) => ({ intValue })),
    double.map((doubleValue) => ({ doubleValue })),
    fc.constantFrom({}, { bytesValue: 'AAEC' }),
    few(tie('value')).map((values) => ({ arrayValue: { values } })),
    tie('attributes').map((values) => ({ kvlistValue: { values } })),
  ),
  attributes: few(optional({ key, value: tie('value'), future: text }, ['key'])),
}));

const span = optional(
  {
    traceId: id(16),
    spanId: id(8),
    parentSpanId: id(8),
    traceState: text,
    name: text,
    kind: fc.nat(5),
    startTimeUnixNano: time,
    endTimeUnixNano: time,
    attributes,
    droppedAttributesCount: fc.nat(),
    events: few(optional({ name: text, timeUnixNano: time, attributes })),
    links: few(optional({ traceId: id(16), attributes })),
    status: optional({ code: fc.nat(3), message: text, future: text }),
    flags: fc.nat(0x3ff),
    future: int64,
  },
  ['traceId', 'spanId'],
);
const scoped = optional({ scope: optional({ name: text, attributes }), spans: few(span, 1), future: fc.nat() }, [
  'spans',
]);
const group = optional({ resource: optional({ attributes }), scopeSpans: few(scoped, 1), future: text }, [
  'scopeSpans',
]);
const request = optional({ resourceSpans: fc.array(group, { minLength: 1, maxLength: 2 }), future: text }, [
  'resourceSpans',
]);

const annotation = optional(
  {
    attributes: fc.dictionary(key, fc.oneof(text, fc.boolean(), fc.integer(), double), { minKeys: 1, maxKeys: 3 }),
    error: text,
  },
  ['attributes'],
);
const annotations = fc
  .array(fc.tuple(fc.nat(5), annotation), { minLength: 1, maxLength: 4 })
  .map((list) => new Map(list));

const everything = (view) => ({ ...contentOf(view), plain: view.plain, fromEvents: view.fromEvents('model') });

/** What annotating should come to, worked out on plain objects. */
function annotated(original, wanted, views) {
  const copy = structuredClone(original);
  for (const [index, target] of spansOf(copy).entries()) {
    const { attributes: added, error } = wanted.get(index) ?? { attributes: {} };
    if (error === undefined && Object.keys(added).every((name) => views[index].get(name) === added[name])) continue;
    const kept = (target.attributes ?? []).filter((pair) => !Object.hasOwn(added, pair.key ?? ''));
    target.attributes = [...kept, ...pairs(added)];
    if (error !== undefined) target.status = { ...target.status, code: 2, message: error };
  }
  return copy;
}

describe('the wire code', () => {
  it('reads the same spans from protobuf as from JSON', () => {
    fc.assert(
      fc.property(request, (input) => {
        const fromJson = read(Buffer.from(JSON.stringify(input)), 'json').spans.map(everything);
        expect(fromJson).toHaveLength(spansOf(input).length);
        expect(read(encode(input), 'protobuf').spans.map(everything)).toEqual(fromJson);
      }),
      { seed, numRuns },
    );
  });

  it('reads the same spans from JSON however it is spelled', () => {
    const reversed = (_, value) =>
      value?.constructor === Object ? Object.fromEntries(Object.entries(value).reverse()) : value;
    const spellings = [
      (input) => JSON.stringify(input, null, 1),
      (input) => JSON.stringify(input, reversed),
      (input) =>
        JSON.stringify(input).replace(/(?<=[{,])"[a-z]\w+":/g, (name) => name.replace(/[A-Z]/g, '_$&').toLowerCase()),
      (input) => JSON.stringify(input).replaceAll('"model"', '"\\u006dodel"').replaceAll('"ask"', '"\\u0061sk"'),
      (input) => JSON.stringify(input).replace(/(?<=UnixNano":)"(\d+)"/g, '$1'),
    ];
    fc.assert(
      fc.property(request, fc.constantFrom(...spellings), (input, spell) => {
        const expected = readJsonSpans(input, interest).map(everything);
        expect(read(Buffer.from(spell(input)), 'json').spans.map(everything)).toEqual(expected);
      }),
      { seed, numRuns },
    );
  });

  it('changes protobuf only by its annotations, as another decoder sees it', () => {
    fc.assert(
      fc.property(request, annotations, (input, wanted) => {
        const bytes = encode(input);
        const traces = read(bytes, 'protobuf');
        const output = traces.annotate(wanted) ?? bytes;
        expect(decode(output)).toEqual(decode(encode(annotated(input, wanted, traces.spans))));
        expect(bytes.equals(encode(input))).toBe(true);
      }),
      { seed, numRuns },
    );
  });

  it('changes JSON only by its annotations', () => {
    fc.assert(
      fc.property(request, annotations, fc.constantFrom('', '\t', ' \r'), (input, wanted, indent) => {
        const bytes = Buffer.from(` ${JSON.stringify(input, null, indent)}\n`);
        const traces = read(bytes, 'json');
        expect(JSON.parse(traces.annotate(wanted) ?? bytes)).toEqual(annotated(input, wanted, traces.spans));
      }),
      { seed, numRuns },
    );
  });

  const damage = fc.tuple(
    fc.nat(),
    fc.constantFrom(0, 1, 1, 1, 4),
    fc.oneof(
      fc.uint8Array({ minLength: 1, maxLength: 1 }),
      fc.uint8Array({ maxLength: 6 }),
      fc
        .constantFrom('null', '[', '"', '\\', ',', '{}', ' ', '0', '-', '.5', 'e1', 'A', '\\u0061', '\n')
        .map((piece) => Buffer.from(piece)),
      fc.constant(Buffer.alloc(9, 0xff)),
    ),
  );

  it.each([
    ['protobuf', encode],
    ['json', (input) => Buffer.from(JSON.stringify(input))],
  ])('either refuses damaged %s with a cause, or reads and annotates all of it', (format, print) => {
    const outcomes = { refused: 0, read: 0 };
    const attempt = (bytes) => {
      let traces;
      try {
        traces = read(bytes, format);
      } catch (error) {
        expect(error).toBeInstanceOf(OtlpError);
        expect(error.message).not.toMatch(/undefined|not a function|call stack/);
        return outcomes.refused++;
      }
      const before = traces.spans.map(everything);
      const output = traces.annotate(
        new Map(before.map((_, index) => [index, { attributes: { '#': index }, error: 'x' }])),
      );
      const after = read(output ?? bytes, format).spans.map((view) => [view.spanId, view.get('#'), view.status]);
      expect(after).toEqual(before.map(({ spanId }, index) => [spanId, index, 'error']));
      return outcomes.read++;
    };
    fc.assert(
      fc.property(request, fc.array(few(damage, 1), { minLength: 20, maxLength: 20 }), (input, rounds) => {
        const whole = print(input);
        for (const round of rounds) {
          let bytes = whole;
          for (const [where, cut, inserted] of round) {
            const at = where % bytes.length;
            bytes = Buffer.concat([bytes.subarray(0, at), inserted, bytes.subarray(at + cut)]);
          }
          attempt(bytes);
        }
      }),
      // Shrinking twenty rounds of damage takes minutes.
      { seed, numRuns, endOnFailure: true },
    );
    expect(Math.min(outcomes.refused, outcomes.read)).toBeGreaterThan(numRuns / 2);
  });
});
