import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { readJsonSpans } from '../../src/otlp/json.ts';
import { cases, sideBySide } from '../support/corpus.ts';
import { callsIn, comparable, fakeTime, fitsOneProcessor, scan, sdk, stage } from './ways-in.ts';

beforeAll(fakeTime);
afterAll(() => void vi.useRealTimers());

/** Each batch leaves as soon as its last span has ended. */
const sent = (batches) => batches.map((spans) => ({ atMs: Math.max(...spans.map(({ endMs }) => endMs)), spans }));

test.each(cases.map((one) => [one.file.slice(7), one]))('%s', async (_, one) => {
  const batches = one.requests.map((request) => readJsonSpans(request)).filter((spans) => spans.length > 0);
  const spans = batches.flat();
  const findings = scan(batches);
  const { found, expected } = sideBySide(findings, one);
  if (one.cannotShow.includes('findings')) expect(found).not.toEqual(expected);
  else expect(found).toEqual(expected);
  const { script = [], calls = script.length } = one;
  if (one.cannotShow.includes('some calls')) expect(callsIn(spans)).toSatisfy((count) => count > 0 && count < calls);
  else if (calls > 0) expect(callsIn(spans), 'calls').toBe(calls);

  const same = comparable(findings);
  expect(comparable(await stage(sent([spans]))), 'the stage, in one request').toEqual(same);
  // The first request through a gateway is told as the gateway's: its client's spans are not yet known to come.
  if (new Set(spans.map(({ service }) => service)).size > 1) return;
  expect(comparable(await stage(sent([...batches, ...batches]))), 'the stage, as recorded and again').toEqual(same);
  if (fitsOneProcessor(spans)) expect(comparable(await sdk(spans)), 'the processor').toEqual(same);
});
