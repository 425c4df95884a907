import { expect, onTestFinished, test, vi } from 'vitest';
import { modelLabel } from '../../src/common/model-label.ts';
import { Tally } from '../../src/engine/tally.ts';
import { loadPrices } from '../../src/incidents/prices.ts';

const BOT = { service: 'support-bot', environment: 'production' };
const on = (model, key = model) => ({ key, route: { provider: 'acme', model } });
const call = (fields) => ({ ...BOT, endMs: Date.now(), outcome: 'answered', on: on('one'), ...fields });
const failure = (reason, fields) => call({ outcome: 'failed', reason, ...fields });
const request = (fate, route, more, weight = 1) => ({ fate, route, call: call(more), failures: [], weight });
const incident = (marks, place = BOT) => ({ subject: { ...place, route: on('one').route }, marks });

function pointsOf(tally, name, incidents = []) {
  const { points } = tally.metrics(0, incidents).find((metric) => metric.name === `fallback_alert.${name}`);
  return points.map(({ labels, value }) => ({ ...labels, value }));
}
const counted = (...args) => pointsOf(...args).filter(({ value }) => value > 0);

test.each([
  ['gpt-4o-2024-08-06', 'gpt-4o'],
  ['claude-sonnet-4-5-20250929', 'claude-sonnet-4-5'],
  ['claude-sonnet-4-5@20250929', 'claude-sonnet-4-5'],
  ['claude-3-5-haiku-latest', 'claude-3-5-haiku'],
  ['gpt-4-0613', 'gpt-4'],
  ['mistral-large-2411', 'mistral-large'],
  ['command-r-08-2024', 'command-r'],
  ['gemini-2.0-flash-001', 'gemini-2.0-flash'],
  ['llama3.2:latest', 'llama3.2'],
  ['text-embedding-004', 'text-embedding-004'],
  ['llama3-70b-8192', 'llama3-70b-8192'],
  ['claude-opus-4-1', 'claude-opus-4-1'],
])('the label of %s is %s', (model, label) => {
  expect(modelLabel({ model })).toBe(label);
});

test("a route's failures and answers have one name, however each spells it", () => {
  const tally = new Tally();
  tally.outcome(call({ on: on('one-2025-01-01', 'key') }));
  tally.outcome(failure('timeout', { on: on('models/one', 'key') }));
  tally.outcome(failure(undefined, { on: undefined, environment: undefined }));
  expect(counted(tally, 'calls')).toEqual([
    { ...BOT, provider: 'acme', model: 'one', outcome: 'answered', value: 1 },
    { ...BOT, provider: 'acme', model: 'one', outcome: 'failed', reason: 'timeout', value: 1 },
    { service: 'support-bot', provider: 'unknown', model: 'unknown', outcome: 'failed', reason: 'unknown', value: 1 },
  ]);
});

test("a route's failures, and every result of an alert, are there at zero before the first", () => {
  const tally = new Tally();
  tally.outcome(call());
  const before = pointsOf(tally, 'calls');
  tally.outcome(failure('billing'));
  expect(before).toContainEqual({ ...counted(tally, 'calls')[1], reason: 'billing', value: 0 });
  expect(pointsOf(tally, 'alerts')).toContainEqual({ result: 'dropped', value: 0 });
});

test('calls that a route answers for a primary are counted for that primary, with their tokens', () => {
  const tally = new Tally();
  const usage = { input: 100, output: 7 };
  for (const primary of ['two', 'three', 'two']) tally.request(request('stoodIn', on(primary), { usage }));
  tally.request(request('moved', on('two')));
  tally.request(request('unanswered', on('two'), { usage }));
  tally.request(request('answered', on('one'), { usage }));
  const move = { ...BOT, from_provider: 'acme', from_model: 'two', to_provider: 'acme', to_model: 'one' };
  expect(counted(tally, 'fallback_calls')).toEqual([
    { ...move, value: 3 },
    { ...move, from_model: 'three', value: 1 },
  ]);
  expect(counted(tally, 'fallback_tokens').slice(0, 2)).toEqual([
    { ...move, type: 'input', value: 200 },
    { ...move, type: 'output', value: 14 },
  ]);
});

test('open incidents are counted by level, and a level that is left reads zero', () => {
  const tally = new Tally();
  const levels = (...open) =>
    Object.fromEntries(pointsOf(tally, 'incidents', open).map(({ level, value }) => [level, value]));
  expect(levels(incident({ fallback: {} }))).toEqual({ degraded: 0, fallback: 1, down: 0 });
  expect(levels(incident({ down: {} }))).toEqual({ degraded: 0, fallback: 0, down: 1 });
  expect(levels()).toEqual({ degraded: 0, fallback: 0, down: 0 });
});

