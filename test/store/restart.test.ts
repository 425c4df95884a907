import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { FAILOVER } from '../support/agent.mjs';
import { beforeTheKill, expectHealthyJobToBeQuiet, expectToCarryOn, runJob } from '../support/restart.ts';
import { newFolder } from '../support/state-folder.ts';

const PINNED = new URL('folder-format-1.jsonl', import.meta.url);

function folderWith(records) {
  const stateDir = newFolder();
  mkdirSync(stateDir);
  writeFileSync(join(stateDir, 'records.jsonl'), records);
  return stateDir;
}

test('primaries, the open incident and waiting alerts are carried over a kill', async () => {
  const stateDir = newFolder();
  const records = await beforeTheKill({ stateDir }, () => readFileSync(join(stateDir, 'records.jsonl')));
  if (process.env.PIN_FORMATS) writeFileSync(PINNED, records);
  await expectToCarryOn({ stateDir: folderWith(records) });
});

// Later releases must go on opening this file, so it is never rewritten once released. A new format gets a new file.
test('a folder in format 1 is carried on from', () => expectToCarryOn({ stateDir: folderWith(readFileSync(PINNED)) }));

test('a job whose runs fail now and then, with answers between, is not down', () =>
  expectHealthyJobToBeQuiet({ stateDir: newFolder() }));

test('a job that falls back on every run sends its counts at three shutdowns, and then only reminds', async () => {
  const heard = await runJob({ stateDir: newFolder() }, Array(10).fill(FAILOVER));
  expect(heard.filter(({ type }) => type === 'summary')).toHaveLength(3);
  expect(heard.at(-1).type).toBe('reminder');
});
