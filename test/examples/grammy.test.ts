import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { text as readText } from 'node:stream/consumers';
import { Api, Bot } from 'grammy';
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { createAsker } from '../../examples/grammy/ask.mjs';
import { makeCertificate } from '../support/certificate.ts';
import { recordSpans } from '../support/clarify.ts';
import { startTelegram } from '../support/telegram.ts';

const CHAT = '42';
const OTHER_CHAT = '43';
const question = { question: 'Which <environment>?', choices: ['staging', 'production '.repeat(10).trim()] };

let telegram;
beforeEach(async () => {
  telegram = await startTelegram({ chats: { [CHAT]: {}, [OTHER_CHAT]: {} } });
});
afterEach(() => telegram.close());

const requestsOf = (method) => telegram.requests.filter((request) => request.method === method);
const tap = (card, row, options?) =>
  telegram.tap(card, card.replyMarkup.inline_keyboard[row][0].callback_data, options);
const type = (text, chatId = CHAT) => telegram.type(text, { chatId });

describe('ask', () => {
  let bot;
  let spans;
  let ask;
  let passedOn;
  const results = () => spans.sends().map(({ attributes }) => attributes['clarify.send.result']);
  const sendsSettled = (count) => vi.waitUntil(() => spans.sends().length === count, { timeout: 10_000, interval: 5 });

  beforeEach(() => {
    const botInfo = { id: 123456789, is_bot: true, first_name: 'Bot', username: 'alerts_bot' };
    bot = new Bot(telegram.token, { botInfo, client: { apiRoot: telegram.url } });
    spans = recordSpans();
    passedOn = [];
    const asker = createAsker(bot.api);
    bot.use(asker.middleware, (ctx) => passedOn.push(ctx.msg.text));
    ask = (asked = question, options = {}) =>
      asker.ask(CHAT, asked, { tracerProvider: spans.tracerProvider, ...options });
  });

  test('a tap answers, is acknowledged and takes the buttons away', async () => {
    const result = ask();
    await sendsSettled(1);
    const [card] = telegram.messages;
    expect(card.text).toBe(question.question);
    await bot.handleUpdate(tap(card, 1));
    expect(await result).toMatchObject({ answered: true, response: question.choices[1] });
    expect(requestsOf('answerCallbackQuery')).toMatchObject([{ status: 200 }]);
    await vi.waitUntil(() => !card.replyMarkup);
    expect(spans.delivery().attributes['session.id']).toBe(CHAT);
  });

  test.each([400, 429])('after a %d the list is sent, and a typed number answers', async (status) => {
    telegram.failNext({ status });
    const result = ask();
    await sendsSettled(2);
    expect(telegram.messages).toMatchObject([
      { text: expect.stringContaining('\n1. staging\n'), replyMarkup: undefined },
    ]);
    await bot.handleUpdate(type('1'));
    expect(await result).toMatchObject({ answered: true, response: 'staging' });
    expect(results()).toEqual(['failed', 'sent']);
  });

  test('a card that is refused after the ack window is rescued too', async () => {
    const result = ask(question, { ackWindowMs: 0 });
    // Timers fire in order, so this one follows the window's.
    telegram.failNext({ status: 400, after: new Promise((resolve) => setTimeout(resolve)) });
    await sendsSettled(2);
    await bot.handleUpdate(type('STAGING'));
    expect((await result).response).toBe('staging');
    expect(spans.delivery().attributes).toMatchObject({ 'clarify.fallback': true, 'clarify.late_failure': true });
  });

  test('a 403 is declined, and no text follows', async () => {
    telegram.chats[CHAT].blocked = true;
    expect(await ask()).toMatchObject({ outcome: 'undelivered', disposition: 'declined' });
    expect(requestsOf('sendMessage')).toHaveLength(1);
  });

  test('a request that never left has failed', async () => {
    await telegram.refuse();
    expect(await ask()).toMatchObject({ outcome: 'undelivered', disposition: 'failed' });
    expect(results()).toEqual(['failed', 'failed']);
  });

  test('a request stopped by an untrusted certificate has failed', async () => {
    const server = createSecureServer(makeCertificate('localhost'));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const api = new Api(telegram.token, { apiRoot: `https://127.0.0.1:${server.address().port}` });
    expect(await createAsker(api).ask(CHAT, question, { timeoutMs: 10_000 })).toMatchObject({ disposition: 'failed' });
  });

  test.each(['reset', { status: 502 }])('%j may have arrived, so no text follows', async (fault) => {
    telegram.failNext(fault);
    const caller = new AbortController();
    const result = ask(question, { signal: caller.signal });
    await sendsSettled(1);
    caller.abort();
    expect(await result).toMatchObject({ outcome: 'cancelled', disposition: 'ambiguous' });
    expect(requestsOf('sendMessage')).toHaveLength(1);
  });

  test('a card whose acknowledgement was lost can still be answered', async () => {
    telegram.failNext('accept-then-reset');
    const result = ask();
    await sendsSettled(1);
    await bot.handleUpdate(tap(telegram.messages[0], 0));
    expect(await result).toMatchObject({ response: 'staging', disposition: 'sent' });
    expect(results()).toEqual(['ambiguous']);
  });

  test('only the chat that was asked can answer, and not with a command', async () => {
    const result = ask();
    const [card] = await telegram.waitFor(1);
    await bot.handleUpdate(tap(card, 0, { chatId: OTHER_CHAT }));
    await bot.handleUpdate(type('1', OTHER_CHAT));
    await bot.handleUpdate(type('/help'));
    await bot.handleUpdate(type('the moon'));
    expect((await result).response).toBe('the moon');
    expect(passedOn).toEqual(['1', '/help']);
  });

  test('the first answer wins, and a later tap is acknowledged and ignored', async () => {
    const result = ask();
    const [card] = await telegram.waitFor(1);
    await Promise.all([tap(card, 0), tap(card, 1), type('2')].map((update) => bot.handleUpdate(update)));
    expect((await result).response).toBe('staging');
    const acknowledged = requestsOf('answerCallbackQuery').map(({ status, body }) => `${status} ${body.text ?? ''}`);
    expect(acknowledged.sort()).toEqual(['200 ', '200 This question is closed.']);
    expect(passedOn).toEqual(['2']);
  });

  test('a new question cancels the last, whose buttons cannot answer it', async () => {
    const first = ask();
    const [card] = await telegram.waitFor(1);
    const stale = tap(card, 0);
    const second = ask({ question: 'Sure?', choices: ['yes', 'no'] });
    expect((await first).outcome).toBe('cancelled');
    await telegram.waitFor(2);
    await bot.handleUpdate(stale);
    await bot.handleUpdate(tap(telegram.messages[1], 1));
    expect((await second).response).toBe('no');
  });

  test('a question that timed out takes no more messages', async () => {
    expect((await ask(question, { timeoutMs: 1 })).outcome).toBe('timed_out');
    await bot.handleUpdate(type('1'));
    expect(passedOn).toEqual(['1']);
  });

  test('a multi-select question goes as a list, which is no fallback', async () => {
    const result = ask({ question: 'Which?', choices: ['a', 'b', 'c'], multiSelect: true });
    await telegram.waitFor(1);
    await bot.handleUpdate(type('1,3'));
    expect((await result).response).toBe('a, c');
    expect(spans.delivery().attributes['clarify.fallback']).toBe(false);
  });
});

