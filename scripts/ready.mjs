// Installs and builds whatever is missing or out of date, so that one npm command works in a fresh clone.
import { execSync } from 'node:child_process';
import { statSync } from 'node:fs';

const changed = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const run = (command) => execSync(command, { stdio: 'inherit' });

if (changed('node_modules/.package-lock.json') < changed('package-lock.json')) run('npm ci --include=dev');
await import('./build.mjs');
