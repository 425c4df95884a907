import { beforeEach, expect, test } from 'vitest';
import { clarifySignal, HOUR, MINUTE, pass, SECOND, startAlerter, useFakeTime } from '../support/alerts.ts';

beforeEach(useFakeTime);

const kinds = (sent) => sent.map(({ type, kind }) => (type === 'finding' ? kind : type));

test('a session alerts once in the throttle time, and another session gets its own alert', async () => {
  const { signal, sent, counts } = startAlerter();
  signal('failover');
  await pass(0);
  signal('reroute');
  signal('failover', { session: 's2' });
  await pass(5 * MINUTE - 1);
  signal('reroute');
  await pass(1);
  signal('reroute');
  await pass(0);
  expect(kinds(sent)).toEqual(['failover', 'failover', 'reroute']);
  expect(counts).toMatchObject({ sent: 3, throttled: 2 });
});

test('exhausted, an undelivered question and a rescued one each have their own allowance', async () => {
  const { alerter, signal, sent } = startAlerter();
  for (let round = 0; round < 2; round++) {
    signal('failover');
    await pass(SECOND);
    signal('exhausted');
    alerter.signal(clarifySignal({ outcome: 'undelivered', disposition: 'failed' }));
    alerter.signal(clarifySignal({ outcome: 'answered', disposition: 'sent', fallback: true }));
  }
  await pass(0);
  expect(kinds(sent)).toEqual(['failover', 'exhausted', 'clarify', 'clarify']);
});

test.each([
  { outcome: 'answered', disposition: 'sent', fallback: false },
  { outcome: 'timed_out', disposition: 'sent' },
  { outcome: 'timed_out', disposition: 'ambiguous', fallback: true },
  { outcome: 'unknown', disposition: 'unknown' },
])('a question that is $disposition and $outcome does not alert', async (verdict) => {
  const { alerter, sent } = startAlerter();
  alerter.signal(clarifySignal(verdict));
  await pass(HOUR);
  expect(sent).toEqual([]);
});

test.each([
  { throttleSeconds: 300, hours: 14, gaps: [5, 10, 20, 40, 80, 160, 240, 240] },
  { throttleSeconds: 6 * 3600, hours: 13, gaps: [360, 360] },
])('reminders come at gaps of $gaps minutes', async ({ throttleSeconds, hours, gaps }) => {
  const { signal, sent } = startAlerter({ throttleSeconds });
  signal('failover');
  for (let minute = 0; minute < hours * 60; minute++) {
    await pass(MINUTE);
    signal('failover', { type: 'still' });
  }
  expect(sent.slice(1).map(({ at }, index) => (at - sent[index].at) / MINUTE)).toEqual(gaps);
  expect(sent[1].type).toBe('reminder');
});

test('a recovery is announced once, without sound, whatever the throttle', async () => {
  const { signal, sent } = startAlerter();
  signal('failover');
  await pass(40 * SECOND);
  signal('recovery');
  signal('recovery');
  await pass(0);
  expect(sent.map(({ silent }) => silent)).toEqual([false, true]);
  expect(sent[1].text).toContain('Fallback lasted: 40 s');
});

test('a fallback that was throttled has no recovery, unless it was told when the throttle ended', async () => {
  const { signal, sent } = startAlerter();
  for (const kind of ['failover', 'recovery', 'failover', 'recovery', 'failover']) {
    signal(kind);
    await pass(SECOND);
  }
  await pass(5 * MINUTE);
  signal('failover', { type: 'still' });
  signal('recovery');
  await pass(0);
  expect(kinds(sent)).toEqual(['failover', 'recovery', 'failover', 'recovery']);
});

test("one lane's recovery does not end another's fallback", async () => {
  const { signal, sent } = startAlerter();
  signal('failover', { lane: 'chat' });
  signal('failover', { lane: '__proto__' });
  signal('recovery', { lane: '__proto__' });
  await pass(0);
  expect(kinds(sent)).toEqual(['failover']);
  signal('recovery', { lane: 'chat' });
  await pass(0);
  expect(kinds(sent)).toEqual(['failover', 'recovery']);
});

test('kinds that are left out send nothing and use no allowance', async () => {
  const { signal, sent } = startAlerter({ alertOn: ['failover'] });
  for (const kind of ['switch', 'failover', 'exhausted', 'recovery']) {
    signal(kind);
    await pass(SECOND);
  }
  await pass(HOUR);
  expect(kinds(sent)).toEqual(['failover']);
});

test('debug lines say why a signal did or did not alert', async () => {
  const { signal, lines } = startAlerter({ debug: true, alertOn: ['failover'] });
  for (const kind of ['failover', 'failover', 'switch']) signal(kind);
  expect(lines).toEqual([
    expect.stringMatching(/alerts, as it is one of the first three/),
    expect.stringContaining('throttled'),
    expect.stringContaining('FALLBACK_ALERT_ON'),
  ]);
});
