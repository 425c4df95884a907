import { beforeEach, expect, test } from 'vitest';
import { GPT, MINUTE, pass, startAlerter, useFakeTime } from '../support/alerts.ts';
import { killedCopy, openFolder } from '../support/state-folder.ts';

beforeEach(useFakeTime);

test.each([
  ['no channel', { channels: [] }],
  ['every kind of fallback left out', { alertOn: ['clarify'] }],
])('with %s, the board shows an incident as it opens, changes its level and ends', async (_, options) => {
  const { alerter, signal, call, sent } = startAlerter({ ...options, jaegerUrl: 'https://jaeger.example' });
  const changes = [];
  alerter.incidents.watch(({ incident }) => changes.push(`${incident.status} ${incident.level}`));
  for (const session of 'abcde') signal('failover', { session });
  for (const session of 'abc') signal('exhausted', { session });
  expect(alerter.incidents.open()).toMatchObject([
    { incident: { level: 'down', sessions: 5 }, trace: { url: expect.stringContaining('jaeger.example/trace/') } },
  ]);
  await pass(MINUTE);
  call(GPT);
  await pass(3 * MINUTE);
  expect(changes).toEqual(['open fallback', 'open down', 'resolved down']);
  expect([alerter.incidents.open(), sent]).toEqual([[], []]);
});

test('a listener that throws stops no alert', async () => {
  const { alerter, signal, sent, lines } = startAlerter();
  alerter.incidents.watch(() => {
    throw new Error('boom');
  });
  signal('failover');
  await pass(0);
  expect([sent.length, lines]).toEqual([1, [expect.stringContaining('boom')]]);
});

test('after a kill, the board, the alert that was being sent and the all-clear need no new span', async () => {
  const { state, stateDir } = openFolder();
  const before = startAlerter({ channels: [{ name: 'recorder', send: () => new Promise(() => {}) }] }, state);
  for (const session of 'abcde') before.signal('failover', { session });
  before.call(GPT);
  await pass(6000);
  state.saveAtExit();

  const { alerter, sent } = startAlerter({}, openFolder(killedCopy(stateDir)).state);
  await pass(0);
  expect(alerter.incidents.open()).toEqual(before.alerter.incidents.open());
  expect(sent.map(({ count }) => count)).toEqual([1, 1, 1, 5]);
  await pass(2 * MINUTE);
  expect(sent.at(-1).incident).toMatchObject({ id: sent[0].incident.id, status: 'resolved', sessions: 5 });
});
