import { execFileSync } from 'node:child_process';
import { realpathSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { ANTHROPIC, attributesOf, encode, failoverTurn, OPENAI, request, turn } from '../support/otlp.mjs';
import { startServe } from '../support/process.mjs';
import { makeStateDir } from '../support/server.ts';
import { startTelegram } from '../support/telegram.ts';
import { startUpstream } from '../support/upstream.ts';

async function setUp(args = [], envOf = (_url) => ({})) {
  const [upstream, telegram] = await Promise.all([startUpstream(), startTelegram({ rateLimits: false })]);
  const serve = await startServe(['--forward', upstream.url, ...args], {
    env: { ...telegram.env, ...envOf(upstream.url) },
  });
  onTestFinished(async () => {
    await serve.stop('SIGKILL');
    await Promise.all([upstream.stop(), telegram.close()]);
  });
  const headers = { 'content-type': 'application/x-protobuf' };
  const post = async (spans) => {
    const response = await fetch(`${serve.url}/v1/traces`, { method: 'POST', headers, body: encode(request(spans)) });
    await response.arrayBuffer();
    return response.status;
  };
  return { upstream, telegram, serve, post };
}

describe('fallback-alert serve', () => {
  it('says where it listens, forwards and alerts, and keeps the token to itself', async () => {
    const stateDir = realpathSync(makeStateDir());
    const { serve, upstream, telegram } = await setUp(['--state-dir', stateDir], (url) => ({
      FALLBACK_ALERT_WEBHOOK_URL: `${url}/a,${url}/b`,
      FALLBACK_ALERT_ALERTMANAGER_URL: url,
    }));
    expect(serve.output()).toBe(
      `[fallback-alert] Listening on ${serve.url} (OTLP/HTTP) and ${serve.grpc} (OTLP/gRPC). ` +
        `Forwarding to ${upstream.url} with a spool in ${join(stateDir, 'spool')}. ` +
        `Alerting to Telegram (${telegram.chatId}) and 2 webhooks and Alertmanager.\n`,
    );
    expect((await fetch(`${serve.url}/healthz`)).status).toBe(200);
  });

  it('on SIGTERM finishes the request in flight, then alerts and marks the turn that was still open', async () => {
    const { serve, upstream, telegram, post } = await setUp();
    let release;
    upstream.answerNext({ after: new Promise((resolve) => (release = resolve)) });
    const status = post(
      turn('s1', [
        [OPENAI, 429],
        [ANTHROPIC, 529],
      ]).slice(0, -1),
    );
    await vi.waitUntil(() => upstream.requests.length, 10_000);
    const exited = serve.stop();
    await vi.waitFor(() => expect(fetch(`${serve.url}/healthz`)).rejects.toThrow(), 10_000);
    release();
    expect([await status, await exited]).toEqual([200, 0]);
    expect(telegram.messages).toHaveLength(1);
    expect(attributesOf(upstream.spans().at(-1))['fallback.kind']).toBe('exhausted');
  });

  it('delivers every span that it acknowledged, while the upstream stops and starts under load', async () => {
    const { upstream, post } = await setUp();
    const acknowledged = [];
    let refused = 0;
    let running = true;
    const clients = Array.from({ length: 8 }, async () => {
      while (running) {
        const spans = Array.from({ length: 5 }, () => failoverTurn()).flat();
        for (let status = await post(spans); status !== 200; status = await post(spans)) {
          expect(status).toBe(503);
          refused++;
        }
        acknowledged.push(...spans.map(({ spanId }) => spanId));
      }
    });
    const moreOf = (count, by) => {
      const target = count() + by;
      return vi.waitUntil(() => count() >= target, { timeout: 10_000, interval: 5 });
    };
    for (let outage = 0; outage < 3; outage++) {
      await moreOf(() => acknowledged.length, 500);
      await upstream.stop();
      await moreOf(() => refused, 30);
      await upstream.restart();
    }
    running = false;
    await Promise.all(clients);

    const arrived = new Map(upstream.spans().map((span) => [span.spanId, attributesOf(span)['fallback.kind']]));
    expect(acknowledged.filter((id) => !arrived.has(id))).toEqual([]);
    expect(acknowledged.filter((id) => arrived.get(id) === 'failover')).toHaveLength(acknowledged.length / 3);
  });

  it('exits with 2 on a bad setting', async () => {
    await expect(startServe(['--forward', 'jaeger'])).rejects.toThrow(/ended with 2:\n.*--forward/);
  });

  it('exits with 1 when a port is taken, and names the flag that moves it', async () => {
    const { serve } = await setUp();
    await expect(startServe(['--grpc-listen', serve.grpc])).rejects.toThrow(/ended with 1:[\s\S]*taken.*--grpc-listen/);
  });
});

it("loads none of the server's dependencies with the SDK processor", () => {
  const script = `
    new (require('./dist/index.cjs').FallbackAlertProcessor)({ logger: { warn() {} } });
    console.log([...Object.keys(require.cache), ...process.moduleLoadList].join('\\n'));`;
  const loaded = execFileSync(process.execPath, ['-e', script], { encoding: 'utf8' });
  expect(loaded).toContain('lru-cache');
  expect(loaded).not.toMatch(/@bufbuild|@grpc|node_modules.undici|NativeModule http2/);
});
