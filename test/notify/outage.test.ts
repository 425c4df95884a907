import { beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { FallbackAlertProcessor } from '../../src/sdk/processor.ts';
import { CLAUDE, FAILOVER, GPT, startAgent } from '../support/agent.mjs';
import { HOUR, MINUTE, pass, SECOND, useFakeTime } from '../support/alerts.ts';
import { expectOutageTold } from '../support/outage-traffic.ts';
import { randomFrom } from '../support/random.ts';
import { startTelegram } from '../support/telegram.ts';

beforeEach(useFakeTime);

async function start(more = {}) {
  const telegram = await startTelegram();
  onTestFinished(telegram.close);
  const options = { telegram: telegram.options, logger: { warn() {} }, ...more };
  return {
    telegram,
    messages: telegram.messages,
    ...startAgent(FallbackAlertProcessor, options, { keepSpans: false }),
  };
}

/** Gives each of `count` sessions one turn, spread evenly over `ms`. */
async function everyone(turn, count, ms, calls) {
  for (let n = 0; n < count; n++) {
    turn(`s${n}`, calls);
    if (n % 100 === 99) await pass((ms * 100) / count);
  }
}

test('10,000 sessions that fail over at once make at most six messages, with exact counts', async () => {
  const { turn, messages, telegram } = await start();
  for (let n = 0; n < 50; n++) turn(`healthy-${n}`, [GPT]);
  const startedAt = Date.now();
  await everyone(turn, 10_000, 10 * SECOND, FAILOVER);
  await pass(2 * MINUTE);
  expect(messages[0].at - startedAt).toBeLessThan(SECOND);
  expect(messages.at(-1).text).toMatch(/On the fallback.*10,000 sessions.*rate_limit ×10,000/s);

  await everyone(turn, 100, MINUTE, [GPT]);
  await pass(HOUR);
  expect(messages.length).toBeLessThanOrEqual(6);
  expect(messages.at(-1).text).toMatch(/^✅ Resolved.*rate_limit ×10,000\n.*answered ×10,000\nSessions: 10,000/s);
  expect(messages.at(-1).replyTo).toBe(messages[0].id);
  expect(telegram.requests.filter(({ status }) => status !== 200)).toEqual([]);
});

test.each([
  { seed: 1, perMinute: 10 },
  { seed: 2, perMinute: 24 },
  { seed: 3, perMinute: 50 },
])('the stage tells an outage of $perMinute turns a minute in time and exactly, from late batches', (traffic) =>
  expectOutageTold({ ...traffic, pass }),
);

test("the calls of a switch count, though it is found only at its turn's end", async () => {
  const { turn, messages } = await start();
  for (const calls of [[GPT], [GPT], [CLAUDE, CLAUDE], [CLAUDE]]) {
    turn('s1', calls);
    await pass(10 * SECOND);
  }
  turn('s2', [GPT]);
  await pass(20 * MINUTE);
  expect(messages.at(-1).text).toMatch(/Moved to: .*: answered ×3\nSessions: 1/);
});

describe('when Telegram is in trouble', () => {
  test.each([
    ['refuses connections', (telegram) => telegram.refuse()],
    ['answers 429', (telegram) => telegram.failAll({ status: 429, retryAfter: 20 })],
    ['answers 502', (telegram) => telegram.failAll({ status: 502 })],
    ['drops connections', (telegram) => telegram.failAll('reset')],
  ])('and %s, the alert arrives once it is well again', async (_, trouble) => {
    const { turn, messages, telegram } = await start();
    await trouble(telegram);
    turn('s1', FAILOVER);
    await pass(3 * MINUTE);
    expect(messages).toEqual([]);
    await telegram.heal();
    await pass(30 * SECOND);
    expect(messages).toMatchObject([{ text: expect.stringContaining('Failover') }]);
  });

  test('and hangs, turns go on ending, and the alerts arrive once it is well again', async () => {
    const { turn, messages, telegram } = await start();
    telegram.failAll('hang');
    turn('s1', FAILOVER);
    await telegram.waitForRequests(1);
    turn('s2', FAILOVER);
    await telegram.heal();
    vi.advanceTimersByTime(8 * SECOND);
    await pass(2 * SECOND);
    expect(messages.map(({ text }) => /Session: (\w+)/.exec(text)[1])).toEqual(['s1', 's2']);
  });
});

describe('a healthy app', () => {
  /** Sessions of four turns, five of them open at a time. */
  async function live(turn, ms, callsOf, firstTurn = 0) {
    for (let n = firstTurn; n < firstTurn + ms / (15 * SECOND); n++) {
      turn(`s${Math.floor(n / 20)}.${n % 5}`, callsOf(n));
      await pass(15 * SECOND);
    }
  }

  test('with a router, a main model and some retries makes no message', async () => {
    const { turn, messages } = await start();
    const router = { provider: 'gcp.gemini', model: 'gemini-2.5-flash' };
    await live(turn, HOUR, (n) => [router, ...(n % 17 ? [] : [{ ...CLAUDE, error: '429' }]), CLAUDE]);
    expect(messages).toEqual([]);
  });

  const oneOf = (random, count) => () => [{ provider: `host-${Math.floor(random() * count)}`, model: 'llama-3.3-70b' }];

  test.each([2, 7])('that balances %i routes is soon quiet', async (routes) => {
    const { turn, messages } = await start();
    await live(turn, HOUR, oneOf(randomFrom(routes), routes));
    expect(messages.length).toBeLessThanOrEqual(8);
    expect(Date.now() - messages.at(-1).at).toBeGreaterThan(30 * MINUTE);
  });

  test('that balances two routes is told when one stops, though its sessions have ended by then', async () => {
    const { turn, messages } = await start();
    const random = randomFrom(1);
    await live(turn, 32.5 * MINUTE, oneOf(random, 2));
    const before = messages.length;
    await live(turn, 15 * MINUTE, oneOf(random, 1), 130);
    expect(messages[before].text).toMatch(/moved: .*Primary: host-1/is);
  });
});
