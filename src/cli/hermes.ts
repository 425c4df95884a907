import { parseArgs } from 'node:util';
import { UsageError } from './settings.ts';

export const usage = `Usage: fallback-alert hermes install | test

  install   put the plugin into Hermes's home and enable it; run it again to upgrade
  test      send one test alert with the settings in Hermes's .env, or say what is wrong with them

Hermes's home is HERMES_HOME, or else ~/.hermes. If a profile is active there, it is that profile's folder.`;

export async function run(args: string[]): Promise<number> {
  const [action, ...rest] = parseArgs({ args, allowPositionals: true }).positionals;
  const [folder, settingsId] = rest;
  // The plugin runs this one. People have `serve`.
  if (action === 'stage' && folder && settingsId)
    return (await import('./hermes/stage.ts')).runStage(folder, settingsId);
  if (action === 'install' && rest.length === 0) return (await import('./hermes/install.ts')).install();
  if (action === 'test' && rest.length === 0) return (await import('./hermes/test.ts')).sendTest();
  throw new UsageError('Write "hermes install" or "hermes test". HERMES_HOME chooses the folder.');
}
