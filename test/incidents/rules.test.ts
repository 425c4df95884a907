import { beforeAll, describe, expect, test } from 'vitest';
import { loadPrices } from '../../src/incidents/prices.ts';
import { CLAUDE, GPT, HOUR, MINUTE } from '../support/alerts.ts';
import { START, startTracker } from '../support/outages.ts';

const THREE = ['failover', 'failover', 'failover'];
const minutesOf = (messages) => messages.map(({ minute }) => Number(minute.toFixed(1)));
const field = ({ fields }, name) => fields.find(({ label }) => label === name)?.value;

/** An incident that has opened, and speaks for itself. */
function startOutage(options) {
  const app = startTracker(options);
  app.run(5, 'failover');
  app.heard.length = 0;
  return app;
}

describe('a few sessions', () => {
  test('are told singly, and the last recovery resolves the incident', () => {
    const { turn, heard, wait } = startTracker();
    for (const how of ['failover', 'recovery']) for (const session of 'abc') turn(how, { session });
    wait(24 * 60);
    expect(heard.map(({ incident }) => incident.status)).toEqual([...Array(5).fill('open'), 'resolved']);
    expect(new Set(heard.map(({ incident }) => incident.id)).size).toBe(1);
    expect(heard[5].incident).toMatchObject({ sessions: 3, failedCalls: 3, fallbackCalls: 3, fallbacks: [CLAUDE] });
  });

  test('that never return get an all-clear from the answers to others, and no recovery after it', () => {
    const { turn, run, told } = startTracker();
    turn('failover', { session: 'gone' });
    run(3, 'well');
    turn('recovery', { session: 'gone' });
    expect(told()).toEqual(['failover', 'resolved']);
  });

  test('that stay on their fallback get no all-clear between their turns', () => {
    const { turn, run, told } = startTracker();
    turn('failover', { session: 'stuck' });
    for (let n = 0; n < 4; n++) {
      turn('still', { session: 'stuck' });
      run(10, 'well');
    }
    turn('recovery', { session: 'stuck' });
    expect(told().filter((what) => what !== 'failover')).toEqual(['recovery']);
  });

  test('that return to their fallback after the all-clear are told at once, however long the reminders have become', () => {
    const { turn, run, told } = startTracker();
    turn('failover', { session: 'stuck' });
    run(80, (n) => (n % 2 ? 'well' : 'still'), { session: 'stuck', perMinute: 1 });
    run(20, 'well', { perMinute: 1 });
    turn('still', { session: 'stuck' });
    expect(told().slice(-2)).toEqual(['resolved', 'failover']);
  });

  test('are down after one exhausted turn, which is told though the session is throttled', () => {
    const { turn, heard, wait } = startTracker();
    for (const how of ['exhausted', 'recovery', 'exhausted']) {
      turn(how, { session: 'me' });
      wait(1);
    }
    expect(heard.map(({ what, incident }) => `${what} ${incident.status} ${incident.level}`)).toEqual([
      'exhausted open down',
      'recovery resolved down',
      'opened open down',
    ]);
  });

  test('are counted afresh only after six quiet hours', () => {
    const { run, turn, wait, told, heard } = startOutage();
    for (const quietMinutes of [5 * 60, 6 * 60]) {
      run(1, 'well');
      wait(quietMinutes);
      heard.length = 0;
      turn('failover');
      expect(told()).toEqual([quietMinutes < 6 * 60 ? 'opened' : 'failover']);
    }
  });
});

