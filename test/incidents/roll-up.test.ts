import { expect, test } from 'vitest';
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
    [12, false, '🚨 Down: trouble with the same primary in 37 more services'],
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
    '🚨 Down: trouble on 490 more routes',
  ]);
  expect(app.heard.at(-1).fields[0]).toEqual({ label: 'Down', value: 'bot: p/m300' });
  expect(app.lines).toEqual([
    expect.stringContaining('500 incidents are open'),
    expect.stringContaining('2000 routes'),
  ]);
});
