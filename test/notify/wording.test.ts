import { beforeEach, expect, test } from 'vitest';
import { CLAUDE, clarifySignal, GPT, keyOf, pass, signalOf, startAlerter, useFakeTime } from '../support/alerts.ts';

beforeEach(useFakeTime);

async function linesOf(signal, options = {}) {
  const { alerter, sent, call } = startAlerter(options);
  if (signal.primary) call(signal.finding.to, { standsInFor: signal.primary.route });
  alerter.signal(signal);
  await pass(0);
  return sent[0].text.split('\n');
}

test('an alert says what happened, then where, then links the span', async () => {
  const signal = signalOf('failover', {
    session: 'abcdefghijklmnopqrstuvwxyz',
    platform: 'slack',
    finishReason: 'stop',
  });
  const { traceId, spanId } = signal.finding;
  expect(await linesOf(signal, { jaegerUrl: 'https://jaeger.example/ui/' })).toEqual([
    '⚠️ Failover: a call failed, and another route answered',
    'Service: bot',
    'Session: abcdefghijklmnopqrstuvwx…',
    'Platform: slack',
    'Primary: openai/gpt-4o',
    'Reason: rate_limit',
    'Current: anthropic/claude-sonnet-4-5',
    'Finish reason: stop',
    `Trace: https://jaeger.example/ui/trace/${traceId}?uiFind=${spanId}`,
  ]);
});

test('a trace that was not sampled is named but not linked', async () => {
  const signal = signalOf('failover', { sampled: false });
  expect((await linesOf(signal, { jaegerUrl: 'https://jaeger.example' })).at(-1)).toBe(
    `Trace: ${signal.finding.traceId}`,
  );
});

test('addresses are shown when nothing else changed', async () => {
  const move = { from: { ...GPT, address: 'eu.example' }, to: { ...GPT, address: 'us.example' } };
  expect((await linesOf(signalOf('failover', move))).slice(3, 6)).toEqual([
    'Primary: openai/gpt-4o at eu.example',
    'Reason: rate_limit',
    'Current: openai/gpt-4o at us.example',
  ]);
});

test('a second fallback names the route in between', async () => {
  const signal = signalOf('failover', {
    from: CLAUDE,
    to: { provider: 'groq', model: 'llama' },
    primary: { key: keyOf(GPT), route: GPT },
  });
  expect((await linesOf(signal)).slice(3, 7)).toEqual([
    'Primary: openai/gpt-4o',
    'Was on: anthropic/claude-sonnet-4-5',
    'Reason: rate_limit',
    'Current: groq/llama',
  ]);
});

test.each([
  [
    { outcome: 'undelivered', disposition: 'declined', lateFailure: false },
    'undelivered',
    ['Disposition: declined', 'Late failure: no'],
  ],
  [{ outcome: 'timed_out', disposition: 'failed' }, 'undelivered', ['Disposition: failed']],
  [
    { outcome: 'answered', disposition: 'sent', fallback: true, lateFailure: true },
    'rescued',
    ['Late failure: yes, after the ack window'],
  ],
])('a question alert says which it was, and whether the failure was late: %o', async (verdict, which, details) => {
  const lines = await linesOf(clarifySignal(verdict));
  expect(lines[0]).toContain(`Question ${which}`);
  expect(lines.slice(3, -1)).toEqual(details);
});

test('an approval prompt is named as one, with the cause of its failure', async () => {
  const verdict = {
    questionKind: 'approval',
    outcome: 'undelivered',
    disposition: 'failed',
    sendError: 'the bot is blocked',
  };
  const lines = await linesOf(clarifySignal(verdict));
  expect([lines[0], lines[4]]).toEqual([
    '🚨 Approval prompt undelivered: the user was never asked',
    'Cause: the bot is blocked',
  ]);
});

test('a phone number in a session id is hidden', async () => {
  expect((await linesOf(signalOf('failover', { session: 'whatsapp:+4915112345678' })))[2]).toBe(
    'Session: whatsapp:+•••••••••5678',
  );
});
