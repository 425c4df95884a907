#!/usr/bin/env node
import manifest from '../../package.json' with { type: 'json' };
import { messageOf, printable } from '../common/text.ts';
import { UsageError } from './settings.ts';

interface Command {
  readonly usage: string;
  run(args: string[]): Promise<number>;
}

/** Loaded on demand, so that a scan does not pay for the server. */
const COMMANDS = new Map<string, () => Promise<Command>>([
  ['hermes', () => import('./hermes.ts')],
  ['scan', () => import('./scan.ts')],
  ['serve', () => import('./serve.ts')],
  ['status', () => import('./status.ts')],
  ['test', () => import('./test.ts')],
]);

const USAGE = `Usage: fallback-alert COMMAND

  scan [--json] FILE...   report the fallbacks in saved traces; sends nothing
  serve [--forward URL]   take OTLP, alert, annotate and forward
  status [URL]            show what is seen, what is in trouble, and why it did or did not alert
  test                    send one test alert, or say what is wrong with the settings
  hermes install          put the plugin for Hermes in place

  COMMAND --help          a command's flags
  --version`;

const isHelp = (arg: string): boolean => arg === '--help' || arg === '-h';

function print(text: string): number {
  console.log(text);
  return 0;
}

async function main([name, ...args]: string[]): Promise<number> {
  if (name === undefined) {
    console.error(USAGE);
    return 2;
  }
  if (isHelp(name) || name === 'help') return print(USAGE);
  if (name === '--version' || name === '-v') return print(manifest.version);
  const command = await COMMANDS.get(name)?.();
  if (!command) throw new UsageError(`There is no command "${name}". Try scan, serve, status, test, hermes or --help.`);
  return args.some(isHelp) ? print(command.usage) : command.run(args);
}

try {
  process.exitCode = await main(process.argv.slice(2));
} catch (error) {
  console.error(`fallback-alert: ${printable(messageOf(error), 1_000)}`);
  const misused = error instanceof UsageError || (error as NodeJS.ErrnoException).code?.startsWith('ERR_PARSE_ARGS');
  process.exitCode = misused ? 2 : 1;
}
