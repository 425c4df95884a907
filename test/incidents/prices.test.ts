import { beforeAll, expect, test } from 'vitest';
import { addImpact, noImpact, noWork } from '../../src/incidents/impact.ts';
import { costOf, loadPrices } from '../../src/incidents/prices.ts';
import { CLAUDE, GPT } from '../support/agent.mjs';

beforeAll(loadPrices);

const AT = Date.UTC(2026, 0, 5);
const work = (calls, more) => ({
  ...noWork(),
  calls,
  callsWithTokens: calls,
  input: 1000 * calls,
  output: 100 * calls,
  ...more,
});
const cost = (route, used) => costOf(GPT, [{ key: 'k', route, work: used }], AT);

test('the mean call is priced, since the sum of all would reach the tier for long prompts', () => {
  expect(cost(CLAUDE, work(1000))).toEqual({ fallbackUsd: 4.5, primaryUsd: 3.5 });
});

test('cached tokens are priced as such, and the cost that spans carry is preferred', () => {
  expect(cost(CLAUDE, work(1000, { cacheRead: 1_000_000 })).fallbackUsd).toBe(1.8);
  expect(cost(CLAUDE, work(2, { callsWithCost: 2, costUsd: 7 })).fallbackUsd).toBe(7);
});

test.each([
  ['x_ai', 'grok-3'],
  ['gcp.gen_ai', 'gemini-2.5-flash'],
  ['gcp.vertex_ai', 'models/gemini-2.5-flash'],
  ['azure.ai.inference', 'gpt-4.1-mini'],
])('the conventional name %s has a price for %s', (provider, model) => {
  expect(cost({ provider, model }, work(1)).fallbackUsd).toBeGreaterThan(0);
});

test('a model with no price gives no cost, and not one of zero', () => {
  expect(cost({ provider: 'acme', model: 'own-1' }, work(1))).toBeUndefined();
});

test('an impact stays small, and exact, however many routes stand in', () => {
  const impact = noImpact();
  for (let n = 0; n < 100; n++) {
    const [key, route] = [`k${n}`, { provider: 'acme', model: `m${n}` }];
    const failures = [{ standIn: key, route, reason: 'timeout', calls: 1 }];
    addImpact(impact, { ...noImpact(), failures, standIns: [{ key, route, work: work(1) }] }, 1);
  }
  expect(impact.standIns.map(({ work }) => work.calls)).toEqual([...Array(8).fill(1), 92]);
  expect(impact.failures.map(({ calls }) => calls)).toEqual([...Array(8).fill(1), 92]);
});
