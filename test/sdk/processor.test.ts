import { SpanStatusCode } from '@opentelemetry/api';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { FallbackAlertProcessor, recordUnsampled } from '../../src/index.ts';
import { startApp } from '../support/app.ts';
import { parentIdOf, TraceIdRatioBasedSampler } from '../support/sdk.ts';
import { startTelegram } from '../support/telegram.ts';

const HAIKU = 'anthropic/claude-haiku-4-5-20251001';
const VIA_OPENROUTER = 'openrouter/anthropic/claude-haiku-4-5';
const GPT = 'openai/gpt-4o';
const failover = [[GPT, { fails: 429 }], HAIKU];
const onTelegram = { attributes: { 'hermes.platform': 'telegram' } };

let telegram;
beforeEach(async () => {
  telegram = await startTelegram();
  vi.useFakeTimers({ toFake: ['Date'] });
});
afterEach(async () => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
  await telegram.close();
});

/** The messages in the chat once all that is due has been sent. */
async function chat(app) {
  await app.processor.forceFlush();
  return telegram.messages;
}

const wait = (seconds) => vi.setSystemTime(Date.now() + seconds * 1_000);
const idOf = (span) => span.spanContext().spanId;

describe('alerts', () => {
  test('with no credentials nothing is sent, and findings still come', async () => {
    const app = startApp({ telegram: { apiUrl: telegram.url } });
    app.turn('s1', ...failover);
    await app.processor.forceFlush();
    expect(telegram.requests).toEqual([]);
    expect(app.findings).toHaveLength(1);
    expect(app.warnings).toEqual([]);
  });

  test('a token with no chat gets one warning on the console, without the token', () => {
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    const app = startApp({ telegram: { botToken: telegram.token, apiUrl: telegram.url }, logger: undefined });
    app.turn('s1', ...failover);
    expect(warn.mock.calls).toEqual([[expect.stringContaining('FALLBACK_ALERT_TELEGRAM_CHAT_ID')]]);
    expect(warn.mock.calls[0][0]).not.toContain(telegram.token);
  });

  test('the first call and repeats of it send nothing', async () => {
    const app = startApp({ telegram: telegram.options });
    for (let turn = 0; turn < 5; turn++) app.turn('s1', HAIKU);
    expect(await chat(app)).toEqual([]);
  });

  test('another provider, with no failed call, sends one alert with both routes, platform and finish reason', async () => {
    const app = startApp({ telegram: telegram.options });
    app.turn('s1', [HAIKU, onTelegram]);
    app.turn('s1', [VIA_OPENROUTER, onTelegram]);
    const [alert, ...more] = await chat(app);
    expect(more).toEqual([]);
    for (const part of [HAIKU, VIA_OPENROUTER, 'Platform: telegram', 'Finish reason: stop']) {
      expect(alert.text).toContain(part);
    }
    expect(alert.preview).toBe(false);
  });

  test('five more such calls send nothing until the throttle time has passed', async () => {
    const app = startApp({ telegram: telegram.options });
    app.turn('s1', HAIKU);
    for (let turn = 0; turn < 6; turn++) {
      app.turn('s1', VIA_OPENROUTER);
      expect(await chat(app)).toHaveLength(1);
      wait(55);
    }
    app.turn('s1', VIA_OPENROUTER);
    expect(await chat(app)).toHaveLength(2);
    expect(app.findings).toHaveLength(1);
  });

  test('a second session gets its own alert', async () => {
    const app = startApp({ telegram: telegram.options });
    for (const session of ['s1', 's2']) for (const route of [HAIKU, VIA_OPENROUTER]) app.turn(session, route);
    expect((await chat(app)).map(({ text }) => /Session: (.*)/.exec(text)[1])).toEqual(['s1', 's2']);
  });

  test('a first call that fails over alerts unflushed, with settings from the environment', async () => {
    for (const [name, value] of Object.entries(telegram.env)) vi.stubEnv(name, ` ${value}\n`);
    const app = startApp();
    const [, answer] = app.turn('s1', ...failover);
    await telegram.waitFor(1);
    expect(telegram.messages[0].text).toContain('rate_limit');
    expect(telegram.messages[0].text).toContain(answer.spanContext().traceId);
  });

  test('the recovery comes without sound, whatever the throttle', async () => {
    const app = startApp({ telegram: telegram.options });
    app.turn('s1', ...failover);
    await app.processor.forceFlush();
    app.turn('s1', GPT);
    expect((await chat(app)).map(({ silent }) => silent)).toEqual([false, true]);
  });
});

