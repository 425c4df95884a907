import { cpSync, existsSync, readFileSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, join } from 'node:path';

interface Manifest {
  readonly name: string;
  readonly dependencies?: object;
  readonly peerDependencies?: object;
}

/** No part of a running program. */
const UNUSED = /^node_modules$|\.(map|d\.[cm]?ts)$/;

/** Copies the built package with all that it imports, so that the copy runs once npx's cache or the clone is gone. */
export function copyPackage(from: string, to: string): void {
  for (const part of ['package.json', 'dist']) copyFolder(join(from, part), join(to, part));
  copyDependencies(from, to, new Map());
}

/** @param above The packages that the copy at `to` already finds in the folders above it, with where each came from. */
function copyDependencies(from: string, to: string, above: ReadonlyMap<string, string>): void {
  const manifest: Manifest = JSON.parse(readFileSync(join(from, 'package.json'), 'utf8'));
  const needed = new Map<string, string>();
  for (const name of Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies })) {
    const folder = findPackage(name, from);
    if (folder && above.get(name) !== folder) needed.set(name, folder);
    if (!folder && name in (manifest.dependencies ?? {})) {
      throw new Error(`${manifest.name} needs ${name}, which is not installed. Run "npm install" first.`);
    }
  }
  const visible = new Map([...above, ...needed]);
  for (const [name, folder] of needed) {
    const copy = join(to, 'node_modules', name);
    copyFolder(folder, copy);
    copyDependencies(folder, copy, visible);
  }
}

/** Not `require.resolve`, which a package's `exports` may keep from its own package.json. */
function findPackage(name: string, importer: string): string | undefined {
  const folders = createRequire(join(importer, 'package.json')).resolve.paths(name) ?? [];
  const found = folders.map((folder) => join(folder, name)).find((path) => existsSync(join(path, 'package.json')));
  return found && realpathSync(found);
}

function copyFolder(from: string, to: string): void {
  cpSync(from, to, { recursive: true, dereference: true, filter: (path) => !UNUSED.test(basename(path)) });
}
