// The plugin's install from the packed package, and its test. The tests share one home, in order.
import { existsSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { ROOT } from '../../support/process.mjs';
import { startJaeger } from '../peers.mjs';
import { PRIVATE } from './models.ts';
import { eventually, FALLBACK, PRIMARY, type Site, startSite } from './site.ts';
import { searchJaeger } from './traces.ts';

let site: Site;
let jaeger;

beforeAll(async () => {
  [site, jaeger] = await Promise.all([startSite(), startJaeger()]);
  await site.namespace.admit(jaeger.url);
});
beforeEach(() => site.newStory());
afterAll(() => Promise.all([site?.close(), jaeger?.stop()]));

test('the packed package installs and enables the plugin, upgrades it, and sends a test alert', async () => {
  await site.withPackage(async (npx) => {
    const { stdout } = await npx('hermes', 'install');
    expect(stdout).toContain(`Add these to ${join(site.home, '.env')}`);
    expect(stdout).not.toContain('plugins enable');
    expect(readFileSync(join(site.home, 'config.yaml'), 'utf8')).toMatch(/enabled:\s+- fallback-alert/);

    const stale = join(site.home, 'plugins/fallback-alert/stale.py');
    writeFileSync(stale, '');
    site.setVariables({ ...site.alertVariables, FALLBACK_ALERT_FORWARD: jaeger.url });
    expect((await npx('hermes', 'install')).stdout).toMatch(/^Upgraded.*1\. Restart Hermes/s);
    expect(existsSync(stale)).toBe(false);

    expect((await npx('hermes', 'test')).stdout).toContain('Sent a test alert');
    expect(site.telegram.messages).toHaveLength(1);
  });
  await site.stageExits();
}, 600_000);

describe('the test fails, sends nothing and says what to do', () => {
  const failsWith = async (advice: string) => {
    await expect(site.cli('hermes', 'test')).rejects.toMatchObject({
      code: 1,
      stderr: expect.stringContaining(advice),
    });
    expect(site.alerts()).toEqual([]);
  };

  test('with the plugin disabled', async () => {
    await site.hermes('plugins', 'disable', 'fallback-alert');
    await failsWith('Run "hermes plugins enable fallback-alert"').finally(() => site.configure());
  });

  test('with its Node gone, of which a one-shot command warns too', async ({ onTestFinished }) => {
    const installed = join(site.home, 'plugins/fallback-alert/stage/installed.json');
    renameSync(installed, `${installed}.kept`);
    writeFileSync(installed, JSON.stringify({ node: '/gone/node' }));
    // The system may have a Node of its own.
    site.setVariables({ PATH: site.bin });
    onTestFinished(() => {
      renameSync(`${installed}.kept`, installed);
      site.setVariables({ PATH: undefined });
    });
    await failsWith('Cannot find Node.js');
    const { prompt, reply } = site.models.script();
    const output = { stdout: `The ${PRIVATE} ${reply}\n`, stderr: expect.stringContaining('Cannot find Node.js') };
    expect(await site.hermes('-z', prompt)).toEqual(output);
  });
});

test('a one-shot command’s failover is told, with the package gone, and its stage then exits', async () => {
  const { prompt, reply } = site.models.script({ fail: { [PRIMARY]: 429 } });
  const output = await site.hermes('-z', prompt);
  expect(output).toEqual({ stdout: `The ${PRIVATE} ${reply}\n`, stderr: '' });
  await eventually(() => expect(site.stages()).toEqual([]));

  expect(site.alerts()).toMatchObject([{ type: 'finding', kind: 'failover' }]);
  expect(site.telegram.messages.at(-1).text).toContain(PRIMARY);
  const spans = await eventually(async () => {
    const hits = await searchJaeger(jaeger, { 'fallback.kind': 'failover' });
    expect(hits.map(({ name }) => name)).toEqual([`chat ${PRIMARY}`, `chat ${FALLBACK}`, 'invoke_agent hermes-agent']);
    return hits;
  });
  expect(spans[1].tags).toMatchObject({
    'fallback.reason': 'rate_limit',
    'fallback.primary': `deepseek/${PRIMARY}`,
    'hermes.platform': 'cli',
    'gen_ai.usage.input_tokens': 120,
    'gen_ai.usage.cache_read.input_tokens': 100,
    'gen_ai.usage.output_tokens': 8,
  });
  expect(statSync(join(site.home, 'fallback-alert')).mode & 0o777).toBe(0o700);
});

test('an install from a built clone does not build it again', async () => {
  const builtMs = () => statSync(join(ROOT, 'dist/cli.mjs')).mtimeMs;
  const before = builtMs();
  expect((await site.npxInClone('hermes', 'install')).stdout).toMatch(/^(Installed|Upgraded) the plugin/);
  expect(builtMs()).toBe(before);
});
