// The package as a user gets it: installed in an empty folder, with nothing of this repository in reach.
import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { ROOT, startProcess } from '../support/process.mjs';
import { startTelegram } from '../support/telegram.ts';
import { startUpstream } from '../support/upstream.ts';
import { installApp, pack, README_PACKAGES, run } from './npm.ts';

const scratch = mkdtempSync(join(tmpdir(), 'package-'));
const tool = (name) => join(ROOT, 'node_modules/.bin', name);
const FAILOVER = join(ROOT, 'test/corpus/traces/ai-sdk-6/failover.jsonl');

const APP = `
import { trace } from '@opentelemetry/api';
const call = (provider, model) => trace.getTracer('app').startSpan('chat', {
  attributes: { 'gen_ai.provider.name': provider, 'gen_ai.request.model': model, 'session.id': 's1' },
});
call('openai', 'gpt-4o').setStatus({ code: 2, message: '429' }).end();
call('anthropic', 'claude-sonnet-4-5').end();
`;

const TYPED = `
import { TracerProvider } from '@opentelemetry/sdk-trace';
import { deliverClarify, FallbackAlertProcessor, type Finding } from 'otel-fallback-alert';
const onFinding = (finding: Finding): string => (finding.kind === 'clarify' ? finding.outcome : finding.to.model);
new TracerProvider({ spanProcessors: [new FallbackAlertProcessor({ onFinding })] });
// @ts-expect-error The types are real, and not any.
deliverClarify({ waitForReply: 1 });
`;

let tarball;
beforeAll(async () => {
  tarball = await pack(scratch);
});
afterAll(() => rmSync(scratch, { recursive: true }));

async function install(...packages) {
  const folder = await installApp(scratch, packages);
  writeFileSync(join(folder, 'app.mjs'), APP);
  return folder;
}

/** Runs the app after a set-up, and checks that the alert and the annotated span both arrive. */
async function expectAlert(folder, nodeArgs) {
  const [telegram, upstream] = [await startTelegram(), await startUpstream()];
  onTestFinished(() => Promise.all([telegram.close(), upstream.stop()]));
  const env = { ...telegram.env, OTEL_EXPORTER_OTLP_ENDPOINT: upstream.url };
  const { stderr } = await run(folder, [process.execPath, ...nodeArgs], env);
  expect(stderr).toBe('');
  expect(telegram.messages).toMatchObject([{ text: expect.stringMatching(/Failover.*support-bot/s) }]);
  expect(upstream.requests.some(({ body }) => body.includes('fallback.kind'))).toBe(true);
}

const copyExample = (folder, name) => copyFileSync(join(ROOT, 'examples/setup', name), join(folder, name));

test('publint and attw find nothing', async () => {
  expect((await run(ROOT, [tool('publint'), 'run', '--strict', tarball])).stdout).toContain('All good');
  expect((await run(ROOT, [tool('attw'), tarball])).stdout).toContain('No problems found');
});

test("the tarball has the Hermes plugin, without its tests or Python's caches", async () => {
  const files = (await run(scratch, ['tar', '-tzf', tarball])).stdout.split('\n');
  expect(files).toContainEqual(expect.stringMatching(/^package\/integrations\/hermes\/.*plugin\.yaml$/));
  expect(files.filter((path) => /integrations.*(test|_cache|\.pyc$)/.test(path))).toEqual([]);
});

test.each(['4', '5'])('an app that has redis %s can install it, and keeps its own', async (major) => {
  const folder = await install(`redis@${major}`, tarball);
  const script = "require('otel-fallback-alert'); console.log(require('redis/package.json').version)";
  expect((await run(folder, [process.execPath, '--eval', script])).stdout).toMatch(new RegExp(`^${major}\\.`));
});

describe.each([
  ['the tarball', () => tarball],
  ['a git URL', () => `git+file://${ROOT}`],
])('installed from %s', (_, source) => {
  let folder;
  beforeAll(async () => {
    folder = await install(source(), ...README_PACKAGES, '@types/node@20');
  });

  test('it loads with import and with require, and neither loads undici, SOCKS, Redis or the prices', async () => {
    const report = `console.log(typeof FallbackAlertProcessor, Object.keys(require.cache).some((path) => /undici|socks|redis|protobuf|genai-prices/.test(path)))`;
    const required = `const { FallbackAlertProcessor } = require('otel-fallback-alert'); ${report}`;
    const imported = `import('otel-fallback-alert').then(({ FallbackAlertProcessor }) => ${report})`;
    for (const script of [required, imported]) {
      expect((await run(folder, [process.execPath, '--eval', script])).stdout).toBe('function false\n');
    }
  });

  test('its types resolve in both module systems, and fit the SDK', async () => {
    for (const name of ['typed.mts', 'typed.cts']) writeFileSync(join(folder, name), TYPED);
    const flags = '--strict --noEmit --module nodenext --types node typed.mts typed.cts'.split(' ');
    expect((await run(folder, [tool('tsc'), ...flags]).catch((error) => error)).stdout).toBe('');
  });

  test.each(['node-sdk.mjs', 'tracer-provider.mjs'])('the set-up in %s alerts and exports', async (name) => {
    copyExample(folder, name);
    await expectAlert(folder, ['--import', `./${name}`, 'app.mjs']);
  });

  test('npx fallback-alert scans and serves', async () => {
    const npx = ['npx', '--no', 'fallback-alert'];
    expect(JSON.parse((await run(folder, [...npx, 'scan', '--json', FAILOVER])).stdout).kind).toBe('failover');
    // Not through npx, which would not pass on the signal that stops it.
    const command = join(folder, 'node_modules/.bin/fallback-alert');
    const server = await startProcess(command, ['serve', '--listen', '127.0.0.1:0'], {
      ready: /http:\/\/127\.0\.0\.1:\d+/,
      cwd: folder,
    });
    onTestFinished(() => server.stop());
    expect((await fetch(`${/http:\S+/.exec(server.output())[0]}/healthz`)).status).toBe(200);
  });
});
