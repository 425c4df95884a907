import { beforeEach, expect, test, vi } from 'vitest';
import { CLAUDE, clarifySignal, GPT, MINUTE, pass, SECOND, startAlerter, useFakeTime } from '../support/alerts.ts';

beforeEach(useFakeTime);

/** A channel that does what `channel.act` says, and takes the alert if that returns nothing. */
function startChannel(extra = {}, others = [], options = {}) {
  const channel = {
    name: 'mine',
    attempts: [],
    taken: [],
    act: () => undefined,
    async send(alert, { text, signal }) {
      channel.attempts.push(Date.now());
      const result = await channel.act(signal);
      if (!result) channel.taken.push({ ...alert, text, at: Date.now() });
      return result;
    },
    ...extra,
  };
  return { channel, ...startAlerter({ channels: [channel, ...others], ...options }) };
}

const down = () => ({ status: 'retry', reason: 'It is down.' });
const gaps = (times) => times.slice(1).map((at, index) => at - times[index]);

test('no channel code runs inside the call that signals, and no timer is waited for', async () => {
  const { channel, signal } = startChannel();
  signal('failover');
  expect(channel.attempts).toEqual([]);
  await new Promise(setImmediate);
  expect(channel.taken).toHaveLength(1);
});

test('a channel that throws is retried with back-off and jitter, and logged once', async () => {
  const { channel, signal, lines } = startChannel();
  channel.act = () => Promise.reject(new Error('boom'));
  signal('failover');
  await pass(5 * MINUTE);
  for (const [index, gap] of gaps(channel.attempts).entries()) {
    const most = Math.min(2 ** index, 30) * SECOND;
    expect(gap).toBeGreaterThanOrEqual(most / 2);
    expect(gap).toBeLessThanOrEqual(most);
  }
  expect(new Set(gaps(channel.attempts).slice(5)).size).toBeGreaterThan(1);
  expect(lines).toEqual([expect.stringMatching(/mine: .*retried\. boom/)]);
  channel.act = () => undefined;
  await pass(MINUTE);
  expect(channel.taken).toMatchObject([{ text: expect.stringMatching(/Delayed by: [56] min/) }]);
});

test('a channel that hangs is aborted after 8 seconds, and delays no other', async () => {
  const other = { name: 'mine', send: vi.fn() };
  const { channel, signal } = startChannel({}, [other]);
  const signals = [];
  channel.act = (abort) => new Promise(() => signals.push(abort));
  signal('failover');
  await pass(8 * SECOND - 1);
  expect([other.send.mock.calls.length, signals[0].aborted]).toEqual([1, false]);
  await pass(1 + SECOND);
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, false]);
});

test("a channel's limits are kept, and a route that is down goes first", async () => {
  const { channel, signal } = startChannel({ limits: [{ messages: 1, perMs: 5 * SECOND }] });
  for (const session of 'abc') signal('failover', { session });
  await pass(SECOND);
  signal('exhausted', { service: 'other', from: CLAUDE, to: GPT });
  await pass(MINUTE);
  expect(channel.taken.map(({ kind }) => kind)).toEqual(['failover', 'exhausted', 'failover', 'failover']);
  expect(gaps(channel.attempts)).toEqual([5000, 5000, 5000]);
});

test('a rejected message is not retried, and the next one owns up to it', async () => {
  const { channel, signal, counts } = startChannel();
  channel.act = () => ({ status: 'rejected', reason: 'No.' });
  signal('failover');
  await pass(MINUTE);
  channel.act = () => undefined;
  for (const session of 'ab') signal('failover', { session });
  await pass(0);
  expect(channel.attempts).toHaveLength(3);
  expect(channel.taken.map(({ text }) => text.includes('Lost before this one: 1 message'))).toEqual([true, false]);
  expect(counts).toMatchObject({ failed: 1, sent: 2 });
});

const undelivered = (session, service = 'bot') => {
  const signal = clarifySignal({ outcome: 'undelivered', disposition: 'failed' }, session);
  return { ...signal, finding: { ...signal.finding, service } };
};

test('a full queue drops the oldest but keeps exhausted, and counts, logs and mentions the drops', async () => {
  const { alerter, channel, signal, counts, lines } = startChannel();
  channel.act = () => ({ ...down(), afterMs: 2 * MINUTE });
  signal('exhausted');
  for (let n = 0; n < 104; n++) alerter.signal(undelivered(`s${n}`, `bot-${n % 40}`));
  await pass(SECOND);
  expect(alerter.unsent).toBe(100);
  channel.act = () => undefined;
  await pass(2 * MINUTE);
  expect([channel.taken.length, alerter.unsent, counts.dropped]).toEqual([100, 0, 5]);
  expect(channel.taken[0].text).toMatch(/Exhausted.*Lost before this one: 5 messages/s);
  expect(channel.taken[1].text).toContain('Session: s5\n');
  expect(lines).toContainEqual(expect.stringContaining('being dropped'));
});

