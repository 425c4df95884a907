// The project's Python: Ruff, mypy, and the Hermes plugin's own tests.
import { execFileSync, spawnSync } from 'node:child_process';
import { beforeAll, expect, test } from 'vitest';
import { ROOT } from '../support/process.mjs';
import { installPython } from './peers.mjs';

const LIST = ['ls-files', '--cached', '--others', '--exclude-standard', '*.py'];
const files = execFileSync('git', LIST, { cwd: ROOT, encoding: 'utf8' }).trim().split('\n');
const isTest = (file) => file.startsWith('test/');

let checkers;
let withSdk;
beforeAll(async () => {
  [checkers, withSdk] = await Promise.all([installPython('test/interop/python-checks.txt'), installPython()]);
});

function expectToPass(python, args, env = {}) {
  const options = { cwd: ROOT, env: { ...process.env, ...env }, encoding: 'utf8', timeout: 170_000 };
  const { status, stdout, stderr } = spawnSync(python, ['-m', ...args], options);
  expect(status, stdout + stderr).toBe(0);
  return stdout + stderr;
}

const mypy = (...args) => expectToPass(checkers, ['mypy', '--python-executable', withSdk, ...args]);

test('Ruff finds nothing to report or to format', () => {
  expect(files).toContain('integrations/hermes/plugin.py');
  expectToPass(checkers, ['ruff', 'check', ...files]);
  expectToPass(checkers, ['ruff', 'format', '--diff', ...files]);
});

test('the plugin and the examples pass strict mypy', () => {
  mypy('--strict', ...files.filter((file) => !isTest(file)));
});

test('the plugin passes strict mypy as Windows would run it', () => {
  mypy('--strict', '--platform', 'win32', 'integrations/hermes');
});

test('the tests’ own scripts pass mypy, as far as they are annotated', () => {
  // They import the libraries that they drive, which are not installed here.
  mypy('--ignore-missing-imports', ...files.filter(isTest));
});

test('the plugin’s own tests pass', () => {
  const env = { PYTHONPATH: 'integrations', PYTHONDONTWRITEBYTECODE: '1' };
  expect(expectToPass(withSdk, ['unittest', 'discover', 'test/interop/hermes'], env)).toMatch(/Ran [1-9]\d* tests/);
});
