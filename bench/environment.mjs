// Keeps a run away from the user's chats, proxies and home. Each process that imports this has a state home of its own.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

for (const name of Object.keys(process.env))
  if (/^(FALLBACK_ALERT_|OTEL_)|_proxy$/i.test(name)) delete process.env[name];

export const STATE_HOME = mkdtempSync(join(tmpdir(), 'fallback-alert-bench-'));
process.env.XDG_STATE_HOME = STATE_HOME;
process.on('exit', () => rmSync(STATE_HOME, { recursive: true, force: true }));
