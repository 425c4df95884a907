import { beforeEach, expect, test, vi } from 'vitest';
import { createMemoryState } from '../../src/store/memory.ts';
import { GPT, HOUR, MINUTE, SECOND, startAlerter, useFakeTime } from '../support/alerts.ts';
import { randomFrom } from '../support/random.ts';

beforeEach(useFakeTime);

const STEP_MS = 10 * SECOND;
const RANKS = { well: 0, degraded: 1, fallback: 2, down: 3 };

/** Records that outlive a process, as JSON in a folder or in Redis does. */
function lastingState() {
  const [memory, tables] = [createMemoryState(() => 0), new Map()];
  function table(spec) {
    if (!tables.has(spec.name)) tables.set(spec.name, memory.table(spec));
    const kept = tables.get(spec.name);
    return {
      update: (key, change, done) => kept.update(key, change, done),
      peek: (key) => kept.peek(key),
      watch(_, listener) {
        queueMicrotask(listener);
        return () => {};
      },
    };
  }
  return { ...memory, durable: true, table };
}

/** Three services on providers of their own, through spells of every sort, with a channel that comes and goes. */
async function live(seed) {
  const random = randomFrom(seed);
  const pick = (list) => list[Math.floor(random() * list.length)];
  const [heard, late] = [[], []];
  const chat = { isUp: true, upSinceMs: 0 };
  let elapsedMs = 0;
  const channel = {
    name: 'chat',
    limits: [{ messages: 20, perMs: MINUTE }],
    send: (alert) =>
      chat.isUp ? void heard.push({ ...alert, elapsedMs }) : { status: 'retry', reason: 'It is down.' },
  };
  const state = lastingState();
  let app = startAlerter({ channels: [channel] }, state);
  const services = [1, 6, 40].map((users, n) => ({
    service: `bot-${n}`,
    users,
    from: { ...GPT, provider: `p${n}` },
    spell: 'well',
    sinceMs: 0,
    away: new Map(),
  }));
  const lastWord = ({ service }) => {
    const incident = heard
      .flatMap(({ incidents = [] }) => incidents.toReversed())
      .findLast((one) => one.service === service);
    return incident?.status === 'open' ? incident.level : 'well';
  };

  function turn(one) {
    const { service, from, spell, users, away } = one;
    const session = `s${Math.floor(random() * users)}`;
    const kind =
      spell === 'down'
        ? 'exhausted'
        : spell === 'fallback' || (spell === 'degraded' && random() < 0.1)
          ? 'failover'
          : undefined;
    if (kind) app.signal(kind, { service, from, session, type: away.get(session) === kind ? 'still' : 'found' });
    else if (away.has(session)) app.signal('recovery', { service, from, session });
    else app.call(from, { service, session });
    if (kind) away.set(session, kind);
    else away.delete(session);
  }

  for (; elapsedMs < 6 * HOUR; elapsedMs += STEP_MS) {
    const isEnding = elapsedMs > 3.5 * HOUR;
    for (const one of services) {
      const spell = isEnding ? 'well' : random() < 0.015 ? pick(Object.keys(RANKS)) : one.spell;
      if (spell !== one.spell) Object.assign(one, { spell, sinceMs: elapsedMs });
      for (let n = 0; n < (isEnding ? 1 : 3); n++) turn(one);
      // One user's messages say that it is on the fallback whatever the share, and may wait for the throttle.
      const [needed, limitMs] = one.users === 1 && spell === 'fallback' ? [1, 6 * MINUTE] : [RANKS[spell], 2 * MINUTE];
      const isDue = spell !== 'degraded' && chat.isUp && elapsedMs - Math.max(one.sinceMs, chat.upSinceMs) >= limitMs;
      if (isDue && RANKS[lastWord(one)] < needed) late.push(`${one.service} is ${spell} at ${elapsedMs / MINUTE}`);
    }
    const chance = random();
    if (chat.isUp ? !isEnding && chance < 0.004 : chance < 0.015)
      Object.assign(chat, { isUp: !chat.isUp, upSinceMs: elapsedMs });
    else if (chance > 0.997) vi.setSystemTime(Date.now() + pick([-3 * HOUR, -10 * MINUTE, 10 * MINUTE, 3 * HOUR]));
    else if (chance > 0.992) {
      await Promise.all([app.alerter.shutdown(1), vi.advanceTimersByTimeAsync(1)]);
      app = startAlerter({ channels: [channel] }, state);
    }
    await vi.advanceTimersByTimeAsync(STEP_MS);
  }
  return { heard, late };
}

const SEEDS = process.env.SEEDS?.split(',').map(Number) ?? [1, 3, 20, 24];

test.each(SEEDS)(
  'in random history %i, bad news is in time, every incident ends, and messages are bounded',
  async (seed) => {
    const { heard, late } = await live(seed);
    expect(
      late,
      heard.map(({ elapsedMs, title, incident }) => `${elapsedMs / MINUTE} ${incident?.service} ${title}`).join('\n'),
    ).toEqual([]);
    const last = new Map(heard.flatMap(({ incidents = [] }) => incidents.map(({ id, status }) => [id, status])));
    expect(last.size).toBeGreaterThan(2);
    expect([...last].filter(([, status]) => status !== 'resolved')).toEqual([]);
    const inHourFrom = ({ elapsedMs }) =>
      heard.filter((one) => one.elapsedMs >= elapsedMs && one.elapsedMs < elapsedMs + HOUR).length;
    expect(Math.max(...heard.map(inHourFrom))).toBeLessThanOrEqual(3 * 20);
  },
);