describe('the host app', () => {
  const boom = () => {
    throw new Error('boom');
  };

  test.each([
    ['an onFinding that throws', { onFinding: boom }],
    ['an onFinding that rejects', { onFinding: async () => boom() }],
    ['a sender that throws', { channels: [{ name: 'broken', send: boom }] }],
    ['a logger that throws', { onFinding: boom, debug: true, logger: { warn: boom, debug: boom } }],
  ])('is not harmed by %s', async (_, options) => {
    const app = startApp({ telegram: telegram.options, flushTimeoutMs: 50, ...options });
    app.turn('s1', ...failover);
    await telegram.waitFor(1);
    expect((await app.exported()).map(({ attributes }) => attributes['fallback.kind'])).toEqual([
      undefined,
      'failover',
      undefined,
    ]);
  });

  test('is not harmed by a span that the processor cannot read', () => {
    const warnings = [];
    const processor = new FallbackAlertProcessor({ logger: { warn: (line) => warnings.push(line) } });
    processor.onStart({}, undefined);
    processor.onEnd(null);
    expect(warnings).toEqual([expect.stringContaining('internal error')]);
  });

  test('finds nothing of ours on its span contexts', () => {
    const app = startApp();
    const context = app.start('request').spanContext();
    expect(
      Reflect.ownKeys(context).filter((key) => !/^(traceId|spanId|traceFlags|traceState)$/.test(String(key))),
    ).toEqual([]);
  });

  test('may shut down twice, and go on making spans', async () => {
    const app = startApp();
    await Promise.all([app.processor.shutdown(), app.processor.shutdown()]);
    app.turn('s1', ...failover);
    expect(app.findings).toEqual([]);
    expect(await app.exported()).toHaveLength(3);
  });
});

describe('annotations', () => {
  test.each([
    ['first', true],
    ['last', false],
  ])('reach the exporter when the processor stands %s', async (_, first) => {
    const app = startApp({}, { first });
    app.turn('s1', ...failover);
    app.turn('s1', HAIKU);
    app.turn('s1', GPT);
    const ours = (await app.exported())
      .filter(({ name }) => name !== 'turn')
      .map(({ attributes }) =>
        Object.fromEntries(Object.entries(attributes).filter(([key]) => key.startsWith('fallback.'))),
      );
    expect(ours).toEqual([
      {},
      {
        'fallback.kind': 'failover',
        'fallback.from.provider': 'openai',
        'fallback.from.model': 'gpt-4o',
        'fallback.to.provider': 'anthropic',
        'fallback.to.model': 'claude-haiku-4-5-20251001',
        'fallback.reason': 'rate_limit',
        'fallback.active': true,
      },
      { 'fallback.active': true },
      {
        'fallback.kind': 'recovery',
        'fallback.from.provider': 'anthropic',
        'fallback.from.model': 'claude-haiku-4-5-20251001',
        'fallback.to.provider': 'openai',
        'fallback.to.model': 'gpt-4o',
      },
    ]);
  });

  test('reach a span that is at its attribute limit', async () => {
    const app = startApp();
    const attributes = Object.fromEntries(Array.from({ length: 200 }, (_, index) => [`message.${index}`, 'text']));
    app.turn('s1', [GPT, { fails: 429 }], [HAIKU, { attributes }]);
    expect((await app.exported())[1].attributes['fallback.kind']).toBe('failover');
  });

  test('that come after their span are on a zero-length child of it', async () => {
    const app = startApp();
    const [, last] = app.turn('s1', [GPT, { fails: 429 }], [HAIKU, { fails: 529 }]);
    const marker = (await app.exported()).find(({ attributes }) => attributes['fallback.kind'] === 'exhausted');
    expect(parentIdOf(marker)).toBe(idOf(last));
    expect(marker.duration).toEqual([0, 0]);
    expect(marker.status.code).toBe(SpanStatusCode.UNSET);
    expect(app.findings).toMatchObject([{ kind: 'exhausted', spanId: idOf(last) }]);
  });
});

test('a finding holds its routes, ids and reason, and nothing else', () => {
  const app = startApp();
  const [, answer] = app.turn('s1', ...failover);
  expect(app.findings).toStrictEqual([
    {
      kind: 'failover',
      service: 'support-bot',
      session: 's1',
      traceId: answer.spanContext().traceId,
      spanId: idOf(answer),
      time: new Date(answer.endTime[0] * 1e3 + answer.endTime[1] / 1e6).toISOString(),
      from: { provider: 'openai', model: 'gpt-4o' },
      to: { provider: 'anthropic', model: 'claude-haiku-4-5-20251001' },
      reason: 'rate_limit',
    },
  ]);
});

test('with the sampler wrapper, unsampled traces alert without a link, and are not exported', async () => {
  const options = { telegram: telegram.options, jaegerUrl: 'https://jaeger.example.com' };
  const app = startApp(options, { sampler: recordUnsampled(new TraceIdRatioBasedSampler(0)) });
  app.turn('s1', [GPT, { fails: 429 }], [HAIKU, { fails: 529 }]);
  expect(await chat(app)).toMatchObject([{ text: expect.not.stringContaining('jaeger'), links: [] }]);
  expect(await app.exported()).toEqual([]);
});

test('with debug on, each call’s verdict is logged', () => {
  const lines = [];
  const app = startApp({ debug: true, logger: { warn() {}, debug: (line) => lines.push(line) } });
  app.turn('s1', GPT, ...failover);
  for (const why of ['it is on the primary', 'it failed on the primary', 'it answered after a failure']) {
    expect(lines).toContainEqual(expect.stringContaining(why));
  }
});
