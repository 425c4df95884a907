import { expect, test } from 'vitest';
import { AlertmanagerApi } from '../../src/channels/alertmanager/api.ts';
import { startReceiver } from '../support/receiver.ts';

const MINUTE = 60_000;

test.each([0, 300, -300, 10 * MINUTE, -10 * MINUTE])(
  'with our clock %i ms ahead, an alert fires and ends by the clock of Alertmanager',
  async (aheadMs) => {
    const { url, posts } = await startReceiver(() => [200, { date: new Date(Date.now() - aheadMs).toUTCString() }]);
    const api = new AlertmanagerApi(url);
    /** Resolves to how long the alert has left, as Alertmanager sees it. */
    async function post(lifetimeMs) {
      const [startsAt, endsAt] = [0, lifetimeMs].map((ms) => new Date(Date.now() + ms).toISOString());
      expect(await api.post([{ labels: {}, annotations: {}, startsAt, endsAt }])).toEqual({ status: 'sent' });
      const { body, at } = posts.at(-1);
      expect(Date.parse(body[0].endsAt) - Date.parse(body[0].startsAt)).toBeGreaterThanOrEqual(lifetimeMs);
      return Date.parse(body[0].endsAt) - (at - aheadMs);
    }
    expect(Math.round((await post(5 * MINUTE)) / MINUTE)).toBe(5);
    expect(await post(0)).toBeLessThanOrEqual(0);
  },
);
