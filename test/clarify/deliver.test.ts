import { getEventListeners } from 'node:events';
import { context, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { hrTimeToMilliseconds } from '@opentelemetry/core';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { deliverClarify } from '../../src/clarify/deliver.ts';
import { FallbackAlertProcessor } from '../../src/index.ts';
import { isError, play, recordSpans, useFakeClock } from '../support/clarify.ts';

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
const sent = { status: 'sent', at: 0 };
const silence = () => new Promise<string>(() => {});
const advance = (ms: number) => vi.advanceTimersByTimeAsync(ms);

useFakeClock();

describe('the reply', () => {
  test('is heard when it comes before the card is acknowledged', async () => {
    let answer;
    const result = await deliverClarify({
      waitForReply: () => new Promise((resolve) => (answer = resolve)),
      sendCard: () => {
        answer('staging');
        return new Promise(() => {});
      },
    });
    expect(result).toEqual({ answered: true, response: 'staging', outcome: 'answered', disposition: 'sent' });
  });

  test('is an answer even when it reads like a notice', async () => {
    const text = '[clarify prompt could not be delivered]';
    const run = play({ card: sent, reply: { text, at: 5 } });
    await advance(5);
    expect(run.result).toMatchObject({ answered: true, response: text, outcome: 'answered' });
  });

  test.each([' \n', null, 7])('counts as silence when it is %j', async (text) => {
    const run = play({ card: sent, reply: { text, at: 5 } });
    await advance(5);
    expect(run.result).toMatchObject({ answered: false, outcome: 'timed_out', disposition: 'sent' });
  });

  test.each([
    [{ status: 'sent', at: 100 }, 100, 'sent', 'timed_out'],
    [{ status: 'failed', at: 100 }, 100, 'failed', 'undelivered'],
    [{}, 15_000, 'ambiguous', 'timed_out'],
  ])('when blank, waits for the pending card %j to be judged', async (card, endedAt, disposition, outcome) => {
    const run = play({ card, text: sent, reply: { text: '', at: 0 } });
    await advance(HOUR);
    expect(run).toMatchObject({ endedAt, textsAt: [], result: { disposition, outcome } });
  });

  test('is no longer listened for once the wait is over', async () => {
    let over;
    const waitForReply = (signal) => {
      over = signal;
      return new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
    };
    const run = play({ card: { status: 'declined', at: 5 } }, { waitForReply });
    expect(over.aborted).toBe(false);
    await advance(5);
    expect(over.aborted).toBe(true);
    expect(run.result.outcome).toBe('undelivered');
    expect(run.result).not.toHaveProperty('error');
  });

  test('cancels the question and hands back the error when its listener rejects', async () => {
    const error = new Error('queue closed');
    const run = play({ card: sent }, { waitForReply: () => new Promise((_, reject) => setTimeout(reject, 5, error)) });
    await advance(5);
    expect(run.result).toMatchObject({ answered: false, outcome: 'cancelled', disposition: 'sent', error });
  });

  test('is not asked for when its listener throws at once', async () => {
    const sendCard = vi.fn();
    const result = await deliverClarify({ sendCard, waitForReply: () => JSON.parse('{') });
    expect(result).toMatchObject({ outcome: 'cancelled', disposition: 'unknown', error: expect.any(SyntaxError) });
    expect(sendCard).not.toHaveBeenCalled();
    expect(vi.getTimerCount()).toBe(0);
  });
});

describe('a sender', () => {
  const secret = 'POST /bot123:TOKEN/sendMessage: Which environment?';
  const raise = (error) => () => {
    throw error;
  };

  test.each([
    ['throws', raise(new RangeError(secret)), 'RangeError'],
    ['rejects', () => Promise.reject(new RangeError(secret)), 'RangeError'],
    ['throws a string', raise(secret), '_OTHER'],
  ])('that %s has failed, and its words stay out of the spans', async (_, sendCard, type) => {
    const run = play({ text: sent, reply: { text: 'my answer', at: 5 } }, { sendCard });
    await advance(5);
    expect(run.textsAt).toEqual([0]);
    expect(run.sends()[0].attributes).toMatchObject({ 'clarify.send.result': 'failed', 'error.type': type });
    const written = JSON.stringify(run.spans().map(({ attributes, events, status }) => [attributes, events, status]));
    expect(written).not.toMatch(/TOKEN|environment|my answer/);
  });

  test.each([undefined, null, 'sent', { status: 'ok' }, { message_id: 1 }])(
    'that gives %j is ambiguous',
    async (junk) => {
      const run = play({ text: sent }, { sendCard: async () => junk });
      await advance(HOUR);
      expect(run).toMatchObject({ textsAt: [], result: { disposition: 'ambiguous', outcome: 'timed_out' } });
    },
  );

  test.each([30_000, 2000])(
    'that fails at %d ms, after the wait, starts nothing and marks its own span',
    async (at) => {
      const run = play({ card: { status: 'failed', at }, text: sent }, { timeoutMs: 1000 });
      await advance(at);
      expect(run).toMatchObject({ endedAt: 1000, textsAt: [], result: { disposition: 'ambiguous' } });
      expect(run.delivery().attributes['clarify.late_failure']).toBe(false);
      expect(run.sends().map(({ attributes }) => attributes['clarify.late_failure'])).toEqual([true]);
      expect(isError(run.sends()[0])).toBe(true);
    },
  );

  test('gets an ack window of its own', async () => {
    const slow = { status: 'failed', at: 900 };
    const run = play({ card: slow, text: slow }, { ackWindowMs: 1000 });
    await advance(1800);
    expect(run.delivery().attributes).toMatchObject({ 'clarify.late_failure': false, 'clarify.ack_window_ms': 1000 });
  });
});

test('a rescue is alerted when the text has been sent, with its kind and cause, and is found when the wait ends', async () => {
  const [alerts, findings] = [[], []];
  const channel = { name: 'test', send: async (alert) => void alerts.push(alert) || { status: 'sent' } };
  const processor = new FallbackAlertProcessor({ channels: [channel], onFinding: (found) => findings.push(found) });
  onTestFinished(() => processor.shutdown());
  const { tracerProvider } = recordSpans(processor);
  const sendCard = () => ({ status: 'failed', cause: 'too_long' });
  play({ text: sent, reply: { text: 'yes', at: HOUR / 2 } }, { tracerProvider, sendCard, kind: 'approval' });

  await advance(1000);
  expect([alerts.length, findings]).toEqual([1, []]);
  await advance(HOUR / 2);
  expect(alerts).toHaveLength(1);
  const sendError = 'the message is too long';
  expect(findings).toMatchObject([{ outcome: 'answered', fallback: true, questionKind: 'approval', sendError }]);
});

describe('the time limit', () => {
  test('is told in whole minutes, rounded down', async () => {
    const run = play({ card: sent }, { timeoutMs: 179_999 });
    await advance(179_999);
    expect(run.result.response).toBe('[user did not respond within 2m]');
  });

  test('holds beyond the range of setTimeout', async () => {
    const run = play({ card: sent }, { timeoutMs: 60 * DAY });
    await advance(61 * DAY);
    expect(run.endedAt).toBe(60 * DAY);
  });

  test.each([0, -1, Number.POSITIVE_INFINITY])('is off at %d', async (timeoutMs) => {
    const run = play({ card: sent, reply: { text: 'yes', at: 20 * DAY } }, { timeoutMs });
    await advance(20 * DAY);
    expect(run.result.answered).toBe(true);
  });
});

describe('the signal', () => {
  test('cancels the wait, and no text follows', async () => {
    const caller = new AbortController();
    const run = play({ card: { status: 'failed', at: 500 }, text: sent }, { signal: caller.signal });
    await advance(100);
    caller.abort();
    await advance(HOUR);
    const response = '[clarify prompt was cancelled]';
    expect(run.result).toStrictEqual({ answered: false, response, outcome: 'cancelled', disposition: 'ambiguous' });
    expect(run).toMatchObject({ endedAt: 100, textsAt: [] });
    expect(isError(run.delivery())).toBe(false);
  });

  test('sends nothing when it has aborted already', async () => {
    const untouched = vi.fn();
    const run = play({}, { signal: AbortSignal.abort(), sendCard: untouched, waitForReply: untouched });
    await advance(0);
    expect(run.result).toMatchObject({ outcome: 'cancelled', disposition: 'unknown' });
    expect(run.delivery().attributes['clarify.outcome']).toBe('cancelled');
    expect(untouched).not.toHaveBeenCalled();
  });
});

describe('the spans', () => {
  test('tell of a late rescue in events', async () => {
    const start = Date.now();
    const run = play({ card: { status: 'failed', at: 20_000 }, text: sent, reply: { text: 'yes', at: 30_000 } });
    await advance(30_000);
    expect(run.delivery().events.map(({ name, time }) => [name, hrTimeToMilliseconds(time) - start])).toEqual([
      ['clarify.ack_window_elapsed', 15_000],
      ['clarify.late_failure', 20_000],
      ['clarify.text_fallback', 20_000],
    ]);
  });

  test("nest under the caller's span, with a sender's own spans under its send", async () => {
    context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
    const { tracerProvider, spans } = recordSpans();
    trace.setGlobalTracerProvider(tracerProvider);
    onTestFinished(() => {
      context.disable();
      trace.disable();
    });
    const tracer = trace.getTracer('app');
    const request = () => {
      tracer.startSpan('POST').end();
      return { status: 'failed' };
    };
    await tracer.startActiveSpan('turn', async (turn) => {
      await deliverClarify({ sendCard: request, sendText: request, waitForReply: silence });
      turn.end();
    });
    const parentOf = (span) => spans().find((each) => each.spanContext().spanId === span.parentSpanContext?.spanId);
    expect(spans().map((span) => `${parentOf(span)?.name} > ${span.name}`)).toEqual([
      'clarify.send > POST',
      'clarify.delivery > clarify.send',
      'clarify.send > POST',
      'clarify.delivery > clarify.send',
      'turn > clarify.delivery',
      'undefined > turn',
    ]);
  });

  test.each(['onStart', 'onEnd'])("cannot lose an answer when a processor's %s throws", async (hook) => {
    const { tracerProvider } = recordSpans({ onStart() {}, onEnd() {}, [hook]: () => JSON.parse('{') });
    const run = play(
      { card: { status: 'failed', at: 1 }, text: sent, reply: { text: 'yes', at: 5 } },
      { tracerProvider },
    );
    await advance(5);
    expect(run).toMatchObject({ textsAt: [1], result: { answered: true } });
  });
});

test.each([
  [{ waitForReply: undefined }, 'waitForReply must be a function'],
  [{ sendText: Promise.resolve() }, 'sendText must be a function'],
  [{ timeoutMs: Number.NaN }, 'timeoutMs must be a number'],
  [{ timeoutMs: '60' }, 'timeoutMs must be a number'],
  [{ kind: 'poll' }, 'kind must be "question" or "approval"'],
  [{ ackWindowMs: -1 }, 'ackWindowMs must be a finite number'],
  [{ signal: new AbortController() }, 'signal must be an AbortSignal'],
])('a wrong option is named before anything is sent: %#', async (wrong, message) => {
  const sendCard = vi.fn();
  await expect(deliverClarify({ sendCard, waitForReply: silence, ...wrong })).rejects.toThrow(message);
  expect(sendCard).not.toHaveBeenCalled();
});

test('whatever the sends do and when, the question is asked once and its end is told truly', async () => {
  // Round times make ties with the ack window, the time limit and one another likely.
  const time = fc.oneof(fc.constantFrom(0, 1000, 15_000, 30_000, 60_000), fc.nat(70_000));
  const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined });
  const send = fc.record({ status: fc.constantFrom('failed', 'sent', 'declined', 'ambiguous'), at: maybe(time) });
  const reply = fc.record({ text: fc.constantFrom('yes', '', '[user did not respond within 1m]'), at: time });
  const scripts = fc.record({ card: maybe(send), text: maybe(send), reply: maybe(reply), abortAt: maybe(time) });
  const outcomes = new Set();

  const property = fc.asyncProperty(scripts, async (script) => {
    const { card, reply, abortAt } = script;
    const caller = new AbortController();
    if (abortAt !== undefined) setTimeout(() => caller.abort(), abortAt);
    const run = play(script, { timeoutMs: 60_000, signal: caller.signal });
    await advance(140_000);
    const { result, endedAt, textsAt } = run;
    outcomes.add(result.outcome);

    expect(endedAt).toBeLessThanOrEqual(60_000);
    expect(textsAt.length).toBeLessThanOrEqual(1);
    for (const at of textsAt) {
      expect(at).toBeLessThanOrEqual(endedAt);
      if (card) expect(card).toEqual({ status: 'failed', at });
    }
    if (result.answered) expect(reply).toEqual({ text: result.response, at: endedAt });
    if (reply?.text && reply.at < endedAt) expect.unreachable('an answer was missed');
    if (result.outcome === 'timed_out') expect(['sent', 'ambiguous']).toContain(result.disposition);
    expect(result.answered).toBe(result.outcome === 'answered');
    expect(run.delivery().attributes['clarify.disposition']).toBe(result.disposition);
    expect(getEventListeners(caller.signal, 'abort')).toEqual([]);
    expect(vi.getTimerCount()).toBe(0);
  });
  await fc.assert(property, { seed: 4, numRuns: 2000 });
  expect([...outcomes].sort()).toEqual(['answered', 'cancelled', 'timed_out', 'undelivered']);
});
