import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ClarifyJudge } from '../../src/clarify/judge.ts';
import { reportClarify } from '../../src/clarify/reporter.ts';
import { questionTopic } from '../../src/common/question-topic.ts';
import { view } from '../support/clarify.ts';

const HOUR = 3_600_000;
const PARENT = 'd'.repeat(16);
const WINDOW = 'clarify.ack_window_ms';

let ids = 0;
function send(via, result, { attributes = {}, ...fields } = {}) {
  const stated = { 'clarify.send.via': via, 'clarify.send.result': result, ...attributes };
  return view('clarify.send', stated, { spanId: String(++ids).padStart(16, '0'), parentId: PARENT, ...fields });
}

const delivery = (outcome, attributes = {}, fields = {}) =>
  view('clarify.delivery', { 'clarify.outcome': outcome, ...attributes }, { spanId: PARENT, endMs: HOUR, ...fields });

/** The verdict on the last span. */
function judge(...spans) {
  const judge = new ClarifyJudge();
  return spans.map((span) => judge.see(span)).at(-1);
}

test('any other span is passed over without a look at its attributes', () => {
  expect(judge(view('chat gpt-4o', {}, { get: () => expect.unreachable() }))).toBeUndefined();
});

describe('a send', () => {
  test.each([
    ['error', 'failed'],
    ['ok', 'sent'],
    ['unset', 'sent'],
  ])('with no result and status %s has %s', (status, result) => {
    const span = send('card', undefined, { status });
    expect(judge(span).annotation.attributes['clarify.send.result']).toBe(result);
    expect(judge(span, delivery('cancelled')).question.disposition).toBe(result);
  });

  test('that failed late is marked, becomes an error and is no question', () => {
    expect(judge(send('card', 'failed', { endMs: 15_001 }))).toEqual({
      annotation: { attributes: { 'clarify.late_failure': true }, error: 'send failed' },
    });
  });

  test('that says it all is left alone', () => {
    expect(judge(send('card', 'sent', { endMs: 20_000 })).annotation).toBeUndefined();
    const attributes = { 'clarify.late_failure': false };
    expect(judge(send('card', 'failed', { status: 'ok', attributes })).annotation).toBeUndefined();
  });

  test.each([
    ['the default window', 15_000, {}, {}, false],
    ['the default window', 15_001, {}, {}, true],
    ["its parent's window", 2000, {}, { [WINDOW]: 1000 }, true],
    ['its own window', 2000, { [WINDOW]: 3000 }, { [WINDOW]: 1000 }, false],
    ['the default, for a bad window', 2000, { [WINDOW]: -1 }, { [WINDOW]: 'short' }, false],
    ['its own word', 10, { 'clarify.late_failure': true }, {}, true],
  ])('is late or not by %s (%d ms)', (_, endMs, attributes, onParent, late) => {
    const verdict = judge(send('card', 'failed', { endMs, attributes }), delivery('undelivered', onParent));
    expect(verdict.question.lateFailure).toBe(late);
  });

  test('that names no form is the card if it came first, and else text', () => {
    const [first, second] = [send(undefined, 'failed'), send(undefined, 'sent', { startMs: 5, endMs: 9 })];
    expect(judge(second, first, delivery('answered')).question.fallback).toBe(true);
    expect(judge(first, first, delivery('undelivered')).question.fallback).toBe(false);
  });

  test('that settled after the wait was pending for all the question knew', () => {
    const { question } = judge(send('card', 'failed', { endMs: HOUR + 1000 }), delivery('timed_out'));
    expect(question).toEqual({ disposition: 'ambiguous', outcome: 'timed_out', fallback: false, lateFailure: false });
  });

  test('that ended the wait counts even if its span closed later', () => {
    const { question } = judge(send('card', 'declined', { endMs: HOUR + 1000 }), delivery('undelivered'));
    expect(question.disposition).toBe('declined');
  });

  test('counts only for its own parent in its own trace', () => {
    const strangers = [{ parentId: 'e'.repeat(16) }, { traceId: 'e'.repeat(32) }, { parentId: undefined }];
    const verdict = judge(...strangers.map((fields) => send('card', 'failed', fields)), delivery('timed_out'));
    expect(verdict.question).toStrictEqual({ disposition: 'unknown', outcome: 'timed_out' });
  });
});

