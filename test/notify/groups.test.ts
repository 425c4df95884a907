import { beforeEach, describe, expect, test } from 'vitest';
import {
  CLAUDE,
  clarifySignal,
  GPT,
  HOUR,
  MINUTE,
  pass,
  SECOND,
  signalOf,
  startAlerter,
  useFakeTime,
} from '../support/alerts.ts';
import { fails, fallsBack, runsOut, startWorld, well } from '../support/world.ts';

beforeEach(useFakeTime);

const ONE_USER = { users: 1, perMinute: 1 };

describe('an agent with one user', () => {
  test('gets its alert, reminders at doubling gaps, and the recovery at once', async () => {
    const { live, heard } = startWorld();
    await live(2, well, ONE_USER);
    await live(20, fallsBack(), ONE_USER);
    await live(5, well, ONE_USER);
    expect(heard.map(({ type, kind, silent, minute }) => [type, kind, silent, Math.floor(minute)])).toEqual([
      ['finding', 'failover', false, 2],
      ['reminder', 'failover', false, 7],
      ['reminder', 'failover', false, 17],
      ['finding', 'recovery', true, 22],
    ]);
    expect(heard.at(-1).incident).toMatchObject({ id: heard[0].incident.id, status: 'resolved', fallbackCalls: 20 });
  });

  test('hears of trouble that the throttle held back when the throttle ends, unless it is over by then', async () => {
    const { live, idle, heard } = startWorld();
    for (const script of [fallsBack(), well, fallsBack(), well, fallsBack()])
      await live(0.5, script, { users: 1, perMinute: 2 });
    await idle(10);
    expect(heard.map(({ kind, silent, minute }) => [kind, silent, Math.floor(minute)])).toEqual([
      ['failover', false, 0],
      ['recovery', true, 0],
      ['failover', false, 5],
    ]);
  });

  test('is down after one exhausted turn, and hears when the fallback answers again', async () => {
    const { live, story } = startWorld();
    await live(1, fallsBack(), ONE_USER);
    await live(1, runsOut(), ONE_USER);
    await live(3, fallsBack(), ONE_USER);
    expect(story()).toEqual(['fallback!', 'down!', 'fallback']);
  });

  test('hears at once when a rate limit becomes a refused key', async () => {
    const { live, heard } = startWorld();
    await live(1, fallsBack(), ONE_USER);
    await live(2, fallsBack('401'), ONE_USER);
    expect(heard.slice(1)).toMatchObject([
      { silent: false, title: expect.stringContaining("the primary's key is refused") },
    ]);
  });

  test('whose session never returns gets the all-clear from the answers to its next', async () => {
    const { turn, idle, story } = startWorld();
    void turn('first', fallsBack());
    await idle(30);
    void turn('second', well);
    await idle(3);
    expect(story()).toEqual(['fallback!', 'resolved']);
  });
});

test('three sessions are told singly, and from the fourth the incident speaks', async () => {
  const { live, heard } = startWorld();
  await live(200, fallsBack(), { users: 100, perMinute: 0.05 });
  const singly = heard.filter(({ text }) => text.includes('Session: '));
  expect([singly.length, heard[3].title, heard[3].count]).toEqual([
    3,
    '⚠️ On the fallback: all requests go to a fallback',
    4,
  ]);
});

test('forty services that lose one provider share a few messages, and every id that was shown is seen to end', async () => {
  const { turn, idle, heard } = startWorld();
  async function all(script) {
    for (let n = 0; n < 40; n++) {
      for (const session of 'abcd') void turn(session, script, { service: `bot-${n}` });
      await idle(0.05);
    }
  }
  await all(well);
  await all(async (call) => {
    await fallsBack()(call);
    await call(CLAUDE);
  });
  expect(heard.filter(({ silent }) => !silent).map(({ incidents }) => incidents.length)).toEqual([1, 2, 3, 9, 20]);
  expect(heard.at(-1).text).toMatch(/and 26 more incidents with this provider.*Not named here: 21/s);
  await all(well);
  await idle(5);
  const last = new Map(heard.flatMap(({ incidents }) => incidents.map(({ id, status }) => [id, status])));
  expect(new Set(last.values())).toEqual(new Set(['resolved']));
  expect(heard.length).toBeLessThanOrEqual(10);
});

