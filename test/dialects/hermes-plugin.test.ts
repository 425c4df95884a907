import { expect, test } from 'vitest';
import { hermesPlugin } from '../../src/dialects/hermes-plugin.ts';
import { startApp } from '../support/app.ts';
import { view } from '../support/clarify.ts';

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
  expect(facts).toEqual({ session: 'cron_ab12', platform: 'cron: Morning digest' });
});

test('the runs of a cron job are one session, so the next good run is a recovery', () => {
  const app = startApp();
  const run = (time) => ({ 'session.id': `cron_ab12_20260101_${time}`, 'hermes.cron.job_id': 'ab12' });
  call(app, 'gpt-4o', { ...run('090000'), 'error.type': 'InternalServerError' });
  call(app, 'claude-sonnet-4-5', run('090000'));
  call(app, 'gpt-4o', run('100000'));
  expect(app.findings).toMatchObject(['failover', 'recovery'].map((kind) => ({ kind, session: 'cron_ab12' })));
});
