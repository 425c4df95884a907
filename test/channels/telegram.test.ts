import fc from 'fast-check';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { clarifySignal, GPT, MINUTE, pass, SECOND, startAlerter, useFakeTime } from '../support/alerts.ts';
import { startTelegram } from '../support/telegram.ts';

beforeEach(useFakeTime);

async function start({ chats = {}, jaegerUrl = undefined, ...overrides } = {}) {
  const telegram = await startTelegram({ chats });
  onTestFinished(telegram.close);
  return { telegram, ...startAlerter({ telegram: { ...telegram.options, ...overrides }, jaegerUrl }) };
}

test('an alert has no preview and links its span, and a recovery is muted', async () => {
  const { telegram, signal } = await start({ jaegerUrl: 'https://jaeger.example' });
  signal('failover');
  signal('recovery');
  await pass(0);
  const links = [expect.stringMatching(/^https:\/\/jaeger\.example\/trace\/\w{32}\?uiFind=\w{16}$/)];
  expect(telegram.messages).toMatchObject([
    { preview: false, silent: false, links },
    { preview: false, silent: true, links },
  ]);
});

test('the URL of a Jaeger on localhost is shown as text', async () => {
  const { telegram, signal } = await start({ jaegerUrl: 'http://localhost:16686' });
  signal('failover');
  await pass(0);
  expect(telegram.messages[0].text).toMatch(/Trace: http:\/\/localhost:16686\/trace\/\w{32}\?uiFind=/);
});

