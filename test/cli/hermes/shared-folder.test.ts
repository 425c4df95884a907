import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { hasClient, requestsIn } from '../../../src/cli/hermes/shared-folder.ts';
import { newFolder } from '../../support/state-folder.ts';

/** Above the largest process id of any system. */
const DEAD = 2 ** 30;

function folderWith(...files) {
  const path = newFolder();
  for (const file of files) {
    mkdirSync(dirname(join(path, file)), { recursive: true });
    writeFileSync(join(path, file), '');
  }
  return path;
}

test('only a live process with the same settings keeps the stage running', () => {
  expect(hasClient(folderWith(`clients/ours-${process.pid}`), 'ours')).toBe(true);
  expect(hasClient(folderWith(), 'ours')).toBe(false);
  const path = folderWith(`clients/newer-${process.pid}`, `clients/ours-${DEAD}`, 'clients/.DS_Store');
  expect(hasClient(path, 'ours')).toBe(false);
  expect(readdirSync(join(path, 'clients'))).toEqual([`newer-${process.pid}`]);
});

test('requests are taken oldest first, and not while they are being written', () => {
  const path = folderWith('spans/200-1.json', 'spans/100-2.json', 'spans/1.draft');
  expect(requestsIn(path).map((file) => basename(file))).toEqual(['100-2.json', '200-1.json']);
});
