import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { resolveServeSettings, serveFlags } from '../../src/collector/settings.ts';
import { resolveConfig } from '../../src/config/resolve.ts';
import { unknownVariables } from '../../src/config/variables.ts';

const allSet = (names) => Object.fromEntries([...names].map((name) => [name, 'x']));

test.each([
  ['TELEGRAM_TOKEN', 'TELEGRAM_BOT_TOKEN'],
  ['CHAT_ID', 'TELEGRAM_CHAT_ID'],
  ['TELEGRAM_CHATID', 'TELEGRAM_CHAT_ID'],
  ['WEBHOOK', 'WEBHOOK_URL'],
  ['WEBHOOK_URLS', 'WEBHOOK_URL'],
  ['ALERT_MANAGER_URL', 'ALERTMANAGER_URL'],
  ['THROTTLE', 'THROTTLE_SECONDS'],
  ['PRIMRAY', 'PRIMARY'],
  ['FORWARD_URL', 'FORWARD'],
  ['BEARER_TOKENFILE', 'BEARER_TOKEN_FILE'],
  ['JAEGER_URL_FILE', 'JAEGER_URL'],
  ['ENDPONT', 'ENDPOINT'],
  ['debug', 'DEBUG'],
])('%s is told from %s, with no value quoted, and is no problem', (wrong, right) => {
  expect(resolveConfig({}, { [`FALLBACK_ALERT_${wrong}`]: 'hush' })).toMatchObject({
    problems: [],
    warnings: [`FALLBACK_ALERT_${wrong} is not a setting, so it is ignored. The nearest is FALLBACK_ALERT_${right}.`],
  });
});

test('a value that has slipped into the name is not quoted', () => {
  const warnings = unknownVariables({ 'FALLBACK_ALERT_WEBHOOK_URL: https://a.example/hush?key': 'hush' });
  expect(warnings).toEqual([expect.stringMatching(/^FALLBACK_ALERT_WEBHOOK_URL… is not/)]);
});

test.each(['FALLBACK_ALERT', 'FALLBACK_ALERT_REDIS'])(
  'what Kubernetes sets for the Service %s is let be',
  (service) => {
    const ends = ['SERVICE_HOST', 'SERVICE_PORT', 'SERVICE_PORT_OTLP_HTTP', 'PORT_4318_TCP', 'PORT_4318_TCP_PROTO'];
    const names = [...ends, 'PORT_4318_TCP_PORT', 'PORT_4318_TCP_ADDR'].map((end) => `${service}_${end}`);
    expect(unknownVariables({ ...allSet(names), [`${service}_PORT`]: 'tcp://192.0.2.1:4318' })).toEqual([]);
    expect(unknownVariables({ [`${service}_PORT`]: '4318' })).toHaveLength(1);
  },
);

test('empty variables and those of other programs are let be', () => {
  expect(unknownVariables({ FALLBACK_ALERT_OLD: '', FALLBACK_MODEL: 'x' })).toEqual([]);
});

test('every variable that is read, or that a shipped file names, is known', () => {
  const names = new Set();
  const env = new Proxy({}, { get: (_, name) => void names.add(name) });
  resolveConfig({}, env);
  resolveServeSettings({ forward: 'http://127.0.0.1:1' }, env);
  for (const flag of Object.keys(serveFlags)) names.add(`FALLBACK_ALERT_${flag.toUpperCase().replaceAll('-', '_')}`);
  const sources = ['src', 'integrations'].flatMap((folder) =>
    readdirSync(folder, { recursive: true }).map((name) => `${folder}/${name}`),
  );
  for (const path of ['.env.example', 'docker-compose.yml', ...sources.filter((name) => /\.(ts|py)$/.test(name))]) {
    for (const [name] of readFileSync(path, 'utf8').matchAll(/FALLBACK_ALERT_[A-Z_]*[A-Z]\b/g)) names.add(name);
  }
  expect(names.size).toBeGreaterThan(35);
  expect(unknownVariables(allSet(names))).toEqual([]);
});
