import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { printable } from '../../common/text.ts';
import { run } from '../test.ts';
import { hermesLine, PLUGIN, runHermes } from './command.ts';
import { findHermesHome } from './home.ts';
import { privateServeSettings } from './serve-settings.ts';

/** Only Hermes can show that it loads the plugin, and with which settings. So the plugin's own command does the test. */
export function testPlugin(profile?: string): number {
  const home = findHermesHome(process.env, profile);
  if (!existsSync(join(home, 'plugins', PLUGIN))) {
    const flag = profile ? ` --profile ${profile}` : '';
    throw new Error(`The plugin is not in ${home}. Run "fallback-alert hermes install${flag}" first.`);
  }
  const { status, stdout, stderr, error } = runHermes(profile, PLUGIN, 'test');
  if (error) {
    const line = hermesLine(profile, PLUGIN, 'test');
    throw new Error(`Hermes could not be run from here (${error.message}). Run "${line}" where it can.`);
  }
  // Hermes has the command only while it has the plugin.
  if (status !== 0 && stdout === '' && stderr.includes(`'${PLUGIN}'`)) {
    const line = hermesLine(profile, 'plugins', 'enable', PLUGIN);
    throw new Error(`Hermes does not load the plugin, so no alert is sent. Run "${line}", and restart Hermes.`);
  }
  process.stdout.write(stdout);
  process.stderr.write(stderr);
  return status === 0 ? 0 : 1;
}

/** The test's last step: `fallback-alert test`, run by the plugin just as it runs its stage. */
export async function sendTest(): Promise<number> {
  const { problems } = privateServeSettings();
  for (const problem of problems) console.error(printable(problem, 1000));
  return (await run([])) || Number(problems.length > 0);
}
