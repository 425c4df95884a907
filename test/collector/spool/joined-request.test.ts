import { gunzipSync, gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { joinRequests } from '../../../src/collector/spool/joined-request.ts';
import { decode, encode, request, span } from '../../support/otlp.mjs';

const exportOf = (format, data, gzip = false) => ({
  telemetry: 'traces',
  format,
  gzip,
  body: gzip ? gzipSync(data) : Buffer.from(data),
});

it.each([
  ['protobuf', encode, decode],
  ['json', (object) => JSON.stringify(object, null, 1), JSON.parse],
])('joins %s, zipped or not, in order', (format, print, parse) => {
  const requests = [request([span({ name: 'größe' })]), { resourceSpans: [] }, request([span()], { service: 'other' })];
  const [first, ...rest] = requests.map((one, index) => exportOf(format, print(one), index < 2));
  const [joined, count] = joinRequests(first, rest);
  expect(count).toBe(3);
  expect(parse(gunzipSync(joined.body))).toEqual({
    resourceSpans: requests.flatMap((one) => parse(print(one)).resourceSpans ?? []),
  });
});

it('keeps every digit of a 64-bit number in JSON', () => {
  const one = exportOf('json', '{"resourceSpans":[{"n":9007199254740993}]}');
  const [joined] = joinRequests(one, [one]);
  expect(String(joined.body)).toBe('{"resourceSpans":[{"n":9007199254740993},{"n":9007199254740993}]}');
});

it.each([
  ['the other format', exportOf('protobuf', '')],
  ['a second field', exportOf('json', '{"resourceSpans":[{}],"future":[{}]}')],
  ['broken gzip', { ...exportOf('json', '{"resourceSpans":[]}'), gzip: true }],
  ['3 MiB once unzipped', exportOf('json', `{"resourceSpans":["${'x'.repeat(3 * 2 ** 20 - 30)}"]}`, true)],
])('does not join a request with %s, on either side', (_, odd) => {
  const usual = exportOf('json', ' {"resourceSpans":[{}]}');
  for (const [first, next] of [
    [usual, odd],
    [odd, usual],
  ]) {
    const [joined, count] = joinRequests(first, [next, usual]);
    expect(count).toBe(1);
    expect(joined).toBe(first);
  }
});
