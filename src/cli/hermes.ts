import { parseArgs } from 'node:util';
import { UsageError } from './settings.ts';

export const usage = `Usage: fallback-alert hermes install | test [--profile NAME]

  install          put the plugin into Hermes's home and enable it; run it again to upgrade
  test             check the whole way from Hermes to the chat and send one test alert, or say what is wrong
  --profile NAME   one of Hermes's profiles, or "default"; without it, the active one

Hermes's home is HERMES_HOME, or else ~/.hermes.`;

export async function run(args: string[]): Promise<number> {
  const options = { profile: { type: 'string', short: 'p' } } as const;
  const { positionals, values } = parseArgs({ args, options, allowPositionals: true });
  const [action, ...rest] = positionals;
  const [folder, settingsId] = rest;
  // The plugin runs these two. People have `serve` and `test`.
  if (action === 'stage' && folder && settingsId)
    return (await import('./hermes/stage.ts')).runStage(folder, settingsId);
  if (action === 'send-test') return (await import('./hermes/test.ts')).sendTest();

  if (action === 'install' && rest.length === 0) return (await import('./hermes/install.ts')).install(values.profile);
  if (action === 'test' && rest.length === 0) return (await import('./hermes/test.ts')).testPlugin(values.profile);
  throw new UsageError('Write "hermes install" or "hermes test", with "--profile NAME" for one of Hermes’s profiles.');
}
