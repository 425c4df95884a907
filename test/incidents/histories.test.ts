import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isWorse } from '../../src/incidents/levels.ts';
import { randomFrom, startTracker } from '../support/outages.ts';

/** What each turn of a spell does, and the least that the chat must come to know of it. */
const SPELLS = {
  well: { how: () => 'well' },
  retries: { how: (dice) => (dice < 0.03 ? 'fails' : 'well') },
  trickle: { how: (dice) => (dice < 0.05 ? 'failover' : 'well') },
  partial: { how: (dice) => (dice < 0.45 ? 'failover' : 'well') },
  fallback: { how: () => 'failover', level: 'fallback' },
  exhausted: { how: () => 'exhausted', level: 'down' },
  alone: { how: () => 'fails', level: 'down' },
};

const spell = fc.record({
  name: fc.constantFrom('well', ...Object.keys(SPELLS)),
  minutes: fc.oneof(fc.double({ min: 0.1, max: 4, noNaN: true }), fc.integer({ min: 3, max: 40 })),
});
const history = fc.record({ spells: fc.array(spell, { minLength: 1, maxLength: 25, size: 'max' }), seed: fc.nat() });

test('over random outages, bad news is at most two minutes late, every incident ends, and messages are bounded', () => {
  let [judged, busiestHour] = [0, 0];
  const property = fc.property(history, fc.constantFrom(10, 10, 20), ({ spells, seed }, perMinute) => {
    const { tracker, run, heard, changes, minute } = startTracker();
    const random = randomFrom(seed + 1);
    let fallbackCalls = 0;
    for (const { name, minutes } of [{ name: 'well', minutes: 5 }, ...spells, { name: 'well', minutes: 125 }]) {
      const [{ how, level }, from] = [SPELLS[name], minute()];
      while (minute() < from + minutes) {
        const next = how(random());
        fallbackCalls += Number(next === 'failover');
        run(1 / perMinute, next, { perMinute });
        if (!level || minute() < from + 2) continue;
        // From two minutes into a spell until its end, the chat's last word is no more hopeful than the truth.
        const { status, level: toldLevel } = heard.at(-1)?.incident ?? {};
        if (status !== 'open' || isWorse(level, toldLevel))
          throw new Error(`${name} at ${minute()}: ${status} ${toldLevel}`);
        judged++;
      }
    }

    expect(tracker.incidents.all()).toEqual([]);
    const lastWords = new Map(heard.map(({ incident }) => [incident.id, incident]));
    expect([...lastWords.values()].filter(({ status }) => status !== 'resolved')).toEqual([]);
    const resolved = changes.filter(({ status }) => status === 'resolved');
    expect(resolved.reduce((sum, incident) => sum + incident.fallbackCalls, 0)).toBe(fallbackCalls);
    for (const { minute: from } of heard) {
      busiestHour = Math.max(
        busiestHour,
        heard.filter((each) => each.minute >= from && each.minute < from + 60).length,
      );
    }
    expect(busiestHour).toBeLessThanOrEqual(16);
  });
  fc.assert(property, { seed: 13, numRuns: 12 });
  expect(judged).toBeGreaterThan(2000);
});
