import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { makeStateDir } from './server.ts';

/** Names that would do harm if a page or a terminal took them for anything but text. */
export const HOSTILE = {
  service: '"><script>document.title="taken"</script>\u001b[2J\nok\u202e',
  model: `</b><img src=/taken onerror=alert(1)><style>*{display:none}</style>&amp;${'W'.repeat(300)}`,
};

/** Runs the built command, with no Hermes but the one that `env` names. */
export async function fallbackAlert(args, env = {}) {
  const options = { env: { ...process.env, HERMES_HOME: makeStateDir(), ...env } };
  const child = spawn(process.execPath, ['dist/cli.mjs', ...args], options);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  return { stdout, stderr, code };
}
