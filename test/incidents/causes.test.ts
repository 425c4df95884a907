import { beforeEach, expect, test } from 'vitest';
import { MINUTE, pass, startAlerter, useFakeTime } from '../support/alerts.ts';

beforeEach(useFakeTime);

function startOutage() {
  const app = startAlerter();
  let sessions = 0;
  async function failFor(minutes, reason) {
    for (let minute = 0; minute < minutes; minute++) {
      app.signal('failover', { session: `s${sessions++}`, reason });
      await pass(MINUTE);
    }
  }
  return { ...app, failFor };
}

test('a refused key that was mended is no longer named, and is told with sound if it returns', async () => {
  const { failFor, sent } = startOutage();
  await failFor(5, 'auth');
  expect(sent.at(-1).title).toContain('a key is refused');
  await failFor(20, 'rate_limit');
  expect(sent.at(-1)).toMatchObject({ type: 'reminder', title: expect.not.stringContaining('key') });
  await failFor(1, 'auth');
  expect(sent.at(-1)).toMatchObject({ silent: false, title: expect.stringContaining('a key is refused') });
});

test('a refused key stays the cause while sessions keep to their fallback and try nothing else', async () => {
  const { failFor, signal, sent } = startOutage();
  await failFor(5, 'auth');
  for (let minute = 0; minute < 20; minute++) {
    signal('failover', { session: 's0', type: 'still', reason: 'auth' });
    await pass(MINUTE);
  }
  expect(sent.at(-1)).toMatchObject({ type: 'reminder', title: expect.stringContaining('a key is refused') });
});

test('a refused key that returns is told at once, though no message was due while it was gone', async () => {
  const { failFor, sent } = startOutage();
  await failFor(20, 'auth');
  await failFor(15, 'rate_limit');
  sent.length = 0;
  await failFor(1, 'auth');
  expect(sent).toMatchObject([{ silent: false, title: expect.stringContaining('a key is refused') }]);
});
