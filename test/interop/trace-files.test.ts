// To renew the samples that the unit tests read: SAMPLES=test/cli/scan/samples npm run test:interop trace-files
import { execFile } from 'node:child_process';
import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import zlib from 'node:zlib';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { freeAddresses, ROOT, startProcess } from '../support/process.mjs';
import { read } from '../support/trace-files.ts';
import { buildCollector, installPython } from './peers.mjs';

const run = promisify(execFile);
const folder = mkdtempSync(join(tmpdir(), 'trace-files-'));
const CONSOLE = 'python-console.txt';
const FILES = {
  'collector.jsonl': { format: 'json' },
  'collector.binpb': { format: 'proto' },
  'collector-zstd.binpb': { format: 'proto', compression: 'zstd' },
  'collector-zstd-json.bin': { format: 'json', compression: 'zstd' },
};

let sent;

beforeAll(async () => {
  const [python, binary, [endpoint]] = await Promise.all([installPython(), buildCollector(), freeAddresses(1)]);
  const exporters = Object.fromEntries(
    Object.entries(FILES).map(([name, settings]) => [`file/${name}`, { path: join(folder, name), ...settings }]),
  );
  // All three signals go to each file.
  const pipeline = { receivers: ['otlp'], exporters: Object.keys(exporters) };
  const config = {
    receivers: { otlp: { protocols: { http: { endpoint } } } },
    exporters,
    service: {
      pipelines: { traces: pipeline, logs: pipeline, metrics: pipeline },
      telemetry: { metrics: { level: 'none' } },
    },
  };
  const collector = await startProcess(binary, [`--config=yaml:${JSON.stringify(config)}`], {
    ready: /Everything is ready/,
  });
  try {
    const env = { ...process.env, OTEL_EXPORTER_OTLP_ENDPOINT: `http://${endpoint}`, PYTHONUTF8: '1' };
    const { stdout, stderr } = await run(python, ['test/interop/console_agent.py'], { cwd: ROOT, env });
    expect(stderr).toBe('');
    writeFileSync(join(folder, CONSOLE), stdout);
  } finally {
    await collector.stop();
  }
  sent = (await read(join(folder, 'collector.jsonl'))).spans;
  expect(sent).toHaveLength(7);
  for (const name of process.env.SAMPLES ? [CONSOLE, 'collector.binpb', 'collector-zstd.binpb'] : []) {
    copyFileSync(join(folder, name), join(process.env.SAMPLES, name));
  }
});

afterAll(() => rmSync(folder, { recursive: true }));

/** The console has times to the microsecond. */
const withRoughTimes = (span) => ({
  ...span,
  startMs: expect.closeTo(span.startMs, 2),
  endMs: expect.closeTo(span.endMs, 2),
});

test("the Collector's protobuf file holds the same spans as its JSON file", async () => {
  expect(await read(join(folder, 'collector.binpb'))).toEqual({ spans: sent.map(withRoughTimes), problems: [] });
});

test.each(['collector-zstd.binpb', 'collector-zstd-json.bin'])('%s is read wherever Node has zstd', async (name) => {
  expect(await read(join(folder, name))).toEqual(
    zlib.zstdDecompressSync
      ? { spans: sent.map(withRoughTimes), problems: [] }
      : { spans: [], problems: [expect.stringContaining('Node 22.15')] },
  );
});

test("Python's console holds the same spans, but for their scope", async () => {
  const spans = sent.map((span) => ({
    ...withRoughTimes(span),
    scope: '',
    // JSON has no NaN, so Python's is read as text.
    attributes: { ...span.attributes, ...(span.name === 'turn' && { score: 'NaN' }) },
  }));
  expect(await read(join(folder, CONSOLE))).toEqual({ spans, problems: [] });
});

test.each([CONSOLE, 'collector.binpb'])('scan finds the failover and the recovery in %s', async (name) => {
  const { stdout } = await run(process.execPath, ['dist/cli.mjs', 'scan', '--json', join(folder, name)], { cwd: ROOT });
  expect(stdout.trim().split('\n').map(JSON.parse)).toMatchObject([
    { kind: 'failover', service: 'café-bot', session: 'session-1', reason: 'rate_limit' },
    { kind: 'recovery' },
  ]);
});
