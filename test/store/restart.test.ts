import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { FAILOVER } from '../support/agent.mjs';
import { beforeTheKill, expectHealthyJobToBeQuiet, expectToCarryOn, runJob } from '../support/restart.ts';
import { folderWith, newFolder } from '../support/state-folder.ts';

// Later releases must go on opening these files, so none is rewritten once released. A new format gets a new file.
const pinned = (format) => new URL(`folder-format-${format}.jsonl`, import.meta.url);

test('primaries, the open incident and waiting alerts are carried over a kill', async () => {
  const stateDir = newFolder();
  const records = await beforeTheKill({ stateDir }, () => readFileSync(join(stateDir, 'records.jsonl')));
  if (process.env.PIN_FORMATS) writeFileSync(pinned(2), String(records).replace(/(?<="program":")[^"]*/, 'main.js'));
  await expectToCarryOn({ stateDir: folderWith(records) });
});

test.each([1, 2])('a folder in format %i is carried on from', (format) =>
  expectToCarryOn({ stateDir: folderWith(readFileSync(pinned(format))) }, format === 1),
);

test('a job whose runs fail now and then, with answers between, is not down', () =>
  expectHealthyJobToBeQuiet({ stateDir: newFolder() }));

test('a job that falls back on every run is one incident, and is not told on every run', async () => {
  const heard = await runJob({ stateDir: newFolder() }, Array(12).fill(FAILOVER));
  expect(new Set(heard.map(({ incident }) => incident.id)).size).toBe(1);
  expect(heard.length).toBeLessThanOrEqual(6);
  expect(heard.at(-1).type).toBe('reminder');
});
