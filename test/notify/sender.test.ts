import { beforeEach, expect, test, vi } from 'vitest';
import { claim, outboxSpec } from '../../src/notify/outbox.ts';
import { render } from '../../src/notify/wording/render.ts';
import { clarifySignal, GPT, MINUTE, pass, SECOND, startAlerter, useFakeTime } from '../support/alerts.ts';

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

test("a channel's limits are kept, and exhausted goes first", async () => {
  const { channel, signal } = startChannel({ limits: [{ messages: 1, perMs: 5 * SECOND }] });
  for (const session of 'abc') signal('failover', { session });
  await pass(SECOND);
  signal('exhausted', { service: 'other' });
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

test('after hours out of reach the backlog arrives as one summary, and fresh alerts as they are', async () => {
  const { alerter, channel, signal } = startChannel();
  channel.act = () => ({ ...down(), afterMs: 10 * MINUTE });
  for (let n = 0; n < 30; n++) {
    alerter.signal(undelivered(`s${n}`));
    await pass(20 * MINUTE);
  }
  await pass(9 * MINUTE);
  signal('reroute');
  channel.act = () => undefined;
  await pass(MINUTE);
  expect(channel.taken.map(({ type, count }) => [type, count])).toEqual([
    ['backlog', 30],
    ['finding', 1],
  ]);
  expect(channel.taken[0].text).toContain('30 ×: question undelivered in bot');
});

test('a backlog puts exhausted first however late it came, and says what became of questions', async () => {
  const { alerter, channel, signal } = startChannel();
  channel.act = down;
  alerter.signal(clarifySignal({ outcome: 'undelivered', disposition: 'failed' }));
  alerter.signal(clarifySignal({ outcome: 'answered', disposition: 'sent', fallback: true }));
  for (let n = 0; n < 10; n++) {
    signal('failover', { service: `service-${n}`, from: { provider: 'p', model: `m${n}` } });
    await pass(MINUTE);
  }
  signal('exhausted');
  await pass(20 * MINUTE);
  channel.act = () => undefined;
  await pass(MINUTE);
  const [{ count, fields }] = channel.taken;
  expect(fields.slice(1, 4).map(({ value }) => value)).toEqual([
    'exhausted in bot: openai/gpt-4o → anthropic/claude-sonnet-4-5',
    'question undelivered in bot',
    'question rescued in bot',
  ]);
  expect([count, fields.at(-1)]).toEqual([13, { label: '3 ×', value: 'others' }]);
});

test('a full outbox drops the oldest but keeps exhausted, and counts, logs and mentions the drops', async () => {
  const { alerter, channel, signal, counts, lines } = startChannel({}, [], { throttleSeconds: 1 });
  channel.act = () => ({ ...down(), afterMs: 2 * MINUTE });
  signal('exhausted');
  for (let n = 1; n < 105; n++) {
    signal('failover', { finishReason: `#${n}` });
    await pass(SECOND);
  }
  expect(alerter.unsent).toBe(100);
  channel.act = () => undefined;
  await pass(MINUTE);
  expect([channel.taken.length, alerter.unsent, counts.dropped]).toEqual([100, 0, 5]);
  expect(channel.taken[0].text).toMatch(/Exhausted.*Lost before this one: 5 messages/s);
  expect(channel.taken[1].text).toContain('Finish reason: #6\n');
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

test('a late alert says that its incident is over, and bad news never overtakes the good news before it', async () => {
  const { channel, signal } = startChannel();
  channel.act = down;
  for (const kind of ['failover', 'recovery', 'exhausted']) {
    signal(kind);
    await pass(MINUTE);
  }
  channel.act = () => undefined;
  await pass(MINUTE);
  expect(channel.taken.map(({ kind, incident }) => `${kind} ${incident.status}`)).toEqual([
    'failover resolved',
    'recovery resolved',
    'exhausted open',
  ]);
  expect(channel.taken[0].text).toContain('Since then: resolved');
});

test('messages and backlogs that Redis format 1 stored in words fold into a backlog with their counts', () => {
  const alert = { type: 'summary', kind: 'exhausted', title: 'Words', fields: [], traces: [], count: 7 };
  const queue = [
    { id: 'a', at: 0, backlog: [['failover in bot', 4]] },
    { id: 'b', at: 1, alert },
  ];
  const outbox = outboxSpec(new Map()).format1.upgrade({ queue, lost: 0, sentAt: [] });
  const { message, waitedMs } = claim(outbox, [], 20 * MINUTE, Number.POSITIVE_INFINITY);
  expect(render(message, { now: 20 * MINUTE, waitedMs, lost: 0 }).fields.slice(1)).toEqual([
    { label: '7 ×', value: 'exhausted' },
    { label: '4 ×', value: 'failover in bot' },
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

test.each([0, 300, 700])(
  'what the pace would keep past a shutdown goes as one backlog, when a send takes %i ms',
  async (sendMs) => {
    const { alerter, channel, lines } = startChannel({ limits: [{ messages: 3, perMs: 3 * SECOND }] });
    channel.act = () => new Promise((resolve) => setTimeout(resolve, sendMs));
    for (let n = 0; n < 1000; n++) alerter.signal(undelivered(`s${n}`, `service-${n % 4}`));
    void alerter.shutdown(10 * SECOND);
    await pass(10 * SECOND);
    expect(channel.taken.reduce((sum, { count }) => sum + count, 0)).toBe(1000);
    expect([channel.taken[0].type, channel.taken.at(-1).type, lines]).toEqual(['finding', 'backlog', []]);
  },
);

test('when a channel comes back, its last word on a route that is down is not an older failover', async () => {
  const { channel, signal } = startChannel();
  channel.act = down;
  for (const kind of ['failover', 'exhausted']) for (const session of 'abcd') signal(kind, { session });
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
  expect(channel.taken).toMatchObject([
    { type: 'backlog', count: 3 },
    { incident: { status: 'resolved', sessions: 5 } },
  ]);
});

test.each([
  [['failover', 'recovery', 'exhausted'], 'open'],
  [['exhausted', 'recovery', 'failover', 'recovery'], 'resolved'],
])('after a long wait, the last of %j follows the backlog of the others', async (kinds, status) => {
  const { channel, signal } = startChannel();
  channel.act = down;
  for (const kind of kinds) {
    signal(kind);
    await pass(6 * MINUTE);
  }
  await pass(10 * MINUTE);
  channel.act = () => undefined;
  await pass(MINUTE);
  expect(channel.taken).toMatchObject([
    { type: 'backlog', count: kinds.length - 1 },
    { kind: kinds.at(-1), incident: { status } },
  ]);
});
