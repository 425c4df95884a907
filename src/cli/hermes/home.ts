import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { parseEnv } from 'node:util';
import type { Environment } from '../../config/source.ts';

/** The folder that the `hermes` command would use, by Hermes's own rules. `chosen` is its `--profile`. */
export function findHermesHome(env: Environment = process.env, chosen?: string): string {
  const { root, named } = locate(env);
  const profile = chosen?.trim().toLowerCase() ?? named ?? readSaved(join(root, 'active_profile')).trim();
  if (!/^[\w-]*$/.test(profile)) throw new Error(`"${profile}" is not a profile's name. See "hermes profile list".`);
  const isDefault = profile === '' || profile === 'default';
  const home = isDefault ? root : join(root, 'profiles', profile);
  if (existsSync(home)) return home;
  const advice = isDefault
    ? 'Run "hermes setup" first, or name the folder in HERMES_HOME.'
    : 'See "hermes profile list" for the profiles.';
  throw new Error(`There is no Hermes home at ${home}. ${advice}`);
}

/** The state folders that the stages of this user's Hermes profiles have made. */
export function hermesStateFolders(env: Environment = process.env): { profile: string; path: string }[] {
  const { root } = locate(env);
  const profiles = join(root, 'profiles');
  const names = existsSync(profiles) ? readdirSync(profiles).sort() : [];
  const homes = [['default', root] as const, ...names.map((name) => [name, join(profiles, name)] as const)];
  return homes
    .map(([profile, home]) => {
      const saved = savedSettings(home).FALLBACK_ALERT_STATE_DIR?.trim();
      return { profile, path: resolve(home, saved || join('fallback-alert', 'state')) };
    })
    .filter(({ path }) => existsSync(path));
}

/** HERMES_HOME names either the root or one profile's folder in it. */
function locate(env: Environment): { root: string; named?: string } {
  const given = env.HERMES_HOME?.trim().replace(/^~(?=$|[/\\])/, homedir);
  const path = given ? resolve(given) : defaultRoot(env);
  const isProfile = basename(dirname(path)) === 'profiles';
  return isProfile ? { root: dirname(dirname(path)), named: basename(path) } : { root: path };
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