describe('many sessions', () => {
  test('hear from the incident when it opens and worsens, and without sound when it eases and ends', () => {
    const { run, heard, told } = startTracker();
    run(5, 'well');
    run(5, 'failover');
    run(5, 'exhausted');
    run(5, 'failover');
    run(5, 'well');
    expect(told()).toEqual([...THREE, 'opened', 'worse', 'worse', 'better', 'resolved']);
    expect(heard.slice(3).map(({ title, kind, silent }) => [title, kind, silent])).toEqual([
      ['🟡 Degraded: some calls to the primary fail, and a fallback answers', 'failover', false],
      ['⚠️ On the fallback: most calls to the primary fail', 'failover', false],
      ['🚨 Down: the primary and its fallback both fail', 'exhausted', false],
      ['↘️ Better, but still on the fallback: most calls to the primary fail', 'failover', true],
      ['✅ Resolved after 15 min', 'recovery', true],
    ]);
    expect(minutesOf(heard.slice(3))).toEqual([5.3, 5.9, 10.2, 17, 22.1]);
    expect(heard.at(-1).incident).toMatchObject({
      worstLevel: 'down',
      startedAt: new Date(START + 5 * MINUTE).toISOString(),
      endedAt: new Date(START + 19.9 * MINUTE).toISOString(),
      sessions: 150,
      failedCalls: 200,
      fallbackCalls: 100,
    });
  });

  test('that stay on their fallback keep the incident open, which no longer says that the primary fails', () => {
    const { run, heard } = startOutage();
    run(30, (n) => (n % 4 ? 'well' : 'still'));
    expect(heard.map(({ title }) => title)).toEqual([
      "↘️ Better, but still degraded: some calls go to a fallback, in the primary's place",
    ]);
  });

  test('hear only the all-clear when it would follow a lower level within seconds', () => {
    const { run, turn, told } = startOutage();
    run(0.3, 'well');
    turn('failover', { lateMs: MINUTE });
    run(3, 'well');
    expect(told()).toEqual(['resolved']);
  });

  test('hear no good news while the latest turn was exhausted', () => {
    const { run, turn, wait, told } = startOutage();
    run(1, 'well');
    run(1, (n) => (n ? 'well' : 'failover'));
    turn('exhausted');
    wait(5);
    expect(told()).toEqual([]);
    run(1, 'well');
    expect(told()).toEqual(['better']);
  });

  test('are not told that calls fail when the primary answers them all, and only the hold is left', () => {
    const { tracker, run, heard } = startOutage();
    run(1.5, 'well', { perMinute: 30 });
    tracker.sync(true);
    expect(heard.at(-1).title).toContain('the primary answers again, but not yet for long');
  });

  test('past the limit of the table get a line in the log', () => {
    const { run, lines } = startTracker({ maxSessions: 10 });
    run(2, 'failover');
    expect(lines).toEqual([expect.stringContaining('Over 10 sessions have met trouble')]);
  });

  test('are each counted once, and again in the next incident', () => {
    const { turn, run, wait, heard } = startTracker();
    for (let outage = 0; outage < 2; outage++) {
      for (let n = 0; n < 100; n++) turn(n < 20 ? 'failover' : 'still', { session: `s${n % 20}` });
      run(1, 'well');
      wait(30);
      expect(heard.at(-1).incident).toMatchObject({ status: 'resolved', sessions: 20, fallbackCalls: 100 });
    }
  });

  test('are reminded after 15 minutes, an hour, and then every four hours', () => {
    const { run, heard } = startOutage();
    run(10 * 60, 'failover', { perMinute: 1 });
    expect(minutesOf(heard)).toEqual([15.3, 60.3, 300.3, 540.3]);
    expect(heard[0]).toMatchObject({ type: 'reminder', silent: false });
    expect(heard[0].title).toBe('⚠️ Still on the fallback after 15 min: most calls to the primary fail');
  });

  test('of a job that runs every 20 minutes make a dozen messages a day, and an all-clear', () => {
    const { run, heard } = startTracker();
    run(24 * 60, 'failover', { perMinute: 1 / 20 });
    run(20, 'well', { perMinute: 1 / 20 });
    expect(heard.length).toBeLessThanOrEqual(12);
    expect(heard.at(-1)).toMatchObject({ what: 'resolved', incident: { sessions: 72 } });
  });

  test('are reminded of a trickle once a day, without sound', () => {
    const { run, heard } = startTracker();
    run(10, 'well');
    run(49 * 60, (n) => (n % 3 ? 'well' : 'failover'), { perMinute: 2 });
    expect(heard.slice(4)).toMatchObject(Array(2).fill({ type: 'reminder', silent: true }));
  });

  test.each(['auth', 'billing', 'not_found'])('hear once, with sound, that the cause has become %s', (reason) => {
    const { run, heard } = startOutage();
    run(5, 'failover', { reason });
    expect(heard).toMatchObject([{ minute: 5, silent: false, title: expect.stringContaining('will not heal') }]);
  });

  test('wait four times longer for good news after each relapse, up to two hours, and never for bad news', () => {
    const { run, turn, wait, minute, heard } = startOutage();
    const holds = [];
    for (const calmMinutes of [0, 0, 0, 0, 61, 0]) {
      const wellAt = minute();
      while (heard.at(-1)?.what !== 'resolved') run(1, 'well', { perMinute: 1 });
      holds.push(Math.round(heard.at(-1).minute - wellAt));
      wait(calmMinutes);
      turn('failover');
      expect(heard.at(-1)).toMatchObject({ what: 'opened', minute: minute(), silent: false });
    }
    expect(holds).toEqual([2, 8, 32, 120, 120, 2]);
  });

  test('get no all-clear without an answer, and after a day without calls are told why it closes', () => {
    const { wait, heard } = startOutage();
    wait(48 * 60);
    expect(heard.map(({ what }) => what)).toEqual(['reminder', 'resolved']);
    expect(heard[1]).toMatchObject({ silent: true, title: expect.stringContaining('no call for a day') });
    expect(Math.floor(heard[1].minute / 60)).toBe(24);
  });

  test('get the counts that were not yet told at a shutdown, once', () => {
    const { tracker, heard } = startOutage();
    for (const closing of [false, true, true]) tracker.sync(closing);
    expect(heard).toMatchObject([{ type: 'summary', silent: true, count: 50 }]);
  });
});

