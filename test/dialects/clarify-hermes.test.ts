import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { ClarifyJudge } from '../../src/clarify/judge.ts';
import { view } from '../support/clarify.ts';
import { spanOf } from '../support/facts.ts';

const FAILED = '[clarify prompt could not be delivered]';
const DECLINED = '[clarify prompt could not be delivered: destination refused]';
const NO_SURFACE = '[clarify prompt could not be delivered: no chat surface]';

const judge = (attributes) => new ClarifyJudge().see(view('tool.clarify', attributes));
const said = (...texts) => texts.map((text) => ({ user_response: text }));
const answer = (text) => ({ status: 'answered', user_response: text });

const corpus = (file) => readFileSync(new URL(`../corpus/${file}`, import.meta.url), 'utf8');
const cases = JSON.parse(corpus('cases.json')).cases.filter(({ file }) => file.includes('hermes-otel/clarify-'));

test.each(cases)('the tool span in $file is read as recorded', ({ file, expect: expected }) => {
  const spans = corpus(file)
    .trim()
    .split('\n')
    .flatMap((line) => JSON.parse(line).resourceSpans ?? [])
    .flatMap(({ scopeSpans }) => scopeSpans.flatMap(({ spans }) => spans));
  const judge = new ClarifyJudge();
  const questions = spans.flatMap(({ name, attributes }) => {
    const values = Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));
    return judge.see(view(name, values))?.question ?? [];
  });
  expect(questions).toStrictEqual(expected.map(({ disposition, outcome }) => ({ disposition, outcome })));
});

test.each([
  [{ user_response: ['a', 'b'] }, 'sent', 'answered'],
  [{ user_response: `I saw "${FAILED}"` }, 'sent', 'answered'],
  [{ user_response: '[staging]' }, 'sent', 'answered'],
  [{ user_response: [FAILED] }, 'failed', 'undelivered'],
  [{ user_response: NO_SURFACE }, 'no_surface', 'undelivered'],
  [{ user_response: '[clarify prompt could not be delivered: a new cause]' }, 'failed', 'undelivered'],
  [{ user_response: '[oneshot mode: no user available.]' }, 'no_surface', 'undelivered'],
  [{ user_response: '[single-query mode: no user available.]' }, 'no_surface', 'undelivered'],
  [{ user_response: 'The user did not provide a response within the time limit.' }, 'unknown', 'timed_out'],
  [{ user_response: 'The user cancelled. Use your best judgement to proceed.' }, 'unknown', 'cancelled'],
  [{ user_response: '' }, 'unknown', 'unknown'],
  [{ question: FAILED, user_response: 'yes' }, 'sent', 'answered'],

  [{ responses: said('a', '') }, 'sent', 'answered'],
  [{ responses: said('a', ''), timed_out: true }, 'unknown', 'timed_out'],
  [{ responses: said('a', DECLINED) }, 'declined', 'undelivered'],
  [{ responses: said(''), timed_out: true, notice: FAILED }, 'failed', 'undelivered'],
  [{ responses: said('', '') }, 'unknown', 'unknown'],

  [{ responses: [answer(FAILED)], outcome: 'submitted' }, 'sent', 'answered'],
  [{ responses: [answer(FAILED)] }, 'sent', 'answered'],
  [{ responses: [answer(DECLINED)], outcome: 'timed_out' }, 'unknown', 'timed_out'],
  [{ responses: [answer(DECLINED)], outcome: 'undelivered' }, 'failed', 'undelivered'],
  [{ responses: [{ status: 'unanswered', user_response: null }], outcome: 'cancelled' }, 'unknown', 'cancelled'],
  [{ responses: [{ status: 'unanswered', user_response: null }], outcome: 'a new one' }, 'unknown', 'unknown'],

  [{ error: 'Clarify tool is not available in this execution context.' }, 'no_surface', 'undelivered'],
  [{ error: 'Failed to get user input: the loop is closed' }, 'failed', 'undelivered'],
  [{ error: 'Question text is required.' }, 'unknown', 'unknown'],
  [{ responses: [null, 7, []] }, 'unknown', 'unknown'],
  [null, 'unknown', 'unknown'],
])('%j is %s and %s', (result, disposition, outcome) => {
  expect(judge({ 'output.value': JSON.stringify(result) })).toStrictEqual({
    question: { disposition, outcome },
    annotation: { attributes: { 'clarify.disposition': disposition, 'clarify.outcome': outcome } },
  });
});

test('a whole result is preferred to a clipped copy', () => {
  const result = JSON.stringify({ user_response: FAILED });
  const { question } = judge({ 'gen_ai.tool.call.result': `${result.slice(0, 20)}...`, 'output.value': result });
  expect(question.disposition).toBe('failed');
});

test('what the tool span states beats its result', () => {
  const { question } = judge({ 'output.value': '{"outcome":"timed_out"}', 'clarify.disposition': 'ambiguous' });
  expect(question).toEqual({ disposition: 'ambiguous', outcome: 'timed_out' });
});

const wait = (outcome, more = {}) =>
  spanOf('hermes-otel', 'human_input.clarify', { 'hermes.human_input.outcome': outcome }, more);
const tool = (attributes) => spanOf('hermes-otel', 'tool.clarify', attributes);

function questionsIn(...spans) {
  const judge = new ClarifyJudge();
  return spans.flatMap((span) => judge.see(span)?.question ?? []).map(({ disposition }) => disposition);
}

test("the wait's outcome stands in for a clipped result, whichever span comes first", () => {
  const clipped = tool({ 'output.value': '{"responses": [{"quest' });
  expect(questionsIn(wait('undelivered'), clipped)).toEqual(['failed']);
  expect(questionsIn(clipped, wait('undelivered'))).toEqual(['unknown', 'failed']);
  expect(questionsIn(wait('undelivered', { startMs: 5_000, endMs: 6_000 }), clipped)).toEqual(['unknown']);
});

test('a question with a whole result and a wait is told once, from the result', () => {
  const whole = tool({ 'output.value': JSON.stringify({ outcome: 'undelivered', notice: DECLINED }) });
  expect(questionsIn(wait('undelivered'), whole)).toEqual(['declined']);
  expect(questionsIn(whole, wait('undelivered'))).toEqual(['declined']);
});

test('a question that our own plugin reports is left to it', () => {
  expect(questionsIn(tool({ 'output.value': '{"outcome": "undelivered"}', 'fallback.superseded': true }))).toEqual([]);
});
