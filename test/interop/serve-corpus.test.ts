import { readFileSync } from 'node:fs';
import { PassThrough } from 'node:stream';
import { beforeAll, describe, expect, it, vi } from 'vitest';
import { run as scan } from '../../src/cli/scan.ts';
import { cases } from '../corpus/cases.json';
import { encode } from '../support/otlp.mjs';
import { startTestServer } from '../support/server.ts';

const inOrder = (findings) => findings.toSorted((a, b) => (a.spanId + a.kind).localeCompare(b.spanId + b.kind));

// Small tables, which are quicker to make.
beforeAll(() => void vi.stubEnv('FALLBACK_ALERT_MAX_SESSIONS', '100'));

async function scanned(path: string) {
  let output = '';
  const streams = { stdout: new PassThrough().on('data', (text) => (output += text)), stderr: new PassThrough() };
  for (const name in streams) vi.spyOn(process, name, 'get').mockReturnValue(streams[name]);
  expect(await scan(['--json', path]).finally(vi.restoreAllMocks)).toBe(0);
  return inOrder(
    output
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line)),
  );
}

async function served(bodies: Buffer[], type: string) {
  const { post, close, findings } = await startTestServer({
    flags: { 'grpc-listen': 'off' },
    options: { maxSessions: 100 },
  });
  for (const body of bodies) expect((await post(body, { 'content-type': type })).status).toBe(200);
  await close();
  return inOrder(findings);
}

describe('serve finds what scan finds, as JSON and as protobuf', () => {
  it.each(cases)('$file', async ({ file }) => {
    const path = `test/corpus/${file}`;
    const lines = readFileSync(path, 'utf8').split('\n').filter(Boolean);
    const expected = await scanned(path);
    expect(
      await served(
        lines.map((line) => Buffer.from(line)),
        'application/json',
      ),
    ).toEqual(expected);
    expect(
      await served(
        lines.map((line) => encode(JSON.parse(line))),
        'application/x-protobuf',
      ),
    ).toEqual(expected);
  });
});
