import { ROOT_CONTEXT, trace } from '@opentelemetry/api';
import { describe, expect, test, vi } from 'vitest';
import { hermesPlugin } from '../../src/dialects/hermes-plugin.ts';
import { FallbackAlertProcessor } from '../../src/index.ts';
import { startApp } from '../support/app.ts';
import { recordSpans, useFakeClock, view } from '../support/clarify.ts';

function call(app, model, attributes = {}) {
  const all = {
    'gen_ai.operation.name': 'chat',
    'gen_ai.provider.name': 'openrouter',
    'gen_ai.request.model': model,
    'gen_ai.agent.name': 'hermes-agent',
    'session.id': 's1',
    ...attributes,
  };
  app.end(app.start(`chat ${model}`, all, { scope: 'fallback-alert.hermes' }));
}

test.each([
  ['billing', 'RateLimitError', 429, 'billing'],
  ['context_overflow', 'BadRequestError', 400, 'context_length'],
  ['content_policy_blocked', 'ContentPolicyBlocked', undefined, 'content_filter'],
  ['timeout', 'APIConnectionError', undefined, 'network'],
  ['timeout', 'APITimeoutError', undefined, 'timeout'],
  ['a_newer_reason', 'APIStatusError', 529, 'overloaded'],
])('Hermes’s reason %s, with %s and %s, is %s', (hermesReason, type, status, reason) => {
  const app = startApp();
  call(app, 'gpt-4o', { 'hermes.error.reason': hermesReason, 'error.type': type, 'http.response.status_code': status });
  call(app, 'claude-sonnet-4-5');
  expect(app.findings).toMatchObject([{ kind: 'failover', reason }]);
});

test('a cron job that has a name shows it as its platform', () => {
  const job = { 'hermes.platform': 'cron', 'hermes.cron.job_id': 'ab12', 'hermes.cron.job_name': 'Morning digest' };
  const facts = hermesPlugin.read(view('invoke_agent hermes-agent', job));
  expect(facts).toMatchObject({ session: 'cron_ab12', platform: 'cron: Morning digest' });
});

test('the runs of a cron job are one session, so the next good run is a recovery', () => {
  const app = startApp();
  const run = (time) => ({ 'session.id': `cron_ab12_20260101_${time}`, 'hermes.cron.job_id': 'ab12' });
  call(app, 'gpt-4o', { ...run('090000'), 'error.type': 'InternalServerError' });
  call(app, 'claude-sonnet-4-5', run('090000'));
  call(app, 'gpt-4o', run('100000'));
  expect(app.findings).toMatchObject(['failover', 'recovery'].map((kind) => ({ kind, session: 'cron_ab12' })));
});

describe('a turn whose one call had no key', () => {
  useFakeClock();

  test('is told as it ends, with no wait for a retry', async ({ onTestFinished }) => {
    const send = vi.fn(async () => ({ status: 'sent' }));
    const processor = new FallbackAlertProcessor({ channels: [{ name: 'test', send }], stateDir: false });
    onTestFinished(() => processor.shutdown());
    const tracer = recordSpans(processor).tracerProvider.getTracer('fallback-alert.hermes');
    const start = (operation, own, parent = ROOT_CONTEXT) => {
      const shared = { 'gen_ai.operation.name': operation, 'gen_ai.agent.name': 'hermes-agent', 'session.id': 's1' };
      return tracer.startSpan(operation, { attributes: { ...shared, ...own } }, parent);
    };
    const turn = start('invoke_agent', {});
    const refusal = { 'gen_ai.request.model': 'gpt-4o', 'error.type': 'AuthError', 'hermes.error.reason': 'auth' };
    start('chat', refusal, trace.setSpan(ROOT_CONTEXT, turn)).end();
    turn.end();
    await vi.advanceTimersByTimeAsync(5000);
    expect(send.mock.calls.map(([alert]) => alert.kind)).toEqual(['exhausted']);
  });
});