describe('a route with no fallback', () => {
  test('is down when three calls have failed over a minute', () => {
    const { run, heard } = startTracker();
    run(5, 'fails');
    run(3, 'well');
    expect(heard).toMatchObject([
      { minute: 1, title: '🚨 Down: the primary fails, and nothing answers in its place', silent: false },
      { what: 'resolved', incident: { sessions: 50, failedCalls: 50, fallbackCalls: 0 } },
    ]);
  });

  test.each([
    ['a burst of failures', (app) => app.run(0.5, 'fails', { perMinute: 100 })],
    ['failures between answers', (app) => app.run(60, (n) => (n % 3 ? 'fails' : 'well'))],
    ['prompts that are too long', (app) => app.run(60, 'fails', { reason: 'context_length' })],
    ['prompts that are refused', (app) => app.run(60, 'fails', { reason: 'content_filter' })],
  ])('is not down for %s', (_, play) => {
    const app = startTracker();
    play(app);
    app.wait(60);
    expect(app.changes).toEqual([]);
  });

  test('says that most calls fail, and get no answer, when it is no longer quite down', () => {
    const { run, heard } = startTracker();
    run(2, 'fails');
    run(5, (n) => (n % 5 ? 'fails' : 'well'));
    expect(heard.at(-1).title).toContain('degraded: most calls to the primary fail, and nothing answers in its place');
  });

  test('gets no all-clear while half its calls still fail, but does when few do', () => {
    const { run, told } = startTracker();
    run(2, 'fails');
    run(30, (n) => (n % 2 ? 'fails' : 'well'));
    expect(told()).toEqual(['opened', 'better']);
    run(6, (n) => (n % 15 === 14 ? 'fails' : 'well'));
    expect(told().at(-1)).toBe('resolved');
  });
});

describe('the clocks of others', () => {
  test.each([-HOUR, 10 * MINUTE])('a sender that is behind by %i ms hears the same at the same times', (lateMs) => {
    const [wrong, right] = [lateMs, 0].map((lateMs) => {
      const { run, heard, told } = startTracker();
      for (const how of ['well', 'failover', 'exhausted', 'well']) run(5, how, { lateMs });
      return [told(), minutesOf(heard)];
    });
    expect(wrong).toEqual(right);
  });

  test('answers from before an outage that arrive during it are no recovery', () => {
    const { run, turn, told } = startTracker();
    run(5, 'fails');
    for (let n = 0; n < 50; n++) turn('well', { lateMs: 6 * MINUTE });
    run(5, 'fails');
    expect(told()).toEqual(['opened']);
  });

  test('a failure of long ago is not the start of an incident', () => {
    const { run, turn, heard } = startTracker();
    run(60, (n) => (n % 4 ? 'well' : 'fails'));
    turn('failover');
    expect(START + 60 * MINUTE - Date.parse(heard[0].incident.startedAt)).toBeLessThanOrEqual(2.5 * MINUTE);
  });
});