/** Adds long polling in front of the stand-in, and takes the bot's traces. */
async function startFront() {
  const updates = [];
  const traces = [];
  const server = createServer(async (request, response) => {
    const body = await readText(request);
    const give = (result) => response.end(JSON.stringify({ ok: true, result }));
    if (request.url === '/v1/traces') {
      traces.push(body);
      response.end('{}');
    } else if (request.url.endsWith('/deleteWebhook')) {
      give(true);
    } else if (request.url.endsWith('/getUpdates')) {
      setTimeout(() => give(updates.splice(0)), 10);
    } else {
      const headers = { 'content-type': 'application/json' };
      const answer = await fetch(telegram.url + request.url, { method: 'POST', headers, body });
      response.writeHead(answer.status).end(await answer.text());
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, updates, traces };
}

test('the bot rescues a failed card, hears the answer, alerts its operator and stops cleanly', async () => {
  const { url, updates, traces } = await startFront();
  const env = {
    ...process.env,
    ...telegram.env,
    BOT_TOKEN: telegram.token,
    BOT_API_URL: url,
    OTEL_EXPORTER_OTLP_ENDPOINT: url,
  };
  const bot = spawn(process.execPath, ['examples/grammy/bot.mjs'], { env, stdio: ['ignore', 'ignore', 'inherit'] });
  onTestFinished(() => void bot.kill('SIGKILL'));

  telegram.failNext({ status: 400 });
  const command = type('/deploy');
  command.message.entities = [{ type: 'bot_command', offset: 0, length: 7 }];
  updates.push(command);
  await telegram.waitFor(1, 20_000);
  updates.push(type('2'));
  await telegram.waitFor(3);
  bot.kill('SIGTERM');
  expect(await once(bot, 'exit')).toEqual([0, null]);

  const textsIn = (chat) => telegram.messages.filter(({ chatId }) => chatId === chat).map(({ text }) => text);
  expect(textsIn(CHAT)).toEqual([expect.stringContaining('2. production'), 'You chose: production']);
  expect(textsIn(telegram.chatId)).toEqual([expect.stringContaining('deploy-bot')]);
  expect(traces.join()).toContain('clarify.delivery');
  expect([...traces, ...textsIn(telegram.chatId)].join()).not.toMatch(/Which environment|production/);
});