describe('a delivery', () => {
  const whole = { 'clarify.disposition': 'sent', 'clarify.fallback': false, 'clarify.late_failure': false };

  test('keeps what it states, and gains the rest', () => {
    const sends = [send('card', 'failed', { endMs: 20_000 }), send('text', 'failed')];
    expect(
      judge(...sends, delivery('timed_out', { 'clarify.disposition': 'sent', 'clarify.fallback': false })),
    ).toEqual({
      question: { disposition: 'sent', outcome: 'timed_out', fallback: false, lateFailure: true },
      annotation: { attributes: { 'clarify.late_failure': true } },
    });
    expect(judge(...sends, delivery('answered', whole)).annotation).toBeUndefined();
  });

  test('with bad values is read as if it lacked them', () => {
    const bad = { 'clarify.disposition': 'constructor', 'clarify.fallback': 'yes', 'clarify.late_failure': 1 };
    const card = send('card', 'oops', { status: 'error' });
    const question = { disposition: 'failed', outcome: 'undelivered', fallback: false, lateFailure: false };
    expect(judge(card, delivery(['answered'], bad)).question).toEqual(question);
  });

  test('with no outcome is not taken for silence', () => {
    expect(judge(send('card', 'sent'), delivery(undefined)).question.outcome).toBe('unknown');
  });

  test('with nowhere to send had no fallback and no late failure', () => {
    const { question } = judge(delivery('undelivered', { 'clarify.disposition': 'no_surface' }));
    expect(question).toEqual({
      disposition: 'no_surface',
      outcome: 'undelivered',
      fallback: false,
      lateFailure: false,
    });
  });

  test('that was undelivered becomes an error, unless it has a status', () => {
    const card = send('card', 'declined');
    expect(judge(card, delivery('undelivered')).annotation.error).toBe('question undelivered: declined');
    expect(judge(card, delivery('undelivered', {}, { status: 'ok' })).annotation.error).toBeUndefined();
  });

  test('whose card got through on a retry had no fallback', () => {
    const { question } = judge(send('card', 'failed'), send('card', 'sent'), delivery('timed_out'));
    expect(question).toMatchObject({ disposition: 'sent', fallback: false });
  });

  test('seen again gets the same verdict', () => {
    const spans = [send('card', 'failed'), send('text', 'sent'), delivery('answered')];
    expect(judge(...spans, spans[2])).toEqual(judge(...spans));
  });

  test('gets the same verdict however its sends were ordered or repeated', () => {
    const sends = fc
      .tuple(
        fc.constantFrom('card', 'text', undefined),
        fc.constantFrom('failed', 'failed', 'declined', 'ambiguous', 'sent'),
        fc.record({ startMs: fc.nat(2), endMs: fc.constantFrom(5, 20_000) }),
      )
      .map((args) => send(...args));
    const arrivals = fc
      .array(sends, { minLength: 1, maxLength: 20, size: 'max' })
      .chain((all) => fc.tuple(fc.constant(all), fc.shuffledSubarray([...all, ...all], { minLength: 2 * all.length })));
    const property = fc.property(arrivals, ([all, shuffled]) => {
      const { question, annotation } = judge(...all, delivery('timed_out'));
      expect(judge(...shuffled, delivery('timed_out'))).toMatchObject({ question, annotation });
    });
    fc.assert(property, { seed: 4, numRuns: 200 });
  });
});

describe('what is told', () => {
  /** The topic of each signal, and the place of the span that raised it. */
  function told(...spans) {
    const [judge, news] = [new ClarifyJudge(), []];
    for (const [index, span] of spans.entries()) {
      const signal = ({ finding }) => news.push(`${questionTopic(finding)} at ${index}`);
      reportClarify({ signal, finding() {}, annotate() {} }, judge.see(span), span);
    }
    return news;
  }
  const [card, text] = [send('card', 'failed'), send('text', 'sent', { startMs: 5, endMs: 9 })];
  const rescued = delivery('answered', { 'clarify.fallback': true, 'clarify.disposition': 'sent' });

  test('a rescue is told once, by the span that completes it', () => {
    expect(told(card, text, text, rescued, rescued)).toEqual(['rescued at 1']);
    expect(told(text, card, rescued)).toEqual(['rescued at 1']);
    expect(told(rescued, card, text)).toEqual(['rescued at 0']);
  });

  test('a text that fails is no rescue', () => {
    const lost = delivery('undelivered');
    expect(told(card, send('text', 'failed'), lost, lost)).toEqual(['undelivered at 2']);
  });

  test('among several questions on one span, a text may say that it is a rescue, and a later loss is told too', () => {
    const stated = send('text', 'sent', { attributes: { 'clarify.fallback': true } });
    const spans = [send('card', 'sent'), card, stated, send('card', 'declined'), delivery('undelivered')];
    expect(told(...spans)).toEqual(['rescued at 2', 'undelivered at 4']);
  });

  test('a cause is worded by us, and one that is not on the list is left out', () => {
    const failed = (cause) => send('card', 'failed', { attributes: { 'clarify.send.cause': cause } });
    expect(judge(failed('too_long'), delivery('undelivered')).question.sendError).toBe('the message is too long');
    expect(judge(failed('Which plan?'), delivery('undelivered')).question).not.toHaveProperty('sendError');
  });
});

test('only the latest 50,000 sends are kept', () => {
  const judge = new ClarifyJudge();
  for (let parent = 0; parent <= 50_000; parent++) judge.see(send('card', 'sent', { parentId: `p${parent}` }));
  const dispositionOf = (spanId) => judge.see(delivery('timed_out', {}, { spanId })).question.disposition;
  expect(['p0', 'p1', 'p50000'].map(dispositionOf)).toEqual(['unknown', 'sent', 'sent']);
});
