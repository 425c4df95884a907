import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { parseEnv } from 'node:util';
import type { Environment } from '../../config/source.ts';

/** The folder that the `hermes` command would use, by Hermes's own rules. */
export function findHermesHome(env: Environment = process.env): string {
  const named = env.HERMES_HOME?.trim().replace(/^~(?=$|[/\\])/, homedir);
  const root = named ? resolve(named) : defaultRoot(env);
  const profile = basename(dirname(root)) === 'profiles' ? '' : readSaved(join(root, 'active_profile')).trim();
  const home = profile && profile !== 'default' ? join(root, 'profiles', profile) : root;
  if (existsSync(home)) return home;
  throw new Error(`There is no Hermes home at ${home}. Run "hermes setup" first, or name the folder in HERMES_HOME.`);
}

function defaultRoot(env: Environment): string {
  if (process.platform !== 'win32') return join(homedir(), '.hermes');
  return join(env.LOCALAPPDATA?.trim() || join(homedir(), 'AppData', 'Local'), 'hermes');
}

/** Our variables in Hermes's `.env`. For Hermes they beat the ones that it was started with. */
export function savedSettings(home: string): Environment {
  // Line by line, since Node 20's parser loses the variable after a line of spaces.
  const lines = readSaved(join(home, '.env')).split(/[\r\n]/);
  const saved = lines.flatMap((line) => Object.entries(parseEnv(line.trim())));
  return Object.fromEntries(saved.filter(([name]) => /^(FALLBACK_ALERT_.*|(HTTPS?|ALL|NO)_PROXY)$/i.test(name)));
}

/** Empty if there is no such file. Windows's editors put a byte order mark first, and PowerShell writes UTF-16. */
function readSaved(path: string): string {
  if (!existsSync(path)) return '';
  const bytes = readFileSync(path);
  return new TextDecoder(bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf-16le' : 'utf-8').decode(bytes);
}
