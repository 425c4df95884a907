import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findHermesHome, hermesStateFolders, savedSettings } from '../../../src/cli/hermes/home.ts';
import { newFolder } from '../../support/state-folder.ts';

test('the active profile’s folder is the home, unless HERMES_HOME names a profile', () => {
  const root = newFolder();
  const [work, play] = ['work', 'play'].map((name) => join(root, 'profiles', name));
  for (const folder of [work, play]) mkdirSync(folder, { recursive: true });
  expect(findHermesHome({ HERMES_HOME: root })).toBe(root);
  writeFileSync(join(root, 'active_profile'), 'work\n');
  expect(findHermesHome({ HERMES_HOME: root })).toBe(work);
  expect(findHermesHome({ HERMES_HOME: play })).toBe(play);
  expect(findHermesHome({ HERMES_HOME: root }, 'default')).toBe(root);
  expect(findHermesHome({ HERMES_HOME: play }, 'Work')).toBe(work);
  expect(() => findHermesHome({ HERMES_HOME: root }, 'wrok')).toThrow('See "hermes profile list"');
  expect(() => findHermesHome({ HERMES_HOME: root }, '..')).toThrow("not a profile's name");
});

test('the state folders of all profiles are listed, wherever their settings put them', () => {
  const root = newFolder();
  const folders = ['fallback-alert/state', 'profiles/play/kept', 'profiles/work/fallback-alert/state'];
  for (const folder of [...folders, 'profiles/unused']) mkdirSync(join(root, folder), { recursive: true });
  writeFileSync(join(root, 'profiles/play/.env'), 'FALLBACK_ALERT_STATE_DIR=kept');
  expect(hermesStateFolders({ HERMES_HOME: join(root, 'profiles/work') })).toEqual(
    ['default', 'play', 'work'].map((profile, index) => ({ profile, path: join(root, folders[index]) })),
  );
  expect(hermesStateFolders({ HERMES_HOME: join(root, 'missing') })).toEqual([]);
});

test('a home that does not exist is named, with what to do', () => {
  const missing = join(newFolder(), 'missing');
  expect(() => findHermesHome({ HERMES_HOME: missing })).toThrow(`no Hermes home at ${missing}. Run "hermes setup"`);
});

const ENV = `FALLBACK_ALERT_TELEGRAM_CHAT_ID=42 # mine
# Keys
OPENAI_API_KEY=sk-1

export FALLBACK_ALERT_TELEGRAM_BOT_TOKEN="1:a"
`;

test.each([
  ['plain', Buffer.from(ENV)],
  ['with a line of spaces', Buffer.from(ENV.replace('\n\n', '\n  \n'))],
  ['with bare carriage returns', Buffer.from(ENV.replaceAll('\n', '\r'))],
  ['by Notepad', Buffer.from(`\uFEFF${ENV.replaceAll('\n', '\r\n')}`)],
  ['by PowerShell', Buffer.from(`\uFEFF${ENV.replaceAll('\n', '\r\n')}`, 'utf16le')],
])('only our settings are read from a .env saved %s', (_, bytes) => {
  const home = newFolder();
  mkdirSync(home, { recursive: true });
  writeFileSync(join(home, '.env'), bytes);
  expect(savedSettings(home)).toEqual({
    FALLBACK_ALERT_TELEGRAM_CHAT_ID: '42',
    FALLBACK_ALERT_TELEGRAM_BOT_TOKEN: '1:a',
  });
});
