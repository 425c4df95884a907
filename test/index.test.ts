import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { expect, test } from 'vitest';

// Programs depend on each of these. Add to the lists on purpose, and never take from them.
const VALUES = [
  'FallbackAlertProcessor',
  'deliverClarify',
  'formatQuestion',
  'parseReply',
  'recordUnsampled',
  'shutdownOnExit',
];
const TYPES = `Alert CallFacts Channel ClarifyDisposition ClarifyFinding ClarifyOutcome ClarifyQuestion ClarifyReply
  ClarifyResult ClarifySender DeliverClarifyOptions Dialect FailureReason FallbackAlertOptions FallbackFinding Finding
  FindingKind Incident Logger RateLimit Route SendContext SendResult SendStatus SpanFacts SpanView Status
  TelegramOptions`.split(/\s+/);

const declarations = readFileSync('dist/index.d.mts', 'utf8');

test('import and require give these values, and no others', async () => {
  expect(Object.keys(await import('../dist/index.mjs')).sort()).toEqual(VALUES);
  expect(Object.keys(createRequire(import.meta.url)('../dist/index.cjs')).sort()).toEqual(VALUES);
});

test('the declarations export these names, and no others', () => {
  const names = /^export \{ (.*) \};$/m.exec(declarations)[1].replaceAll('type ', '').split(', ');
  expect(names.sort()).toEqual([...VALUES, ...TYPES].sort());
});

test.each([...VALUES, ...TYPES])('%s has a doc comment', (name) => {
  expect(declarations).toMatch(new RegExp(`\\*/\\n(declare )?(class|function|interface|type) ${name}\\b`));
});

test('a program that builds or reads the released types still compiles', () => {
  const flags =
    '--ignoreConfig --noEmit --strict --exactOptionalPropertyTypes --skipLibCheck --module nodenext --types node';
  const args = ['node_modules/typescript/bin/tsc', ...flags.split(' '), 'test/released/program.ts'];
  expect(spawnSync(process.execPath, args, { encoding: 'utf8' })).toMatchObject({ status: 0, stdout: '' });
}, 120_000);
