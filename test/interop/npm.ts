// Packages from npm, installed on first use and kept in .cache/.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ROOT } from '../support/process.mjs';

const CACHE = join(ROOT, '.cache');

/** The README's install line. */
export const README_PACKAGES = ['sdk-node', 'sdk-trace', 'exporter-trace-otlp-http'].map(
  (name) => `@opentelemetry/${name}`,
);

export const run = (cwd, [command, ...args], env = {}, options = {}) =>
  promisify(execFile)(command, args, { cwd, env: { ...process.env, ...env }, ...options });

/** A folder in .cache/ that has these packages. */
export async function installTools(dependencies: Record<string, string | undefined>) {
  // These put their programs in place in an install script.
  const allowScripts = { node: true, bun: true, deno: true, esbuild: true };
  const manifest = JSON.stringify({ private: true, dependencies, allowScripts });
  const folder = join(CACHE, `npm-${createHash('sha256').update(manifest).digest('hex').slice(0, 12)}`);
  const done = join(folder, 'installed');
  if (!existsSync(done)) {
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, 'package.json'), manifest);
    await run(folder, ['npm', 'install', '--no-audit', '--no-fund', '--prefix', folder]);
    writeFileSync(done, '');
  }
  return folder;
}

/** The path of the package's tarball, made below `scratch`. */
export async function pack(scratch) {
  const folder = mkdtempSync(join(scratch, 'packed-'));
  await run(ROOT, ['npm', 'pack', '--pack-destination', folder]);
  return join(folder, readdirSync(folder)[0]);
}

/** A new app below `scratch`, which must lie outside the repository, or the app would find our packages too. */
export async function installApp(scratch, packages) {
  const folder = mkdtempSync(join(scratch, 'app-'));
  writeFileSync(join(folder, 'package.json'), '{"private":true}');
  await run(folder, ['npm', 'install', '--no-audit', '--no-fund', '--cache', join(CACHE, 'npm'), ...packages]);
  return folder;
}
