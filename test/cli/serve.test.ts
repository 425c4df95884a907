import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { ANTHROPIC, attributesOf, encode, failoverTurn, OPENAI, request, turn } from '../support/otlp.mjs';
import { freeAddresses, startProcess, startServe } from '../support/process.mjs';
import { makeStateDir } from '../support/server.ts';
import { startTelegram } from '../support/telegram.ts';
import { startUpstream } from '../support/upstream.ts';

const NO_CHAT = { FALLBACK_ALERT_TELEGRAM_BOT_TOKEN: '', FALLBACK_ALERT_TELEGRAM_CHAT_ID: '' };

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

  it('on SIGTERM finishes the request in flight, then alerts and marks the turn that it ended', async () => {
    const { serve, upstream, telegram, post } = await setUp();
    const spans = turn('s1', [
      [OPENAI, 429],
      [ANTHROPIC, 529],
    ]);
    await post(spans.slice(0, -1));
    let release;
    upstream.answerNext({ after: new Promise((resolve) => (release = resolve)) });
    const status = post(spans.slice(-1));
    await vi.waitUntil(() => upstream.requests.length > 1, 10_000);
    const exited = serve.stop();
    await vi.waitFor(() => expect(fetch(`${serve.url}/healthz`)).rejects.toThrow(), 10_000);
    release();
    expect([await status, await exited]).toEqual([200, 0]);
    expect(telegram.messages).toHaveLength(1);
    expect(attributesOf(upstream.spans().at(-1))['fallback.kind']).toBe('exhausted');
  });

  it('delivers every span that it acknowledged, while the upstream stops and starts under load', async () => {
    const { upstream, post } = await setUp(['--state-dir', 'off']);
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

  it('shows no more of a URL than its origin', async () => {
    const { serve } = await setUp(['--forward-traces', 'http://127.0.0.1:1/hush?key=hush']);
    expect(serve.output()).toMatch(/Forwarding to http:\/\/127.0.0.1:1 and http:\S+ with a spool/);
    await expect(startServe(['http://me:hush@127.0.0.1'])).rejects.toThrow(/ended with 2:\n(?!.*hush).*--forward/);
  });

  it('exits with 2 on a bad setting', async () => {
    await expect(startServe(['--forward', 'jaeger'])).rejects.toThrow(/ended with 2:\n.*--forward/);
  });

  it('exits with 1 when a port is taken, and names the flag that moves it', async () => {
    const { serve } = await setUp();
    await expect(startServe(['--grpc-listen', serve.grpc])).rejects.toThrow(/ended with 1:[\s\S]*taken.*--grpc-listen/);
  });
});

describe('the spool of serve, with no folder named', () => {
  /** Leaves a failover's three spans in the spool of a stage whose upstream is down. */
  async function leaveSpool() {
    const [address] = await freeAddresses(1);
    const env = { XDG_STATE_HOME: makeStateDir() };
    const first = await setUp(['--listen', address], () => ({ ...env, ...NO_CHAT }));
    await first.upstream.stop();
    expect(await first.post(failoverTurn())).toBe(200);
    await first.serve.stop('SIGKILL');
    return { address, env: { ...env, ...NO_CHAT }, path: /a spool in (\S+)\. /.exec(first.serve.output())[1] };
  }

  it('is found again at the same address, also with another upstream', async () => {
    const { address, env, path } = await leaveSpool();
    expect(path.startsWith(env.XDG_STATE_HOME)).toBe(true);
    const { upstream } = await setUp(['--listen', address], () => env);
    await vi.waitFor(() => expect(upstream.spans()).toHaveLength(3), 10_000);
  });

  it('is left alone by a stage at another address, which says where it is', async () => {
    const { env, path } = await leaveSpool();
    const { serve, upstream } = await setUp([], () => env);
    await serve.stop();
    expect(serve.output()).toContain(`Requests wait in ${path}: 1.`);
    expect(upstream.requests).toEqual([]);
  });

  it.skipIf(process.platform === 'win32')('drains after a restart on a disk that takes no more bytes', async () => {
    const { address, env, path } = await leaveSpool();
    const upstream = await startUpstream();
    const command = [process.execPath, 'dist/cli.mjs', 'serve', '--listen', address, '--forward', upstream.url];
    const serve = await startProcess('sh', ['-c', 'ulimit -f 0; exec "$0" "$@"', ...command], {
      ready: /Listening/,
      env,
    });
    onTestFinished(() => Promise.all([serve.stop('SIGKILL'), upstream.stop()]));
    await vi.waitFor(() => expect([upstream.spans().length, readdirSync(path)]).toEqual([3, []]), 10_000);
  });

  it('is not kept with --state-dir off, and nor is anything else', async () => {
    const env = { XDG_STATE_HOME: makeStateDir() };
    const { upstream, post, serve } = await setUp(['--state-dir', 'off'], () => env);
    await upstream.stop();
    expect(await post(failoverTurn())).toBe(503);
    await serve.stop();
    expect([readdirSync(env.XDG_STATE_HOME), existsSync('off')]).toEqual([[], false]);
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
