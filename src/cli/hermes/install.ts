import { cpSync, existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import manifest from '../../../package.json' with { type: 'json' };
import { resolveConfig } from '../../config/resolve.ts';
import { hermesLine, PLUGIN, runHermes } from './command.ts';
import { findHermesHome, savedSettings } from './home.ts';
import { copyPackage } from './package-copy.ts';

const ENABLE = ['plugins', 'enable', PLUGIN];

/** Once built, this file is right inside dist/. */
const PACKAGE_ROOT = fileURLToPath(new URL('..', import.meta.url));

export function install(profile?: string): number {
  const home = findHermesHome(process.env, profile);
  const folder = join(home, 'plugins', PLUGIN);
  const verb = existsSync(folder) ? 'Upgraded the plugin to' : 'Installed the plugin, version';
  putInPlace(home, folder);
  console.log(`${verb} ${manifest.version}, in ${folder}`);

  // Hermes edits its own configuration.
  const enabled = runHermes(profile, ...ENABLE).status === 0;
  if (enabled) console.log('It is enabled.');
  const steps = [
    !enabled && `Enable it:\n     ${hermesLine(profile, ...ENABLE)}`,
    !hasDestination(home) &&
      `Add these to ${join(home, '.env')}:
     FALLBACK_ALERT_TELEGRAM_BOT_TOKEN=<the token from @BotFather>
     FALLBACK_ALERT_TELEGRAM_CHAT_ID=<your chat's number>`,
    `Restart Hermes:\n     ${hermesLine(profile, 'gateway', 'restart')}`,
  ].filter(Boolean);
  console.log(`\nNext:\n${steps.map((step, index) => `${index + 1}. ${step}`).join('\n')}`);
  console.log(`\nTo check it all, and get a test alert: ${hermesLine(profile, PLUGIN, 'test')}`);
  return 0;
}

/** Made aside and moved in whole, so that a failed upgrade leaves the old plugin working, and no old file stays. */
function putInPlace(home: string, folder: string): void {
  // Not in plugins/, where Hermes would load a draft that was left behind.
  const aside = mkdtempSync(join(home, `.${PLUGIN}-`));
  try {
    const draft = join(aside, 'new');
    const filter = (path: string): boolean => !/^(\.|__pycache__$)/.test(basename(path));
    cpSync(join(PACKAGE_ROOT, 'integrations', 'hermes'), draft, { recursive: true, filter });
    copyPackage(PACKAGE_ROOT, join(draft, 'stage'));
    // A gateway that runs as a service often has no Node on its PATH. The time sets this install's stage apart.
    const installed = { node: process.execPath, version: manifest.version, time: new Date() };
    writeFileSync(join(draft, 'stage', 'installed.json'), JSON.stringify(installed));

    mkdirSync(join(home, 'plugins'), { recursive: true });
    if (existsSync(folder)) renameSync(folder, join(aside, 'old'));
    renameSync(draft, folder);
  } finally {
    rmSync(aside, { recursive: true, force: true });
  }
}

/** Only the saved settings count: a gateway that runs as a service does not get this shell's. */
function hasDestination(home: string): boolean {
  const saved = savedSettings(home);
  const { telegram, webhookUrls, alertmanagerUrls } = resolveConfig({}, saved);
  return Boolean(telegram || webhookUrls.length + alertmanagerUrls.length > 0 || saved.FALLBACK_ALERT_ENDPOINT);
}
