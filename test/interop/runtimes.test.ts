// The documented set-ups, from the packed package, on each runtime and through each bundler.
import { copyFileSync, cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createServer } from 'node:tls';
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { makeCertificate } from '../support/certificate.ts';
import { freeAddresses, ROOT, startProcess } from '../support/process.mjs';
import { listen, pipeTo, startProxy, startSocks } from '../support/proxy.ts';
import { startTelegram } from '../support/telegram.ts';
import { startUpstream } from '../support/upstream.ts';
import { installApp, installTools, pack, README_PACKAGES, run } from './npm.ts';

const scratch = mkdtempSync(join(tmpdir(), 'runtimes-'));
const QUIET = { DO_NOT_TRACK: '1', NEXT_TELEMETRY_DISABLED: '1', DENO_NO_UPDATE_CHECK: '1', NO_COLOR: '1' };
const example = (name) => join(ROOT, 'examples/setup', name);
const tool = async (name, version) => join(await installTools({ [name]: version }), 'node_modules/.bin', name);

const NODE = { args: [], preload: '--import', gc: '--expose-gc' };
const RUNTIMES = [
  { ...NODE, name: 'this Node', program: async () => process.execPath },
  { ...NODE, name: 'Node 22', program: () => tool('node', '22.23.3') },
  { ...NODE, name: 'Node 24', program: () => tool('node', '24.21.0') },
  { ...NODE, name: 'Node 26', program: () => tool('node', '26.15.1') },
  {
    ...NODE,
    name: 'Bun',
    program: () => tool('bun', '1.5.0'),
    args: ['--no-install', '--preload', './bun.mjs'],
    preload: '--preload',
  },
  {
    name: 'Deno',
    program: () => tool('deno', '2.9.6'),
    args: ['run', '--cached-only', '--allow-all'],
    preload: '--preload',
    gc: '--v8-flags=--expose-gc',
  },
];

let tarball;
let app;
beforeAll(async () => {
  tarball = await pack(scratch);
  app = await installApp(scratch, [tarball, ...README_PACKAGES, '@opentelemetry/instrumentation-undici']);
  cpSync(join(import.meta.dirname, 'runtimes'), app, { recursive: true });
  cpSync(example('.'), app, { recursive: true });
  const required = `import { createRequire } from 'node:module';
    const { FallbackAlertProcessor, shutdownOnExit } = createRequire(import.meta.url)('otel-fallback-alert');`;
  const setup = readFileSync(example('node-sdk.mjs'), 'utf8');
  writeFileSync(join(app, 'required.mjs'), setup.replace(/^import .*'otel-fallback-alert';/m, required));
});
afterAll(() => rmSync(scratch, { recursive: true }));

let telegram;
let upstream;
let env;
beforeEach(async () => {
  [telegram, upstream] = [await startTelegram(), await startUpstream()];
  env = { ...QUIET, ...telegram.env, OTEL_EXPORTER_OTLP_ENDPOINT: upstream.url, ENDING: 'running out' };
  return () => Promise.all([telegram.close(), upstream.stop()]);
});

/** `end` is the exit code, or the signal that ended the process. */
async function runApp(command, more = {}, cwd = app) {
  const limit = { timeout: 60_000, killSignal: 'SIGKILL' };
  const { code, signal, stdout, stderr } = await run(cwd, command, { ...env, ...more }, limit).catch((error) => error);
  return { end: signal ?? code ?? 0, stdout, stderr };
}

const chat = () => telegram.messages.map(({ text }) => text).join('\n');
/** A webhook is told the incident's cost, for which the price list has to be loaded. */
const withWebhook = () => ({ ENDING: 'an outage', FALLBACK_ALERT_WEBHOOK_URL: `${upstream.url}/hook` });
const toldCost = () => JSON.parse(upstream.requests.findLast(({ path }) => path === '/hook').body).alert.incident.cost;
const exportedTurns = () => upstream.spans().filter(({ name }) => name === 'turn').length;