test('any value arrives as harmless text, at the first try', async () => {
  const { alerter, telegram, signal } = await start({ jaegerUrl: 'https://jaeger.example' });
  const pieces = [
    '<b>',
    '</code>',
    '&',
    '&amp;',
    '`',
    '\n',
    '@everyone',
    '/start',
    '\ud83d',
    '😀',
    '\u202e',
    'x'.repeat(10_000),
  ];
  const hostile = fc.array(fc.constantFrom(...pieces), { minLength: 1 }).map((parts) => parts.join(''));
  const values = [...pieces, '<'.repeat(100_000), ...fc.sample(hostile, { seed: 1, numRuns: 5 })];
  for (const value of values) {
    const [from, to] = [
      { provider: value, model: value },
      { provider: 'p', model: value },
    ];
    const names = { service: value, environment: value, platform: value, finishReason: value, from, to };
    for (const session of [value, 'b', 'c', 'd']) signal('failover', { session, ...names });
    await pass(MINUTE);
  }
  await alerter.flush(SECOND);
  expect(telegram.requests.filter(({ status }) => status !== 200)).toEqual([]);
  expect(telegram.messages.length).toBeGreaterThanOrEqual(4 * new Set(values).size);
  for (const { text, live } of telegram.messages) {
    expect(text.split('\n').length).toBeLessThanOrEqual(9);
    expect(live).not.toMatch(/[@/<`]/);
  }
  expect(telegram.messages[0].text).toContain('Session: <b>');
});

test('a message whose markup is refused is sent again as plain text that pings nobody', async () => {
  const { telegram, signal } = await start();
  telegram.failNext({ status: 400, description: "Bad Request: can't parse entities" });
  signal('failover', { session: '@everyone', to: { provider: 'vertex', model: 'claude@2025' } });
  await pass(0);
  expect(telegram.requests[1].body.parse_mode).toBeUndefined();
  expect(telegram.messages[0].raw).toMatch(/Session: @\u2060everyone\n.*\nCurrent: vertex\/claude@2025/);
});

test('retry_after is honoured', async () => {
  const { telegram, signal } = await start();
  telegram.failNext({ status: 429, retryAfter: 47 });
  signal('failover');
  await pass(MINUTE);
  expect(telegram.requests.map(({ at }) => at - telegram.requests[0].at)).toEqual([0, 47 * SECOND]);
});

test('a burst for two topics of a forum stays within the limits of the chat', async () => {
  const { alerter, telegram, signal } = await start({
    chats: { '-100': { threads: [7] } },
    chatId: ['-100:7', '-100:1'],
  });
  for (const session of 'abc') {
    for (const kind of ['failover', 'exhausted', 'recovery']) signal(kind, { session });
    alerter.signal(clarifySignal({ outcome: 'undelivered', disposition: 'failed' }, session));
  }
  await pass(3 * MINUTE);
  expect(telegram.requests.map(({ status }) => status)).toEqual(Array(24).fill(200));
  expect(telegram.messages.filter(({ thread }) => thread === 7)).toHaveLength(12);
});

test('each of several chats gets the alert, though one has blocked the bot', async () => {
  const { telegram, signal } = await start({
    chats: { 1: { blocked: true }, 2: {}, '@ops': {} },
    chatId: [1, 2, '@ops'],
  });
  signal('failover');
  await pass(0);
  expect(telegram.messages.map(({ chatId }) => chatId).sort()).toEqual(['2', '@ops']);
});

test('alerts follow a group that became a supergroup', async () => {
  const { telegram, signal, lines } = await start({
    chats: { '-5': { migratedTo: '-1005' }, '-1005': {} },
    chatId: -5,
  });
  for (const session of 'ab') signal('failover', { session });
  await pass(0);
  expect(telegram.requests.map(({ body }) => body.chat_id)).toEqual(['-5', '-1005', '-1005']);
  expect(lines).toEqual([expect.stringContaining('Set FALLBACK_ALERT_TELEGRAM_CHAT_ID to -1005')]);
});

test.each([
  ['a bad token', { botToken: '1:wrong-token' }, '@BotFather'],
  ['a malformed token', { botToken: 'wrong-token' }, '@BotFather'],
  ['an unknown chat', { chatId: 9 }, 'add the bot to that chat'],
  ['an unknown topic', { chats: { '-9': {} }, chatId: '-9:3' }, "topic's number"],
  ['a blocked bot', { chats: { 9: { blocked: true } }, chatId: 9 }, 'unblock it'],
])('%s is not retried, and gets one line that says how to fix it', async (_, settings, advice) => {
  const { telegram, signal, lines } = await start(settings);
  for (const session of 'ab') signal('failover', { session });
  await pass(10 * MINUTE);
  expect(telegram.requests).toHaveLength(2);
  expect(lines).toEqual([expect.stringContaining(advice)]);
  expect(lines[0]).not.toContain('wrong-token');
});

test('a server that quotes the URL does not put the token in the log', async () => {
  const { telegram, signal, lines } = await start();
  telegram.failNext({ status: 400, description: `No route to /bot${encodeURIComponent(telegram.token)}/sendMessage` });
  signal('failover');
  await pass(0);
  expect(lines).toEqual([expect.stringContaining('/bot123456789%3A<token>/sendMessage')]);
});

describe("an incident's messages", () => {
  async function startOutage(options) {
    const app = await start(options);
    let sessions = 0;
    const failOver = async (seconds) => {
      for (let n = 0; n < seconds; n += 10) {
        app.signal('failover', { session: `s${sessions++}` });
        await pass(10 * SECOND);
      }
    };
    const end = () => [app.call(GPT), pass(3 * MINUTE)][1];
    await failOver(40);
    return { ...app, failOver, end, opening: app.telegram.messages[3] };
  }

  test('the latest is edited at most once a minute, and the all-clear replies to the opening', async () => {
    const { telegram, failOver, end, opening, counts } = await startOutage();
    expect(opening.text).toContain('4 sessions');
    await failOver(300);
    await end();
    expect(opening.text).toContain('34 sessions');
    const times = [opening.at, ...opening.editedAt];
    expect(times.slice(1).map((at, index) => at - times[index])).toEqual(Array(6).fill(MINUTE));
    expect(telegram.messages.slice(4)).toMatchObject([{ replyTo: opening.id, silent: true }]);
    expect(counts.sent).toBe(5);
  });

  test('one that was deleted is not edited again, loses nothing, and is no error', async () => {
    const { telegram, failOver, end, opening, lines, counts } = await startOutage();
    opening.deleted = true;
    await failOver(300);
    await end();
    expect(telegram.requests.filter(({ method }) => method === 'editMessageText')).toHaveLength(1);
    expect(telegram.messages.at(-1).text).toMatch(/^✅ Resolved.*Sessions: 34,/s);
    expect(telegram.messages.at(-1).text).not.toContain('Lost');
    expect([lines, counts.failed]).toEqual([[], 0]);
  });

  test('an edit that changes no word is no error, and editing goes on', async () => {
    const { telegram, signal, failOver, opening, lines } = await startOutage();
    for (let n = 0; n < 2; n++) {
      signal('failover', { session: 's0', type: 'still', sampled: false });
      await pass(2 * MINUTE);
    }
    expect(telegram.requests.at(-1)).toMatchObject({ method: 'editMessageText', status: 400 });
    await failOver(10);
    expect([lines, opening.text]).toEqual([[], expect.stringContaining('5 sessions')]);
  });

  test('a roll-up is edited as more services join it, and its all-clear replies to it', async () => {
    const { telegram, signal, call } = await start();
    const services = Array.from({ length: 8 }, (_, n) => `bot-${n}`);
    for (const service of services) {
      signal('failover', { service });
      await pass(10 * SECOND);
    }
    await pass(MINUTE);
    for (const service of services) call(GPT, { service });
    const rollUp = telegram.messages[3];
    expect([rollUp.editedAt.length, rollUp.text]).toEqual([1, expect.stringContaining('5 more services')]);
    await pass(5 * MINUTE);
    expect(telegram.messages.at(-1)).toMatchObject({ replyTo: rollUp.id, text: expect.stringContaining('for 5 more') });
  });

  test('no number from before a group became a supergroup is used after it', async () => {
    const chats = { '-5': {}, '-1005': {} };
    const { telegram, signal, failOver, end } = await startOutage({ chats, chatId: '-5' });
    telegram.chats['-5'].migratedTo = '-1005';
    signal('failover', { service: 'other' });
    await pass(0);
    const before = telegram.requests.length;
    await failOver(120);
    await end();
    expect(telegram.requests.slice(before)).toMatchObject([{ method: 'sendMessage', body: { chat_id: '-1005' } }]);
    expect(telegram.requests.at(-1).body.reply_parameters).toBeUndefined();
  });
});

test('the log says when so many incidents have a message that the oldest is no longer edited', async () => {
  const { signal, lines } = await start();
  const failOver = (index, session) => signal('failover', { from: { provider: 'acme', model: `m${index}` }, session });
  const warnings = () => lines.filter((line) => line.includes('no longer kept current'));
  for (let index = 0; index < 51; index++) {
    for (const session of 'abcd') failOver(index, `${session}${index}`);
    await pass(MINUTE);
  }
  expect(warnings()).toEqual([]);
  // The first round brings the reminders that are due, and the second only newer counts.
  for (const round of ['e', 'f']) {
    for (let index = 0; index < 51; index++) failOver(index, `${round}${index}`);
    await pass(4 * MINUTE);
  }
  expect(warnings()).toHaveLength(1);
});
