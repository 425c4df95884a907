import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, it } from 'vitest';
import { installTools } from './npm.ts';

const run = promisify(execFile);

const SDKS = [
  { version: '1.30.1', api: '1.9.1' },
  // The last release without `onEnding`.
  { version: '2.2.0', api: '1.9.1' },
  { version: '2.12.2', api: '1.9.1' },
  { version: '3.1.2', api: '1.10.0', tracing: 'sdk-trace', node: '24.21.0' },
];

describe("the processor's core tests", () => {
  it.each(SDKS)('pass on SDK $version', async ({ version, api, tracing = 'sdk-trace-base', node }) => {
    const folder = await installTools({
      '@opentelemetry/api': api,
      '@opentelemetry/core': version,
      '@opentelemetry/resources': version,
      '@opentelemetry/sdk-trace-base': `npm:@opentelemetry/${tracing}@${version}`,
      node,
    });
    const runtime = node ? join(folder, 'node_modules/node/bin/node') : process.execPath;
    const args = ['run', '--config=test/interop/sdk-versions/vitest.config.mjs', '--reporter=json'];
    const env = {
      ...process.env,
      SDK_FOLDER: folder,
      SDK_VERSION: version,
      SDK_NODE_VERSION: node ?? process.versions.node,
    };
    // A run with failed tests still has a report, which says more than its exit code.
    const { stdout, stderr, code } = await run(runtime, ['node_modules/vitest/vitest.mjs', ...args], { env }).catch(
      (error) => error,
    );
    expect(stdout, stderr).toMatch(/^\{/);

    const { testResults: files } = JSON.parse(stdout);
    const tests = files.flatMap((file) => file.assertionResults);
    const failed = tests
      .filter(({ status }) => status !== 'passed')
      .map((test) => [test.fullName, ...test.failureMessages]);
    expect(failed).toEqual([]);
    expect(files).toMatchObject(Array(3).fill({ status: 'passed', message: '' }));
    expect(code, stderr).toBeUndefined();
  });
});