test("yesterday's outages, which nobody has tried since, do not hide today's", async () => {
  const { live, idle, heard } = startWorld();
  for (const service of ['a', 'b', 'c']) await live(0.5, fails(), { service });
  await idle(120);
  await live(1, fails());
  expect(heard.at(-1)).toMatchObject({ silent: false, incident: { service: 'bot', level: 'down' } });
});

test("yesterday's findings open no incident, and get one muted notice", async () => {
  const { alerter, sent } = startAlerter();
  const signals = ['failover', 'exhausted', 'failover'].map((kind, n) => signalOf(kind, { session: `s${n}` }));
  await pass(23 * HOUR);
  for (const signal of signals) alerter.signal(signal);
  await pass(HOUR);
  expect(sent).toMatchObject([{ type: 'notice', silent: true, text: expect.stringContaining('When: 23 h ago') }]);
  expect(alerter.board.open()).toEqual([]);
});

test('the message for a new outage leads with it, and not with one that is ending', async () => {
  const { live, heard } = startWorld();
  await live(2, fails(), { service: 'a', perMinute: 60, users: 100 });
  await live(1.2, well, { service: 'a' });
  await live(0.3, fails(), { service: 'b' });
  expect(heard.at(-1)).toMatchObject({ silent: false, incident: { service: 'b' } });
});

test('staging neither speaks for production nor ends its incident', async () => {
  const { live, heard } = startWorld();
  await live(2, fails(), { environment: 'staging' });
  await live(2, fails(), { environment: 'production' });
  await live(3, well, { environment: 'staging' });
  const told = heard.map(({ incident }) => `${incident.environment} ${incident.status}`);
  expect(told).toEqual(['staging open', 'production open', 'staging resolved']);
});

test('a broken fallback that a retry hides is one notice a day, with sound', async () => {
  const { live, heard } = startWorld();
  const hidden = (call) => runsOut('401')(call).then(() => call(GPT));
  await live(30 * 60, hidden, { perMinute: 1 / 60 });
  expect(heard.map(({ type, silent, minute }) => [type, silent, Math.floor(minute / 60)])).toEqual([
    ['notice', false, 0],
    ['notice', false, 24],
  ]);
  expect(heard[0].text).toMatch(
    /its key is refused\n.*Fallback: anthropic\/claude-sonnet-4-5: auth, never seen to answer/s,
  );
});

test('trouble of a kind that is left out is not told, and neither is its end', async () => {
  const { live, story } = startWorld({ alertOn: ['exhausted', 'recovery'] });
  for (const script of [well, fallsBack(), well]) await live(4, script);
  expect(story()).toEqual([]);
  await live(3, runsOut());
  await live(10, well);
  expect(story().slice(-2)).toEqual(['down!', 'resolved']);
});

describe('questions', () => {
  const undelivered = (session) => clarifySignal({ outcome: 'undelivered', disposition: 'failed' }, session);

  test('are told singly for three sessions, and then as their number grows', async () => {
    const { alerter, sent } = startAlerter();
    for (let n = 0; n < 30; n++) {
      alerter.signal(undelivered(`s${n}`));
      await pass(SECOND);
    }
    await pass(HOUR);
    expect(sent.map(({ type, count }) => `${type} ${count}`)).toEqual([
      ...Array(3).fill('finding 1'),
      'summary 9',
      'summary 27',
      'summary 30',
    ]);
    expect(sent.at(-1).text).toContain('Dispositions: failed ×30');
  });

  test('are counted afresh after 15 quiet minutes', async () => {
    const { alerter, sent } = startAlerter();
    for (const session of 'abc') alerter.signal(undelivered(session));
    await pass(16 * MINUTE);
    alerter.signal(undelivered('d'));
    await pass(0);
    expect(sent.map(({ type }) => type)).toEqual(Array(4).fill('finding'));
  });

  test('of very many services are all counted, in a bounded number of groups', async () => {
    const { alerter, sent } = startAlerter();
    for (let n = 0; n < 200; n++) {
      const signal = undelivered(`s${n}`);
      alerter.signal({ ...signal, finding: { ...signal.finding, service: `bot-${n}` } });
    }
    await pass(HOUR);
    expect([sent.length, sent.at(-1).count]).toEqual([54, 150]);
  });
});
