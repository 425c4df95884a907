// What may differ between the ways in is in docs/detection.md, which lists each exception below.
import fc from 'fast-check';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { readJsonSpans } from '../../src/otlp/json.ts';
import { cases } from '../support/corpus.ts';
import { deploy } from './deployment.ts';
import { comparable, fakeTime, fitsOneProcessor, scan, sdk, serve, stage } from './ways-in.ts';

beforeAll(fakeTime);
afterAll(() => void vi.useRealTimers());

const busy = cases.filter(({ file, expect }) => expect.length > 0 || /multi|healthy|side/.test(file));
const seed = Number(process.env.SEED ?? 20261225);
const runs = Number(process.env.RUNS ?? 1);

function forCases(numRuns, check) {
  const property = fc.asyncProperty(fc.nat(busy.length - 1), fc.gen(), (index, pick) => check(busy[index], pick));
  return fc.assert(property, { seed, numRuns: numRuns * runs, unbiased: true, endOnFailure: true });
}

/** Without the ids and times, which name a duplicate's span or another clock, and the session, which may come too late. */
function told(findings) {
  const lines = comparable(findings).map(({ kind, from, to, disposition, outcome }) =>
    kind === 'clarify' ? `${disposition} ${outcome}` : `${kind} ${from.model ?? from}>${to.model ?? to}`,
  );
  return lines.sort();
}

const anyKind = (lines) => lines.map((line) => line.replace(/^(failover|reroute|switch)/, 'fallback')).sort();
const hasGateway = (spans) => spans.some(({ service }) => service !== spans[0].service);

test('the processor, serve and scan agree when users think, and several workers export every five seconds', () =>
  forCases(60, async ({ file, requests }, pick) => {
    const { spans, exports } = deploy(requests, pick);
    const blur = hasGateway(spans) ? anyKind : (lines) => lines;
    const expected = told(scan(requests.map((request) => readJsonSpans(request))));
    expect(told(scan([spans])), `${file}, scan`).toEqual(expected);
    expect(blur(told(await serve(exports, pick(fc.constantFrom, 'json', 'x-protobuf')))), `${file}, serve`).toEqual(
      blur(expected),
    );
    if (fitsOneProcessor(spans)) expect(told(await sdk(spans)), `${file}, the processor`).toEqual(expected);
  }));

test.each([
  ['requests are sent again, minutes later', 'repeats'],
  ['the workers’ clocks differ by seconds, or one is up to an hour fast', 'skew'],
  ['a batch is overtaken by the next', 'swaps'],
])('the stage agrees with scan when %s', (_, trouble) =>
  forCases(120, async ({ file, requests }, pick) => {
    const { spans, exports, splitsTurn } = deploy(requests, pick, trouble);
    const expected = told(scan([spans]));
    // A turn whose root overtakes its calls, or whose app is far behind its gateway, is judged on a part of its calls.
    if (expected.length === 0 && trouble === 'swaps' && (splitsTurn || hasGateway(spans))) return;
    // A conversation in one trace is deployed as one request, so its first turn may come last.
    if (trouble === 'swaps' && /livekit|pipecat/.test(file)) return;
    const blur = trouble === 'swaps' || hasGateway(spans) ? anyKind : (lines) => lines;
    expect(blur(told(await stage(exports))), file).toEqual(blur(expected));
  }),
);

test('a scan gives the same findings for spans in any order', () =>
  forCases(200, async ({ file, requests }, pick) => {
    const spans = requests.flatMap((request) => readJsonSpans(request));
    const shuffled = pick(fc.shuffledSubarray, spans, { minLength: spans.length });
    expect(scan(shuffled.map((span) => [span])), file).toEqual(scan([spans]));
  }));
