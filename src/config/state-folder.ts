import { hash } from 'node:crypto';
import { homedir } from 'node:os';
import { basename, isAbsolute, join } from 'node:path';
import type { ChannelSettings, StateSettings } from '../model/settings.ts';

/** Who wants a folder. `identity` is whatever tells one `serve` from another on the same machine. */
export type Program =
  { readonly kind: 'app' } | { readonly kind: 'serve'; readonly identity: readonly (string | undefined)[] };

type Destinations = Pick<ChannelSettings, 'telegram' | 'webhookUrls' | 'alertmanagerUrls'>;

const SERVE = { name: 'serve', label: 'fallback-alert serve' };
/** Deploy tools put each version of one app in `releases/VERSION`. */
const RELEASE = /(?<=[/\\]releases[/\\])[^/\\]+/;

/** Where this user's default folders are. `undefined` for a user who has no home. */
export function stateHome(): string | undefined {
  const { XDG_STATE_HOME = '', LOCALAPPDATA } = process.env;
  const name = 'otel-fallback-alert';
  if (isAbsolute(XDG_STATE_HOME)) return join(XDG_STATE_HOME, name);
  try {
    if (process.platform === 'win32') return join(LOCALAPPDATA || join(homedir(), 'AppData', 'Local'), name);
    const home = join(homedir(), process.platform === 'darwin' ? 'Library/Application Support' : '.local/state', name);
    return isAbsolute(home) ? home : undefined;
  } catch {
    return undefined;
  }
}

/** The folder that is `given`, or else one that is named after the program and its destinations. */
export function readStateFolder(
  given: string | undefined,
  program: Program,
  { telegram, webhookUrls, alertmanagerUrls }: Destinations,
): Omit<StateSettings, 'redis'> {
  const { name, label, identity } = program.kind === 'serve' ? { ...SERVE, ...program } : describeApp();
  const settings = { program: label, stateDirIsOptional: given === undefined && program.kind === 'app' };
  if (given !== undefined) return { ...settings, stateDir: /^(off|false)$/i.test(given) ? undefined : given };

  // The bot's number stays the same when its token is replaced.
  const bot = telegram && `${telegram.apiUrl} ${telegram.botToken.split(':')[0]}`;
  const chats = telegram?.chats.map(({ id, threadId = '' }) => `${bot} ${id}:${threadId}`) ?? [];
  const destinations = [...chats, ...webhookUrls, ...alertmanagerUrls].sort();
  const home = stateHome();
  if (home === undefined || (destinations.length === 0 && program.kind === 'app')) return settings;
  const digest = hash('sha256', JSON.stringify([identity, destinations])).slice(0, 12);
  const plainName = name.replace(/[^\w.-]+/g, '-').replace(/^[.-]+/, '');
  return { ...settings, stateDir: join(home, `${plainName.slice(0, 40)}-${digest}`) };
}

function describeApp() {
  const [, script = ''] = process.argv;
  // With `node -e` there is no script, and the program is among Node's own arguments.
  const [path, ...code] = isAbsolute(script) ? [script] : [workingDirectory(), ...process.execArgv];
  const service = process.env.OTEL_SERVICE_NAME || undefined;
  const lasting = path.replace(RELEASE, 'any');
  return { name: service ?? basename(lasting), label: path, identity: [lasting, service, ...code] };
}

function workingDirectory(): string {
  try {
    return process.cwd();
  } catch {
    return 'a folder that was removed';
  }
}
