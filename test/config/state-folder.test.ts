import { basename, dirname, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { resolveConfig } from '../../src/config/resolve.ts';

const telegram = { botToken: '123:secret', chatId: 42 };

function folderOf(options, { script = '/srv/bot/main.js', env = {}, program } = {}) {
  const argv = vi.spyOn(process, 'argv', 'get').mockReturnValue([process.execPath, script]);
  try {
    return resolveConfig(options, env, program).stateDir;
  } finally {
    argv.mockRestore();
  }
}

test.each([[{ telegram }], [{ webhookUrl: 'http://127.0.0.1/secret' }], [{ alertmanagerUrl: 'http://127.0.0.1' }]])(
  'a processor with %j has a folder that is named after its script',
  (options) => {
    expect(dirname(folderOf(options))).toBe(join(process.env.XDG_STATE_HOME, 'otel-fallback-alert'));
    expect(basename(folderOf(options))).toMatch(/^main\.js-[0-9a-f]{12}$/);
  },
);

test('a processor with nowhere to send, or only channels of its own, has none', () => {
  expect([folderOf({}), folderOf({ channels: [{ name: 'own', send() {} }] })]).toEqual([undefined, undefined]);
});

test('`false` and `off` keep none, and a path is used as it is', () => {
  expect([
    folderOf({ telegram, stateDir: false }, { env: { FALLBACK_ALERT_STATE_DIR: 'there' } }),
    folderOf({ telegram }, { env: { FALLBACK_ALERT_STATE_DIR: 'off' } }),
    folderOf({ stateDir: 'off' }, { program: { kind: 'serve', identity: [] } }),
    folderOf({ stateDir: 'here' }),
  ]).toEqual([undefined, undefined, undefined, 'here']);
});

test('other scripts, services, destinations and stages get other folders', () => {
  const folders = [
    folderOf({ telegram }),
    folderOf({ telegram }, { script: '/srv/other/main.js' }),
    folderOf({ telegram: { ...telegram, chatId: 43 } }),
    folderOf({ telegram: { ...telegram, botToken: '124:secret' } }),
    folderOf({}, { program: { kind: 'serve', identity: [':4318'] } }),
    folderOf({}, { program: { kind: 'serve', identity: [':4319'] } }),
  ];
  vi.stubEnv('OTEL_SERVICE_NAME', '../billing');
  onTestFinished(() => void vi.unstubAllEnvs());
  folders.push(folderOf({ telegram }));
  expect(new Set(folders).size).toBe(7);
  expect(new Set(folders.map(dirname)).size).toBe(1);
});

test('programs that are given to `node -e` are told apart by their code', () => {
  const execArgv = vi.spyOn(process, 'execArgv', 'get');
  onTestFinished(() => execArgv.mockRestore());
  const folders = ['one()', 'two()', 'one()'].map((code) => {
    execArgv.mockReturnValue(['-e', code]);
    return folderOf({ telegram }, { script: '' });
  });
  expect(folders.map((folder) => folder === folders[0])).toEqual([true, false, true]);
});

test('a new token for the same bot, and a new release of the same app, find the same folder', () => {
  const first = folderOf({ telegram }, { script: '/srv/bot/releases/41/main.js' });
  const renewed = { telegram: { ...telegram, botToken: '123:new' } };
  expect(folderOf(renewed, { script: '/srv/bot/releases/42/main.js' })).toBe(first);
});
