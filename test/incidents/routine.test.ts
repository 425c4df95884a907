import { beforeEach, expect, test } from 'vitest';
import { CLAUDE, GPT, HOUR, MINUTE, pass, SECOND, startAlerter, useFakeTime } from '../support/alerts.ts';

beforeEach(useFakeTime);

/** An app whose sessions answer on GPT and then switch to Claude. */
function startApp() {
  const app = startAlerter();
  let sessions = 0;
  const answer = (route) => app.call(route);
  const switchOver = (session = `s${++sessions}`) => {
    app.signal('switch', { session });
  };
  async function run(ms, everyMs, turn = () => [answer(GPT), switchOver()]) {
    for (let elapsed = 0; elapsed < ms; elapsed += everyMs) {
      turn();
      await pass(everyMs);
    }
  }
  return { ...app, answer, switchOver, run };
}

test('after three alerts a routine switch gets one quiet notice a day, which names the setting', async () => {
  const { run, sent } = startApp();
  await run(25 * HOUR, 10 * MINUTE);
  expect(sent.map(({ type, kind }) => (type === 'finding' ? kind : type)).join()).toBe(
    'switch,switch,switch,notice,recovery,notice',
  );
  expect(sent[3].silent).toBe(true);
  expect(sent[3].text).toContain('FALLBACK_ALERT_EXPECTED_ROUTES=anthropic/claude-sonnet-4-5');
});

test('a routine switch has no reminder or recovery, and does not throttle a failover', async () => {
  const { run, sent, signal, switchOver } = startApp();
  await run(HOUR, MINUTE);
  sent.length = 0;
  switchOver('late');
  await run(10 * MINUTE, MINUTE);
  signal('switch', { session: 'late', type: 'still' });
  signal('recovery', { session: 'late' });
  switchOver('late');
  signal('failover', { session: 'late' });
  await pass(0);
  expect(sent.map(({ kind }) => kind)).toEqual(['failover']);
});

test('when the first route stops it alerts though no finding comes, and switches count as an incident until it is back', async () => {
  const { run, sent, answer, switchOver, signal } = startApp();
  await run(HOUR, 10 * SECOND);
  sent.length = 0;
  await run(6 * MINUTE, 10 * SECOND, () => answer(CLAUDE));
  expect(sent).toMatchObject([{ title: expect.stringContaining('stopped answering'), silent: false }]);
  expect(sent[0].text).toContain('Route: openai/gpt-4o');

  switchOver('caught');
  answer(GPT);
  signal('recovery', { session: 'caught' });
  await pass(MINUTE);
  await run(HOUR, 10 * SECOND);
  expect(sent.slice(1).map(({ title }) => title)).toEqual([
    expect.stringContaining('go to another route'),
    expect.stringContaining('Route answers again'),
    expect.stringContaining('Resolved'),
  ]);
});

test('a second outage on the same day is noticed too', async () => {
  const { run, sent, answer } = startApp();
  for (let outage = 0; outage < 2; outage++) {
    await run(HOUR, 10 * SECOND);
    await run(outage === 0 ? 3 * HOUR : 10 * MINUTE, 10 * SECOND, () => answer(CLAUDE));
  }
  expect(sent.filter(({ title }) => title.includes('stopped answering'))).toHaveLength(2);
});

test('an app that goes idle, or has a call an hour, raises no alarm', async () => {
  const { run, sent } = startApp();
  await run(HOUR, 10 * SECOND);
  sent.length = 0;
  await pass(8 * HOUR);
  await run(12 * HOUR, HOUR);
  expect(sent).toEqual([]);
});

test('long turns on the second route raise no alarm once they are usual', async () => {
  const { run, sent, answer, switchOver } = startApp();
  for (const calls of [2, 4, 3, 8, 5, 20, 6, 40, 12, 60]) {
    answer(GPT);
    switchOver();
    await run(calls * MINUTE, MINUTE, () => answer(CLAUDE));
  }
  expect(sent.filter(({ silent }) => !silent)).toHaveLength(3);
});

test('a first switch away from a route that is rarely used raises no alarm', async () => {
  const { run, sent, answer, signal, switchOver } = startApp();
  for (let round = 0; round < 5; round++) {
    await run(10 * MINUTE, 20 * SECOND, () => answer(GPT));
    switchOver();
  }
  await pass(MINUTE);
  signal('switch', { session: 'back', from: CLAUDE, to: GPT });
  await run(10 * MINUTE, 20 * SECOND, () => answer(GPT));
  expect(sent.map(({ title }) => title).join()).not.toContain('stopped answering');
});

test('switches away from a route that never answers again are all counted', async () => {
  const { sent, switchOver } = startApp();
  for (let n = 0; n < 500; n++) switchOver();
  await pass(0);
  expect(sent.map(({ count }) => count)).toEqual([1, 1, 1, 500]);
});

test("answers in another service do not make this one's switch routine", async () => {
  const { call, sent, switchOver, run } = startApp();
  await run(50 * SECOND, SECOND, () => [call(GPT, { service: 'other' }), switchOver()]);
  await pass(HOUR);
  expect(sent.map(({ count }) => count)).toEqual([1, 1, 1, 4, 50]);
});

test('an outage that shows no failed call gets no all-clear because a call in flight was still answered', async () => {
  const { sent, answer, switchOver, run } = startApp();
  await run(3 * SECOND, SECOND, () => switchOver());
  answer(GPT);
  await run(10 * MINUTE, 6 * SECOND, () => switchOver());
  expect(sent.map(({ kind }) => kind)).not.toContain('recovery');
  const stopped = sent.find(({ title }) => title.includes('stopped answering'));
  expect(stopped.at - sent[0].at).toBeLessThanOrEqual(2 * MINUTE);
  expect(sent.at(-1).incident).toMatchObject({ status: 'open', level: 'fallback' });
});

test("staging's switches do not use up production's three alerts", async () => {
  const { sent, run, signal } = startApp();
  await run(10 * MINUTE, MINUTE);
  signal('switch', { environment: 'production' });
  await pass(0);
  expect(sent.at(-1).text).toMatch(/Switch.*\nService: bot \(production\)/);
});

test('sessions that began on the fallback raise no alarm when they move to the primary after an outage', async () => {
  const { sent, answer, signal, switchOver, run } = startApp();
  await run(5 * MINUTE, 10 * SECOND, () => switchOver());
  sent.length = 0;
  let sessions = 0;
  await run(20 * MINUTE, 10 * SECOND, () => {
    answer(GPT);
    signal('switch', { session: `late-${sessions++}`, from: CLAUDE, to: GPT });
  });
  expect(sent.map(({ title }) => title)).toEqual([expect.stringContaining('Resolved')]);
});

test.each([false, true])(
  'an outage that shows no failed call does not make the next one routine (a call in flight: %s)',
  async (inFlight) => {
    const { run, sent, answer, switchOver } = startApp();
    for (let outage = 0; outage < 2; outage++) {
      await run(2 * HOUR, MINUTE, () => answer(GPT));
      sent.length = 0;
      await run(20 * SECOND, 5 * SECOND, () => switchOver());
      expect(sent.at(-1)).toMatchObject({ silent: false, incident: { status: 'open' } });
      if (inFlight) answer(GPT);
      await run(3 * MINUTE, 5 * SECOND, () => switchOver());
    }
  },
);
