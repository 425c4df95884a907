import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';

const BASE = ['model', 'common'];
const DETECTION = ['dialects', 'routes', 'assemble', 'lanes', 'clarify'];
const PARTS = [...BASE, ...DETECTION, 'config', 'incidents', 'notify', 'status', 'channels', 'store', 'otlp'];

/** The table in CONTRIBUTING.md. Biome forbids cycles within a folder. */
const MAY_IMPORT = {
  model: [],
  common: ['model'],
  config: BASE,
  dialects: BASE,
  routes: BASE,
  assemble: [...BASE, 'dialects', 'routes'],
  lanes: [...BASE, 'routes', 'assemble'],
  clarify: [...BASE, 'dialects'],
  incidents: BASE,
  notify: [...BASE, 'incidents'],
  status: [...BASE, 'incidents', 'notify'],
  channels: BASE,
  migrations: [...BASE, 'lanes', 'routes'],
  store: [...BASE, 'migrations'],
  otlp: BASE,
  engine: PARTS,
  sdk: [...PARTS, 'engine'],
  collector: [...PARTS, 'engine'],
  cli: [...PARTS, 'engine', 'collector'],
};

const folders = readdirSync('src').filter((name) => !name.endsWith('.ts'));

test.each(folders)('src/%s imports only from the folders before it', (folder) => {
  const imported = readdirSync(`src/${folder}`, { recursive: true })
    .filter((name) => name.endsWith('.ts'))
    .flatMap((name) => [...readFileSync(`src/${folder}/${name}`, 'utf8').matchAll(/'(?:\.\.\/)+(\w+)\//g)])
    .map(([, target]) => target);
  expect(imported.filter((target) => !MAY_IMPORT[folder].includes(target))).toEqual([]);
});
