import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readFolder } from '../../src/store/folder-reader.ts';
import { BEGAN_AT, setDate } from '../support/restart.ts';
import { folderWith, openFolder } from '../support/state-folder.ts';
import { upgrades } from './upgrades.ts';

const told = readFileSync(new URL('folder-format-1/told.jsonl', import.meta.url), 'utf8');
const sizes = (stateDir) => [...readFolder(stateDir)[0].tables].map(([name, { size }]) => `${name} ${size}`).sort();

upgrades((records) => ({ stateDir: folderWith(records) }));

test('a folder is converted as it is opened, and reads the same before and after', () => {
  setDate(BEGAN_AT);
  const stateDir = folderWith(told);
  const before = sizes(stateDir);
  expect(openFolder(stateDir).warnings).toEqual([]);
  expect(readFileSync(join(stateDir, 'records.jsonl'), 'utf8')).toMatch(/^\{.*"format":2.*\n(\[2,.*\n)+$/);
  expect([before, sizes(stateDir)]).toEqual([expect.arrayContaining(['lane 6', 'told 2']), before]);
});

test('a record that cannot be converted costs no other, and its file is set aside', () => {
  setDate(BEGAN_AT);
  const { stateDir, warnings } = openFolder(folderWith(told.replace('"queue":[]', '"queue":7')));
  expect([sizes(stateDir), warnings]).toEqual([
    expect.arrayContaining(['lane 6']),
    [expect.stringContaining('set aside')],
  ]);
});

test('nor does a record of routine switches that has the wrong shape', () => {
  setDate(BEGAN_AT);
  const routine = readFileSync(new URL('folder-format-1/routine.jsonl', import.meta.url), 'utf8');
  const lines = routine.split('\n');
  const without = lines.filter((line) => !line.startsWith('["switches"')).join('\n');
  const { stateDir, warnings } = openFolder(folderWith(routine.replaceAll('"services":[', '"services":[null,')));
  expect([sizes(stateDir), warnings]).toEqual([sizes(folderWith(without)), [expect.stringContaining('set aside')]]);
  expect(sizes(stateDir)).toContainEqual(expect.stringMatching(/^told [1-9]/));
});