test("an incident's waiting messages become one, with sound, that says what is true by then", async () => {
  const { channel, signal } = startChannel();
  for (const session of 'abc') signal('failover', { session });
  await pass(0);
  channel.act = down;
  signal('failover', { session: 'd' });
  await pass(MINUTE);
  for (const session of 'efg') signal('exhausted', { session });
  await pass(MINUTE);
  for (const session of 'hi') signal('failover', { session });
  await pass(20 * MINUTE);
  channel.act = () => undefined;
  await pass(MINUTE);
  expect(channel.taken.slice(3)).toMatchObject([
    { silent: false, incident: { status: 'open', level: 'fallback', worstLevel: 'down', sessions: 9 } },
  ]);
});

test("of one session's waiting messages the last two are kept, and bad news never overtakes the good news before it", async () => {
  const { channel, signal } = startChannel();
  channel.act = down;
  for (const kind of ['failover', 'recovery', 'exhausted']) {
    signal(kind);
    await pass(MINUTE);
  }
  channel.act = () => undefined;
  await pass(MINUTE);
  expect(channel.taken.map(({ kind, incident }) => `${kind} ${incident.status}`)).toEqual([
    'recovery resolved',
    'exhausted open',
  ]);
});

test('a flush waits for the pace but not for a back-off, and a shutdown waits for both', async () => {
  const { alerter, channel, signal } = startChannel({ limits: [{ messages: 1, perMs: SECOND }] });
  for (const session of 'ab') signal('failover', { session });
  const flushed = alerter.flush(10 * SECOND).then(() => channel.taken.length);
  await pass(2 * SECOND);
  expect(await flushed).toBe(2);

  channel.act = down;
  signal('exhausted');
  await alerter.flush(10 * SECOND);
  const stopped = alerter.shutdown(10 * SECOND).then(() => channel.taken.length);
  await pass(0);
  channel.act = () => undefined;
  await pass(2 * SECOND);
  expect(await stopped).toBe(3);
});

test('a shutdown ends at its time limit, says what was lost and leaves no timer', async () => {
  const { alerter, channel, signal, lines, counts } = startChannel();
  channel.act = () => new Promise(() => {});
  signal('failover');
  const start = Date.now();
  const took = alerter.shutdown(3 * SECOND).then(() => Date.now() - start);
  await pass(3 * SECOND);
  expect(await took).toBe(3 * SECOND);
  expect(lines).toEqual([expect.stringContaining('1 message unsent at shutdown')]);
  expect([counts.dropped, vi.getTimerCount()]).toEqual([1, 0]);
});

test('once a channel has hung, a flush waits no more than a second for it', async () => {
  const { alerter, channel, signal } = startChannel();
  channel.act = () => new Promise(() => {});
  signal('failover');
  await pass(8 * SECOND);
  const waits = [];
  for (let n = 0; n < 60; n++) {
    const start = Date.now();
    void alerter.flush(10 * SECOND).then(() => waits.push(Date.now() - start));
    await pass(2 * SECOND);
  }
  expect([waits.length, Math.max(...waits)]).toEqual([60, SECOND]);
});

test('when a channel comes back, its last word on a route that is down is not an older failover', async () => {
  const { channel, signal } = startChannel();
  channel.act = down;
  for (const kind of ['failover', 'exhausted']) {
    for (const session of 'abcd') signal(kind, { session });
    await pass(SECOND);
  }
  await pass(3 * MINUTE);
  channel.act = () => undefined;
  await pass(MINUTE);
  expect(channel.taken.map(({ kind }) => kind)).toEqual(['failover', 'failover', 'failover', 'exhausted']);
});

test('an outage that began and ended while the channel was down still gets its own all-clear', async () => {
  const { channel, signal, call } = startChannel();
  channel.act = down;
  for (const session of 'abcde') signal('failover', { session });
  await pass(MINUTE);
  call(GPT);
  await pass(30 * MINUTE);
  channel.act = () => undefined;
  await pass(MINUTE);
  expect(channel.taken.map(({ silent, incident }) => [silent, incident.status])).toEqual(
    Array(3).fill([true, 'resolved']),
  );
  expect(channel.taken[0].text).toContain('Since then: it has ended');
});

test("a busy service's outage that came and went while the channel was down is told once, as over", async () => {
  const { channel, signal, call } = startChannel();
  channel.act = down;
  for (const session of 'abcde') call(GPT, { session });
  for (const session of 'abcde') signal('failover', { session });
  await pass(MINUTE);
  call(GPT);
  await pass(30 * MINUTE);
  channel.act = () => undefined;
  await pass(60 * MINUTE);
  expect(channel.taken).toMatchObject([
    { title: expect.stringContaining('Over'), silent: true, incident: { status: 'resolved', sessions: 5 } },
  ]);
});
