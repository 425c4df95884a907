// An admin route with `processor.status()`, which `fallback-alert status` then reads.
import { execFile } from 'node:child_process';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { heading, note } from './screen.mjs';
import { serveJson } from './server.mjs';

const CLI = fileURLToPath(new URL('../../dist/cli.mjs', import.meta.url));

/** The command exits with 1 while a route is in trouble, which is no failure here. */
function status(...args) {
  return new Promise((resolve, reject) =>
    execFile(process.execPath, [CLI, 'status', ...args], (error, stdout) => (stdout ? resolve(stdout) : reject(error))),
  );
}

export async function showStatus(alerts) {
  const admin = await serveJson(() => [200, alerts.status()]);
  const [text, page] = await Promise.all([status(admin.url), status(admin.url, '--html')]);
  admin.close();
  heading('What `fallback-alert status` says now');
  console.log(text.trimEnd().replace(/^(?=.)/gm, '  '));
  const file = join(mkdtempSync(join(tmpdir(), 'fallback-alert-demo-')), 'status.html');
  writeFileSync(file, page);
  note(`The same, as a page for your browser: ${file}`);
}
