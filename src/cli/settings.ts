import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { messageOf } from '../common/text.ts';
import type { FallbackAlertOptions } from '../config/options.ts';
import { type Config, resolveConfig } from '../config/resolve.ts';
import type { Environment } from '../config/source.ts';
import type { Program } from '../config/state-folder.ts';
import type { Dialect } from '../model/dialect.ts';

/** A mistake in how the command was called. It exits with 2. */
export class UsageError extends Error {}

const list = { type: 'string', multiple: true } as const;

/** The detection settings that `scan` and `serve` both take, for `parseArgs`. */
export const settingFlags = {
  primary: list,
  'expected-routes': list,
  'session-keys': list,
  'agent-keys': list,
  'provider-keys': list,
  'model-keys': list,
  dialect: list,
  debug: { type: 'boolean' },
} as const;

export const settingsUsage = `Detection (lists are comma-separated; each flag beats its FALLBACK_ALERT_* variable):
  --primary LIST          the route to be on: provider/model, or service[/agent]=provider/model
  --expected-routes LIST  routes used on purpose: provider/model, provider/* or model
  --session-keys LIST     attributes that hold your session id
  --agent-keys LIST       attributes that hold your agent's name
  --provider-keys LIST    attributes that hold a call's provider
  --model-keys LIST       attributes that hold a call's model
  --dialect FILE          a module whose default export is a dialect
  --debug                 log the verdict on each call`;

type FlagValues = { [Name in Exclude<keyof typeof settingFlags, 'debug'>]?: string[] } & { debug?: boolean };

export async function configFromFlags(
  values: FlagValues,
  options: FallbackAlertOptions = {},
  env: Environment = process.env,
  program?: Program,
): Promise<Config> {
  const items = (given?: string[]): string[] | undefined => given?.flatMap((text) => text.split(','));
  return resolveConfig(
    {
      primary: values.primary?.join(),
      expectedRoutes: items(values['expected-routes']),
      sessionKeys: items(values['session-keys']),
      agentKeys: items(values['agent-keys']),
      providerKeys: items(values['provider-keys']),
      modelKeys: items(values['model-keys']),
      dialects: await Promise.all((values.dialect ?? []).map(loadDialect)),
      debug: values.debug,
      ...options,
    },
    env,
    program,
  );
}

/** `resolveConfig` checks its shape. */
async function loadDialect(path: string): Promise<Dialect> {
  try {
    return (await import(pathToFileURL(resolve(path)).href)).default;
  } catch (error) {
    throw new UsageError(`Cannot load the dialect in ${path}: ${messageOf(error)}`);
  }
}
