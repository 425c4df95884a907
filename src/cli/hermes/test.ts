import { join } from 'node:path';
import { printable } from '../../common/text.ts';
import { run } from '../test.ts';
import { findHermesHome, savedSettings } from './home.ts';
import { privateServeSettings } from './serve-settings.ts';

/** `fallback-alert test`, with the settings and the working folder that the plugin's stage has. */
export async function sendTest(): Promise<number> {
  const home = findHermesHome();
  process.chdir(home);
  Object.assign(process.env, savedSettings(home));
  if (process.env.FALLBACK_ALERT_ENDPOINT?.trim()) {
    throw new Error('The stage at FALLBACK_ALERT_ENDPOINT sends the alerts. Run "fallback-alert test" where it runs.');
  }
  console.log(`Using the settings in ${join(home, '.env')}.`);
  const { problems } = privateServeSettings();
  for (const problem of problems) console.error(printable(problem, 1000));
  return (await run([])) || Number(problems.length > 0);
}
