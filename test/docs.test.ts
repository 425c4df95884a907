import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import dialect from '../examples/setup/dialect.mjs';
import { settingFlags } from '../src/cli/settings.ts';
import { serverMetrics, spoolMetrics } from '../src/collector/metrics.ts';
import { resolveServeSettings, serveFlags } from '../src/collector/settings.ts';
import { CLARIFY_KEYS } from '../src/common/clarify-names.ts';
import { resolveConfig } from '../src/config/resolve.ts';
import { unknownVariables } from '../src/config/variables.ts';
import { Tally } from '../src/engine/tally.ts';
import { startApp } from './support/app.ts';

const read = (path) => readFileSync(path, 'utf8');
const pages = [
  'README.md',
  'CONTRIBUTING.md',
  'CHANGELOG.md',
  'test/corpus/README.md',
  ...readdirSync('docs')
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

const anchorsOf = (page) =>
  [...read(page).matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test.each(pages)('the links in %s lead somewhere', (page) => {
  const broken = [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].filter(([, path, anchor]) => {
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test('every set-up example is shown in the docs, to the letter', () => {
  const blocks = pages.flatMap((page) => [...read(page).matchAll(/<!-- (examples\/\S+) -->\n+```js\n(.*?)```/gs)]);
  const shown = Object.fromEntries(blocks.map(([, path, code]) => [path, code]));
  const paths = readdirSync('examples/setup').map((name) => `examples/setup/${name}`);
  expect(shown).toEqual(Object.fromEntries(paths.map((path) => [path, read(path)])));
});

describe('the reference', () => {
  const reference = read('docs/reference.md');
  const matches = (text, pattern) => [...text.matchAll(pattern)].map(([, name]) => name);
  const isNamed = (name) => reference.includes(`\`${name}\``);
  const fieldsOf = (path, type) => matches(read(path).split(`interface ${type} {`)[1].split('\n}')[0], /^ {2}(\w+)/gm);

  function expectNamed(names, atLeast) {
    expect(names.length).toBeGreaterThanOrEqual(atLeast);
    expect(names.filter((name) => !isNamed(name))).toEqual([]);
  }

  test('has every option', () => {
    const options = fieldsOf('src/config/options.ts', 'FallbackAlertOptions').filter((name) => name !== 'telegram');
    const telegram = fieldsOf('src/config/options.ts', 'TelegramOptions').map((name) => `telegram.${name}`);
    expectNamed([...options, ...telegram, ...fieldsOf('src/clarify/options.ts', 'DeliverClarifyOptions')], 30);
  });

  test('has every variable that is read', () => {
    const names = new Set<string>();
    const env = new Proxy({}, { get: (_, name) => void names.add(String(name)) });
    resolveConfig({}, env);
    resolveServeSettings({ forward: 'http://127.0.0.1:1' }, env);
    const ofFlags = Object.keys(serveFlags).map((flag) => `FALLBACK_ALERT_${flag.toUpperCase().replaceAll('-', '_')}`);
    expectNamed(
      [...names].filter((name) => !ofFlags.includes(name)),
      25,
    );
  });

  test('has every flag', async () => {
    const commands = await Promise.all(
      ['serve', 'scan', 'status', 'hermes'].map((name) => import(`../src/cli/${name}.ts`)),
    );
    const declared = Object.keys({ ...serveFlags, ...settingFlags }).map((name) => `--${name}`);
    expectNamed([...new Set([...declared, ...commands.flatMap(({ usage }) => matches(usage, /(--[a-z-]+)/g))])], 20);
  });

  test('has every metric', () => {
    const shown = ({ name, type }) => name.replaceAll('.', '_') + (type === 'counter' ? '_total' : '');
    expectNamed(new Tally().metrics(0, []).map(shown), 12);
    const ofStage = [...serverMetrics({ requests: [], intake: {} }, {}), ...spoolMetrics({ removed: {} })];
    expectNamed(
      ofStage.map((metric) => shown(metric).replace('fallback_alert_serve_', '')),
      10,
    );
  });

  test('has every attribute that is written', () => {
    expectNamed(
      [...matches(read('src/lanes/reporter.ts'), /'(fallback\.[\w.]+)'/g), ...Object.values(CLARIFY_KEYS)],
      18,
    );
  });
});

test('no page names a variable that nothing reads', () => {
  const names = pages.flatMap((page) => read(page).match(/FALLBACK_ALERT_\w+/g) ?? []);
  expect(unknownVariables(Object.fromEntries(names.map((name) => [name, 'set'])))).toEqual([]);
});

test("the README's count of cases is the corpus's", () => {
  const { cases } = JSON.parse(read('test/corpus/cases.json'));
  const right = cases.filter(({ cannotShow }) => !cannotShow?.includes('findings'));
  expect(read('README.md')).toContain(`${right.length} of the ${cases.length} cases`);
});

test('the example dialect finds a failover', () => {
  const app = startApp({ dialects: [dialect] });
  const parent = app.start('turn');
  app.end(app.start('ask', { 'acme.engine': 'acme:zephyr-9' }, { parent }), { fails: 503 });
  app.end(app.start('ask', { 'acme.engine': 'globex:aurora-2' }, { parent }));
  expect(app.told()).toEqual(['failover zephyr-9>aurora-2']);
});
