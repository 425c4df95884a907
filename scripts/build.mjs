// Builds dist/ unless it is up to date. npm runs this after an install, and again at every `npx fallback-alert`.
import { execSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

const changed = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

const sources = readdirSync('src', { recursive: true }).map((name) => join('src', name));
if (changed('dist/cli.mjs') < Math.max(...[...sources, 'package.json'].map(changed))) {
  execSync('npm run --silent build', { stdio: 'inherit' });
}
