import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import manifest from '../../package.json';

const run = (...args) => spawnSync(process.execPath, ['dist/cli.mjs', ...args], { encoding: 'utf8' });

test('--version prints the version', () => {
  expect(run('--version')).toMatchObject({ status: 0, stdout: `${manifest.version}\n` });
});

test.each([
  [['--help'], 'scan [--json] FILE'],
  [['scan', '--help'], '--expected-routes'],
  [['serve', '-h'], '--forward'],
  [['test', '--help'], 'one test alert'],
  [['hermes', '--help'], 'HERMES_HOME'],
])('%j prints its usage', (args, part) => {
  expect(run(...args)).toMatchObject({ status: 0, stdout: expect.stringContaining(part) });
});

test.each([
  [[], 'Usage'],
  [['scna'], 'no command "scna"'],
  [['hermes', 'instal'], 'Write "hermes install"'],
  [['scan', '--jsno', '-'], '--jsno'],
  [['scan', '--dialect', 'missing.mjs', '-'], 'Cannot load the dialect in missing.mjs'],
])('%j is a mistake that is named, with exit code 2', (args, part) => {
  expect(run(...args)).toMatchObject({ status: 2, stdout: '', stderr: expect.stringContaining(part) });
});
