import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'vitest';
import { beforeTheKill, expectHealthyJobToBeQuiet, expectToCarryOn } from '../support/restart.ts';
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
