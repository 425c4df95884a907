import { describe, expect, test } from 'vitest';
import { startTracker } from '../support/outages.ts';

const services = (count) => Array.from({ length: count }, (_, n) => `bot-${n}`);

function play({ turn, wait }, minutes, places, how) {
  for (let minute = 0; minute < minutes; minute++) {
    for (const place of places) turn(typeof how === 'function' ? how(place) : how, place);
    wait(1);
  }
}

test('past three services on one route, one message counts the rest, follows the worst, and gives the all-clear', () => {
  const app = startTracker();
  const places = services(40).map((service) => ({ service }));
  play(app, 10, places, 'failover');
  play(app, 5, places, ({ service }) => (service === 'bot-30' ? 'exhausted' : 'failover'));
  play(app, 10, places, 'well');
  const [together, alone] = [true, false].map((is) => app.heard.filter(({ what }) => what.startsWith('all') === is));
  expect([...new Set(alone.map(({ incident }) => incident.service))]).toEqual(services(3));
  expect(together.map(({ minute, silent, title }) => [Math.floor(minute), silent, title])).toEqual([
    [0, false, '⚠️ On the fallback: trouble with the same primary in 37 more services'],
    [12, false, '🚨 Down: trouble with the same primary in 37 more services, 1 of them down'],
    [19, true, '✅ Resolved for 37 more services, after 14 min'],
  ]);
  expect(together[1].fields[1]).toEqual({ label: 'Down', value: 'bot-30' });
  expect(together.at(-1).incident).toMatchObject({
    id: together[0].incident.id,
    status: 'resolved',
    sessions: 37 * 15,
  });
  expect(app.changes.filter(({ status }) => status === 'resolved')).toHaveLength(40);
});

test("staging's services do not push production's into a roll-up", () => {
  const app = startTracker();
  for (const service of services(10)) app.turn('failover', { service, environment: 'staging' });
  app.turn('failover', { service: 'bot-9', environment: 'production' });
  expect(app.heard.at(-1)).toMatchObject({ what: 'failover', incident: { environment: 'production' } });
});

test('thousands of routes at once make few messages, hide no worse news, and the log says what was left out', () => {
  const app = startTracker();
  const from = (n) => ({ provider: 'p', model: `m${n}` });
  for (let n = 0; n < 2500; n++) app.turn('failover', { from: from(n) });
  app.wait(1);
  app.turn('exhausted', { from: from(300) });
  expect(app.heard.slice(10).map(({ title }) => title)).toEqual([
    '⚠️ On the fallback: trouble on 490 more routes',
    '🚨 Down: trouble on 490 more routes, 1 of them down',
  ]);
  expect(app.heard.at(-1).fields[0]).toEqual({ label: 'Down', value: 'bot: p/m300' });
  expect(app.lines).toEqual([
    expect.stringContaining('500 incidents are open'),
    expect.stringContaining('2000 routes'),
  ]);
});

describe('a roll-up of nine services', () => {
  const places = services(12).map((service, index) => ({ service, index }));

  function startRollUp() {
    const app = startTracker();
    play(app, 5, places, 'failover');
    app.heard.length = 0;
    return { ...app, together: () => app.heard.filter(({ what }) => what.startsWith('all')) };
  }

  test('speaks when more of them go down', () => {
    const app = startRollUp();
    for (const down of [1, 2, 3, 4, 9])
      play(app, 4, places, ({ index }) => (index >= 12 - down ? 'exhausted' : 'failover'));
    const worse = app.together().filter(({ what }) => what === 'all worse');
    expect(worse.map(({ title }) => title.split(', ')[1] ?? 'all')).toEqual([
      '1 of them down',
      '2 of them down',
      '3 of them down',
      'all',
    ]);
  });

  test("speaks once when one's key is refused, and names that service first", () => {
    const app = startRollUp();
    const refused = places.map((place) => (place.index === 4 ? { ...place, reason: 'auth' } : place));
    play(app, 5, refused, 'failover');
    expect(app.together()).toMatchObject([{ silent: false, title: expect.stringContaining('a key is refused') }]);
    expect(app.together()[0].fields[1].value).toBe('bot-4');
  });

  test('speaks when the outage spreads again, after the chat heard that it had shrunk', () => {
    const app = startRollUp();
    play(app, 12, places, ({ index }) => (index === 5 ? 'failover' : 'well'));
    expect(app.together().at(-1).title).toContain('in 1 more service');
    play(app, 2, places.slice(3), 'failover');
    expect(app.together().at(-1)).toMatchObject({ what: 'all worse', title: expect.stringContaining('in 9 more') });
  });

  test('is not called resolved, and wakes nobody, when they close for want of calls', () => {
    const app = startRollUp();
    app.wait(23 * 60);
    app.heard.length = 0;
    app.wait(2 * 60);
    expect(app.together()).toMatchObject([{ silent: true, title: expect.stringContaining('9 had no call for a day') }]);
  });
});
