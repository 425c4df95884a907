import { mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { copyPackage } from '../../../src/cli/hermes/package-copy.ts';
import { newFolder } from '../../support/state-folder.ts';

function writePackage(folder, manifest, code) {
  mkdirSync(join(folder, 'dist'), { recursive: true });
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ name: 'ours', main: 'dist/index.js', ...manifest }));
  writeFileSync(join(folder, 'dist/index.js'), `module.exports = ${code};`);
}

test('the copy runs with the original gone: hoisted, nested, linked and circular packages, and a missing peer', () => {
  const [root, copy] = [newFolder(), newFolder()];
  const at = (path) => join(root, 'node_modules', path);
  const ours = { dependencies: { a: '1', b: '1' }, peerDependencies: { 'optional-peer': '1' } };
  writePackage(at('ours'), ours, "[require('a'), require('b')]");
  writePackage(at('a'), { dependencies: { b: '2' } }, "require('b')");
  writePackage(at('a/node_modules/b'), { dependencies: { a: '1' } }, "'b 2'");
  writePackage(join(root, 'store/b'), {}, "'b 1'");
  symlinkSync(join(root, 'store/b'), at('b'), 'junction');
  copyPackage(at('ours'), copy);
  rmSync(root, { recursive: true });
  expect(createRequire(import.meta.url)(copy)).toEqual(['b 2', 'b 1']);
});

test('a dependency that is not installed is named', () => {
  const root = newFolder();
  writePackage(root, { dependencies: { 'not-installed': '1' } }, '1');
  expect(() => copyPackage(root, newFolder())).toThrow('ours needs not-installed, which is not installed');
});