test('environments have their own incidents, and their own three sessions', () => {
  const { run, turn, heard } = startTracker();
  run(5, 'failover', { environment: 'staging' });
  turn('failover', { environment: 'production' });
  run(10, 'well', { environment: 'staging' });
  expect(heard.slice(-2).map(({ what, incident }) => `${what} ${incident.environment}`)).toEqual([
    'failover production',
    'resolved staging',
  ]);
});

test('the kinds that are left out are not told, and change no incident', () => {
  const [some, all] = [{ alertOn: ['exhausted'] }, {}].map((options) => {
    const app = startTracker(options);
    for (const how of ['failover', 'exhausted', 'failover', 'exhausted', 'well']) app.run(10, how);
    return app;
  });
  expect(some.heard.map(({ what, kind, minute }) => [what, kind, Math.floor(minute)])).toEqual([
    // A session's own message, whose kind is its `what`.
    ['exhausted', undefined, 10],
    ['opened', 'exhausted', 10],
    ['worse', 'exhausted', 30],
  ]);
  expect(some.changes).toEqual(all.changes);
});

test('one exhausted turn is told, however many sessions failed over untold before it', () => {
  const { turn, told } = startTracker({ alertOn: ['exhausted'] });
  for (let n = 0; n < 8; n++) turn('failover');
  turn('exhausted');
  expect(told()).toEqual(['exhausted']);
});

describe('the impact', () => {
  beforeAll(loadPrices);
  const usage = { input: 10_000, output: 1000 };

  function allClear(details, calls = 100) {
    const { run, heard } = startTracker();
    run(1, 'well', details);
    run(calls / 10, 'failover', details);
    run(3, 'well', details);
    return heard.at(-1);
  }

  test('has tokens, a cost and a call time, against those of the primary', () => {
    const alert = allClear({ usage });
    expect(['Tokens', 'Cost', 'Call time'].map((name) => field(alert, name))).toEqual([
      '1.0 M in, 100 k out',
      'about $4.50, against $3.50 on the primary',
      '4.0 s, against 2.0 s',
    ]);
  });

  test('prices the mean call, since the sum of all would reach the tier for long prompts', () => {
    expect(allClear({ usage }, 1000).incident.cost.fallbackUsd).toBe(45);
  });

  test('prices cached tokens as such, and prefers the cost that spans carry', () => {
    expect(allClear({ usage: { ...usage, cacheRead: 9000 } }).incident.cost.fallbackUsd).toBe(2.07);
    expect(allClear({ usage, costUsd: 0.5 }).incident.cost).toEqual({ fallbackUsd: 50, primaryUsd: 3.5 });
  });

  const own = { provider: 'acme', model: 'in-house' };
  test.each([
    ['no tokens', {}, undefined],
    ['a fallback with no price', { usage, to: own }, undefined],
    ['a cost of zero for a fallback with no price', { usage, to: own, costUsd: 0 }, undefined],
    ['a primary with no price', { usage, from: own }, 'about $4.50'],
  ])('leaves out what it cannot know with %s', (_, details, cost) => {
    const alert = allClear(details);
    expect(field(alert, 'Cost')).toBe(cost);
    expect('cost' in alert.incident).toBe(cost !== undefined);
    expect('tokens' in alert.incident).toBe('usage' in details);
  });

  test('stays small, and exact, however many routes stand in', () => {
    const { tracker, turn, wait, lines } = startTracker();
    for (let n = 0; n < 500; n++) turn('failover', { usage, to: { provider: 'p', model: 'm'.repeat(n + 1) } });
    wait(1);
    expect(lines).toEqual([expect.stringContaining('counted but not named')]);
    const [snapshot] = tracker.incidents.all();
    expect(JSON.stringify(snapshot).length).toBeLessThan(3000);
    expect(snapshot.subject.primary).toEqual(GPT);
    expect(snapshot.standIns.reduce((sum, { work }) => sum + work.calls, 0)).toBe(500);
  });
});

test('the log says when so many routes have had a failed call that the oldest are forgotten', () => {
  const { turn, lines } = startTracker();
  for (let n = 0; n <= 4000; n++) turn('fails', { from: { provider: 'p', model: `m${n}` } });
  expect(lines).toContainEqual(expect.stringContaining('Over 4000 routes have had failed calls'));
});
