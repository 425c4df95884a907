import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { SharedFolder } from '../../../src/cli/hermes/shared-folder.ts';
import { newFolder } from '../../support/state-folder.ts';

/** Above the largest process id of any system. */
const DEAD = 2 ** 30;

function folderWith(...files) {
  const path = newFolder();
  for (const file of files) {
    mkdirSync(dirname(join(path, file)), { recursive: true });
    writeFileSync(join(path, file), '');
  }
  return { path, folder: new SharedFolder(path, 'ours') };
}

test('only a live process with the same settings keeps the stage running', () => {
  expect(folderWith(`clients/ours-${process.pid}`).folder.hasClient()).toBe(true);
  expect(folderWith().folder.hasClient()).toBe(false);
  const { path, folder } = folderWith(`clients/newer-${process.pid}`, `clients/ours-${DEAD}`, 'clients/.DS_Store');
  expect(folder.hasClient()).toBe(false);
  expect(readdirSync(join(path, 'clients'))).toEqual([`newer-${process.pid}`]);
});

test('requests are taken oldest first, and not while they are being written', () => {
  const { folder } = folderWith('spans/200-1.json', 'spans/100-2.json', 'spans/1.draft');
  expect(folder.requests().map((file) => basename(file))).toEqual(['100-2.json', '200-1.json']);
});
