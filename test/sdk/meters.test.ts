import { metrics } from '@opentelemetry/api';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { afterEach, expect, test } from 'vitest';
import { startApp } from '../support/app.ts';

class PullReader extends MetricReader {
  async onShutdown() {}
  async onForceFlush() {}
}

function meters() {
  const reader = new PullReader();
  async function collect() {
    const [scope] = (await reader.collect()).resourceMetrics.scopeMetrics;
    const points = ({ dataPoints }) => dataPoints.map(({ attributes, value }) => ({ ...attributes, value }));
    return Object.fromEntries(scope.metrics.map((metric) => [metric.descriptor.name, points(metric)]));
  }
  return { provider: new MeterProvider({ readers: [reader] }), collect };
}

afterEach(() => metrics.disable());

test('counts reach a global provider that was set after the processor was made', async () => {
  const app = startApp({ channels: [{ name: 'own', send() {} }] });
  const { provider, collect } = meters();
  metrics.setGlobalMeterProvider(provider);
  app.turn('s1', ['openai/gpt-4o', { fails: 429 }], 'anthropic/claude-sonnet-4-5');
  app.turn('s1', ['anthropic/claude-sonnet-4-5', { fails: 529 }], 'xai/grok-4');
  app.end(app.start('clarify.delivery', { 'clarify.disposition': 'sent', 'clarify.outcome': 'answered' }));
  await app.processor.forceFlush();

  const all = await collect();
  expect(all['fallback_alert.calls']).toContainEqual({
    service: 'support-bot',
    provider: 'openai',
    model: 'gpt-4o',
    outcome: 'failed',
    reason: 'rate_limit',
    value: 1,
  });
  expect(all['fallback_alert.findings'][0]).toEqual({
    kind: 'failover',
    reason: 'rate_limit',
    service: 'support-bot',
    from_provider: 'openai',
    from_model: 'gpt-4o',
    to_provider: 'anthropic',
    to_model: 'claude-sonnet-4-5',
    value: 1,
  });
  expect(all['fallback_alert.questions']).toEqual([
    { service: 'support-bot', disposition: 'sent', outcome: 'answered', value: 1 },
  ]);
  expect(all['fallback_alert.alerts']).toEqual(
    expect.arrayContaining([
      { result: 'sent', value: 1 },
      { result: 'throttled', value: 1 },
    ]),
  );
  expect(all['fallback_alert.sessions']).toEqual([{ value: 1 }]);
});

test('ever new models make a bounded number of series, whose counts add up', async () => {
  const { provider, collect } = meters();
  const app = startApp({ meterProvider: provider });
  for (let index = 0; index < 250; index++) app.turn(`session-${index}`, `acme/model-${index}`);
  const calls = (await collect())['fallback_alert.calls'];
  expect(calls).toHaveLength(201);
  expect(calls.reduce((sum, { value }) => sum + value, 0)).toBe(250);
  expect(JSON.stringify(calls)).not.toContain('session-');
});

test('a new series starts at zero while collections go on, and a flush holds nothing back', async () => {
  const { provider, collect } = meters();
  const app = startApp({ meterProvider: provider });
  const failovers = async () => (await collect())['fallback_alert.findings']?.map(({ value }) => value);
  const burst = (to) => {
    for (let index = 0; index < 5; index++) app.turn(`${to}-${index}`, ['openai/gpt-4o', { fails: 429 }], to);
  };
  await Promise.resolve();
  expect(await failovers()).toBeUndefined();
  burst('anthropic/claude-sonnet-4-5');
  expect([await failovers(), await failovers()]).toEqual([[0], [5]]);
  burst('xai/grok-4');
  await app.processor.forceFlush();
  expect(await failovers()).toEqual([5, 5]);
});