describe.each(RUNTIMES)('on $name', ({ name, program, args, preload, gc }) => {
  let runtime;
  beforeAll(async () => {
    runtime = [await program(), ...args];
  });
  const after = (setup) => [...runtime, preload, `./${setup}`, 'app.mjs'];

  describe.each(name === 'this Node' ? ['node-sdk.mjs', 'tracer-provider.mjs'] : ['node-sdk.mjs'])('%s', (setup) => {
    test.each([
      ['running out', 3, 1],
      ['an uncaught error', 1, 1],
      ['two uncaught errors', 1, 1],
      ['an unhandled rejection', 1, 1],
      ['an error at the top level', 1, 1],
      ['SIGTERM', 'SIGTERM', 1],
      ['SIGINT', 'SIGINT', 1],
      ['its own SIGTERM handler', 7, 2],
      ['its own error handler', 7, 2],
    ])('an app that ends by %s sends its alert and its spans, and ends with %s', async (ENDING, end, turns) => {
      const ended = await runApp(after(setup), { ENDING, OTEL_SERVICE_NAME: 'from-env' });
      expect(ended).toMatchObject({ end, stderr: end === 1 ? expect.stringContaining('no model answered') : '' });
      expect(chat()).toMatch(/from-env.*claude-sonnet-4-5/s);
      expect(exportedTurns()).toBe(turns);
    });

    test.each(['a deferring error handler', 'a deferring SIGTERM handler'])('%s still ends the app', async (ENDING) => {
      expect(await runApp(after(setup), { ENDING })).toMatchObject({ end: 9 });
    });
  });

  test('with no state folder, process.exit says that the alert was lost', async () => {
    const { end, stderr } = await runApp(after('node-sdk.mjs'), {
      ENDING: 'process.exit',
      FALLBACK_ALERT_STATE_DIR: 'off',
    });
    expect([end, stderr]).toEqual([4, expect.stringMatching(/^.*1 waiting alert was lost.*\n$/)]);
  });

  test('with stateDir, process.exit leaves the alert for the next start', async () => {
    const state = { FALLBACK_ALERT_STATE_DIR: mkdtempSync(join(scratch, 'state-')) };
    const exited = await runApp(after('node-sdk.mjs'), { ...state, ENDING: 'process.exit' });
    expect([exited.end, exited.stderr, chat()]).toEqual([4, '', '']);
    expect(await runApp([...runtime, 'node-sdk.mjs'], state)).toMatchObject({ end: 0, stderr: '' });
    expect(chat()).toMatch(/support-bot.*claude-sonnet-4-5/s);
  });

  test.each(['node-sdk.mjs', 'required.mjs'])('with %s, an incident has a cost', async (setup) => {
    expect(await runApp(after(setup), withWebhook())).toMatchObject({ end: 0, stderr: '' });
    expect(toldCost().fallbackUsd).toBeGreaterThan(0);
  });

  test.each([
    ['directly', async () => ({ asked: [] }), 0],
    ['through an HTTP proxy', startProxy, 1],
    ['through a SOCKS proxy', () => startSocks().then(({ asked, host }) => ({ asked, url: `socks5://${host}` })), 1],
  ])('an alert reaches an https server %s', async (_, start, tunnels) => {
    const { cert, key, certFile } = makeCertificate('Bot API', 'bot-api.test');
    const host = await listen(createServer({ cert, key }, (socket) => pipeTo(telegram.url, socket)));
    const { asked, url = '' } = await start();
    const ended = await runApp(after('node-sdk.mjs'), {
      // Loopback is never proxied. Only the proxy sees the other name, and it connects to loopback.
      FALLBACK_ALERT_TELEGRAM_API_URL: `https://${tunnels ? host.replace('127.0.0.1', 'bot-api.test') : host}`,
      NODE_EXTRA_CA_CERTS: certFile,
      https_proxy: url,
      http_proxy: '',
      no_proxy: '10.0.0.0/8',
    });
    expect(ended).toMatchObject({ end: 3, stderr: '' });
    expect(chat()).toContain('support-bot');
    expect(asked).toHaveLength(tunnels * telegram.requests.length);
  });

  test("with no context manager, the bot token reaches no span, and the app's fetch is left alone", async () => {
    const { end, stdout, stderr } = await runApp([...runtime, 'watched.mjs']);
    expect([end, stderr, chat()]).toEqual([0, '', expect.stringContaining('claude-sonnet-4-5')]);
    expect(JSON.parse(stdout).paths).toEqual(['/redacted']);
    expect(stdout).not.toContain(telegram.token.split(':')[1]);
    if (name.includes('Node')) expect(JSON.parse(stdout).fetchUsesOurs).toBe(false);
  });

  test("loading undici and the SOCKS client leaves the app's later spans traced", async () => {
    const { host } = await startSocks();
    const ended = await runApp(after('node-sdk.mjs'), {
      ENDING: 'its own error handler, once the alert is on its way',
      FALLBACK_ALERT_TELEGRAM_API_URL: telegram.url.replace('127.0.0.1', 'bot-api.test'),
      http_proxy: `socks5://${host}`,
    });
    expect([ended.end, exportedTurns()]).toEqual([7, 2]);
  });

  test.each(['import', 'require'])("no request's store is used or kept, after an %s at the start", async (LOAD) => {
    const { stdout, stderr } = await runApp([...runtime, gc, 'context.mjs'], {
      LOAD,
      FALLBACK_ALERT_TELEGRAM_BOT_TOKEN: undefined,
      FALLBACK_ALERT_TELEGRAM_CHAT_ID: undefined,
      FALLBACK_ALERT_TELEGRAM_API_URL: undefined,
    });
    expect(stderr).toBe('');
    expect(JSON.parse(stdout)).toEqual({ sentIn: ['none', 'none'], kept: [] });
  });
});

