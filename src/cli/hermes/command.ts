import { type SpawnSyncReturns, spawnSync } from 'node:child_process';

export const PLUGIN = 'fallback-alert';

const TIMEOUT_MS = 180_000;

const withProfile = (profile: string | undefined, args: string[]): string[] =>
  profile === undefined ? args : ['--profile', profile, ...args];

/** Runs `hermes` with no input, so that it answers no to any question. */
export function runHermes(profile: string | undefined, ...args: string[]): SpawnSyncReturns<string> {
  return spawnSync('hermes', withProfile(profile, args), { input: '', encoding: 'utf8', timeout: TIMEOUT_MS });
}

/** The same command, for the user to type. */
export function hermesLine(profile: string | undefined, ...args: string[]): string {
  return ['hermes', ...withProfile(profile, args)].join(' ');
}