test("the time of the last call stays put, and a span's wrong clock cannot move it far", () => {
  vi.useFakeTimers({ now: 1_000_000 });
  onTestFinished(() => void vi.useRealTimers());
  const tally = new Tally();
  const timeAfter = (endMs) => {
    vi.advanceTimersByTime(60_000);
    if (endMs) tally.outcome(call({ endMs }));
    return pointsOf(tally, 'last_call_timestamp_seconds')[0].value;
  };
  expect([1_030_000, undefined, 5, 9e12].map(timeAfter)).toEqual([1030, 1030, 1120, 1240]);
});

test('past the limit on series the counts add up, and a named route keeps a true error rate', () => {
  const tally = new Tally();
  const calls = Array.from({ length: 3000 }, (_, index) => ({ service: `bot-${index}` }));
  for (const fields of calls) tally.outcome(call(fields));
  expect(pointsOf(tally, 'calls')).toHaveLength(201);
  for (const reason of ['timeout', 'auth', 'network'])
    for (const fields of calls) tally.outcome(failure(reason, fields));
  for (const fields of calls) tally.outcome(call({ ...fields, outcome: 'aborted' }));

  const points = pointsOf(tally, 'calls');
  expect(points.reduce((sum, { value }) => sum + value, 0)).toBe(15_000);
  expect(points.filter(({ service }) => service === 'bot-7')).toMatchObject([
    { outcome: 'answered', value: 1 },
    { outcome: 'failed', reason: 'other', value: 3 },
    { outcome: 'aborted', value: 1 },
  ]);
  expect(points).toHaveLength(605);
  expect(pointsOf(tally, 'last_call_timestamp_seconds')).toHaveLength(201);
  expect(pointsOf(tally, 'incidents')).toHaveLength(200);
});

test('findings that differ in any one label are counted apart, however they alternate', () => {
  const route = (provider, model) => ({ provider, model });
  const base = { ...BOT, kind: 'failover', reason: 'timeout', from: route('a', 'one'), to: route('b', 'two') };
  const changes = [
    ...[{}, { service: 'other-bot' }, { environment: 'staging' }, { kind: 'exhausted' }, { reason: 'auth' }],
    ...[{ from: route('c', 'one') }, { from: route('a', 'six') }, { to: route('c', 'two') }, { to: route('b', 'six') }],
  ];
  const tally = new Tally();
  for (const change of [...changes, ...changes]) {
    const finding = { ...base, ...change };
    tally.finding({ finding, fromKey: JSON.stringify(finding.from), toKey: JSON.stringify(finding.to) });
  }
  expect(counted(tally, 'findings').map(({ value }) => value)).toEqual(changes.map(() => 2));
});

test('requests are counted by fate, and one that is taken back comes off the next rise', () => {
  const tally = new Tally();
  const unanswered = [1, -1, 1, 1].map((weight) => {
    tally.request(request('unanswered', on('one'), {}, weight));
    return pointsOf(tally, 'requests').find(({ fate }) => fate === 'unanswered').value;
  });
  expect(unanswered).toEqual([1, 1, 1, 2]);
  expect(pointsOf(tally, 'requests')).toContainEqual({
    ...BOT,
    provider: 'acme',
    model: 'one',
    fate: 'late',
    value: 0,
  });
});

test("the fallback's cost grows with each call", async () => {
  await loadPrices();
  const tally = new Tally();
  const claude = { key: 'claude', route: { provider: 'anthropic', model: 'claude-sonnet-4-5' } };
  const costs = [1, 2].map(() => {
    tally.request(request('stoodIn', on('one'), { on: claude, usage: { input: 100_000, output: 0 } }));
    return counted(tally, 'fallback_cost_usd')[0].value;
  });
  expect(costs).toEqual([expect.closeTo(0.3), expect.closeTo(0.6)]);
});

test('past the limit on series, an incident keeps its service and environment', () => {
  const others = Array.from({ length: 300 }, (_, index) => incident({}, { service: `bot-${index}` }));
  expect(counted(new Tally(), 'incidents', [...others, incident({ down: {} })]).at(-1)).toEqual({
    ...BOT,
    provider: 'other',
    model: 'other',
    level: 'down',
    value: 1,
  });
});