test.each(['10', '11'])('under Sentry %s, the bot token reaches no span and no breadcrumb', async (version) => {
  const folder = await installApp(scratch, [tarball, '@opentelemetry/sdk-trace', `@sentry/node@${version}`]);
  cpSync(join(import.meta.dirname, 'runtimes'), folder, { recursive: true });
  const { end, stdout, stderr } = await runApp([process.execPath, 'sentry.mjs'], {}, folder);
  expect([end, stderr, chat()]).toEqual([0, '', expect.stringContaining('claude-sonnet-4-5')]);
  expect(stdout).toContain('/the-apps-own');
  expect(stdout).not.toContain(telegram.token.split(':')[1]);
});

describe('bundled by esbuild', () => {
  // OpenTelemetry's own packages call `require`, which an ES module lacks.
  const REQUIRE =
    "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);";

  test.each([
    ['cjs', 'out.cjs', []],
    ['esm', 'out.mjs', [`--banner:js=${REQUIRE}`]],
  ])('a %s bundle alerts with no node_modules in reach', async (format, file, flags) => {
    const folder = mkdtempSync(join(scratch, 'bundle-'));
    writeFileSync(join(app, 'main.mjs'), "import './node-sdk.mjs'; import './app.mjs';");
    const options = ['--bundle', '--minify', '--platform=node', `--format=${format}`, '--log-level=warning', ...flags];
    const built = await run(app, [
      await tool('esbuild', '0.28.2'),
      'main.mjs',
      ...options,
      `--outfile=${folder}/${file}`,
    ]);
    expect(built.stderr).toBe('');
    expect(await runApp([process.execPath, file], {}, folder)).toMatchObject({ end: 3, stderr: '' });
    expect(chat()).toMatch(/support-bot.*claude-sonnet-4-5/s);
    expect(exportedTurns()).toBe(1);
    await runApp([process.execPath, file], withWebhook(), folder);
    expect(toldCost().fallbackUsd).toBeGreaterThan(0);
  });
});

describe('in Next.js', () => {
  const FILES = {
    'app/chat/route.js': `
      import { trace } from '@opentelemetry/api';
      import { after } from 'next/server';
      import { turn } from '../../turn.mjs';
      export function POST(request) {
        turn('s1');
        if (request.url.includes('flush')) after(() => trace.getTracerProvider().getDelegate().forceFlush());
        return new Response('answered');
      }`,
    'app/edge/route.js': "export const runtime = 'edge'; export const POST = () => new Response('edge');",
  };
  let folder;
  let next;
  let buildOutput;

  beforeAll(async () => {
    folder = await installApp(scratch, [tarball, 'next@16.5.3', 'react@19', 'react-dom@19', '@vercel/otel@2']);
    copyFileSync(example('vercel.mjs'), join(folder, 'instrumentation.js'));
    copyFileSync(join(app, 'turn.mjs'), join(folder, 'turn.mjs'));
    for (const [path, code] of Object.entries(FILES)) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), code);
    }
    next = join(folder, 'node_modules/.bin/next');
    const { stdout, stderr } = await run(folder, [next, 'build'], QUIET);
    buildOutput = stdout + stderr;
  });

  async function start(more = {}) {
    const [address] = await freeAddresses(1);
    const args = ['start', '--hostname', '127.0.0.1', '--port', address.split(':')[1]];
    const server = await startProcess(next, args, { ready: /Ready in/, cwd: folder, env: { ...env, ...more } });
    onTestFinished(() => server.stop('SIGKILL'));
    const post = async (path) => (await fetch(`http://${address}${path}`, { method: 'POST' })).text();
    return { ...server, post };
  }

  test('next build has no warning about the package', () => {
    expect(buildOutput).toContain('Compiled successfully');
    expect(buildOutput).not.toContain('otel-fallback-alert');
  });

  test('next start alerts, under the name in OTEL_SERVICE_NAME, and Edge routes still answer', async () => {
    const { post } = await start({ OTEL_SERVICE_NAME: 'from-env' });
    expect([await post('/chat'), await post('/edge')]).toEqual(['answered', 'edge']);
    await telegram.waitFor(1, 60_000);
    expect(chat()).toMatch(/Failover.*from-env/s);
  });

  test('with stateDir, an alert that SIGTERM cut off is sent after the next start', async () => {
    const state = { FALLBACK_ALERT_STATE_DIR: mkdtempSync(join(scratch, 'state-')) };
    const first = await start(state);
    telegram.failAll({ status: 502 });
    await first.post('/chat');
    await telegram.waitForRequests(1, 60_000);
    await first.stop();
    await telegram.heal();
    await start(state);
    await telegram.waitFor(1, 60_000);
    expect(chat()).toMatch(/Failover.*support-bot/s);
  });

  test('a flush in after() gets the alert and the spans out before SIGTERM ends the server', async () => {
    const { post, stop } = await start();
    await post('/chat?flush');
    expect(await stop()).toBe(143);
    expect(chat()).toMatch(/Failover.*support-bot/s);
    expect(upstream.requests.some(({ body }) => body.includes('fallback.kind'))).toBe(true);
  });
});
