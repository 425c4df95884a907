// The real Hermes's commands, with no credentials for their primary.
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { startJaeger } from '../peers.mjs';
import { CAUSE_IS_KEY, fieldsOf, NO_FALLBACK, PRIMARY, type Site, startSite } from './site.ts';
import { named, searchJaeger } from './traces.ts';

let site: Site;
let jaeger;

beforeAll(async () => {
  [site, jaeger] = await Promise.all([startSite(), startJaeger()]);
  await site.namespace.admit(jaeger.url);
  await site.cli('hermes', 'install');
  site.setVariables({ ...site.alertVariables, FALLBACK_ALERT_FORWARD: jaeger.url });
});
beforeEach(() => site.newStory());
afterAll(() => Promise.all([site?.close(), jaeger?.stop()]));

test('the command line’s start on the fallback is told, with the missing key for its cause', async () => {
  await site.withoutKey({}, () => site.hermes('chat', '--query', site.models.script().prompt));
  await site.stageExits();
  expect(site.kinds()).toEqual(['failover']);
  expect(fieldsOf(site.alerts()[0])).toMatch(CAUSE_IS_KEY);
});

test.each([
  ['a one-shot command', async () => ['-z', 'Hello']],
  ['a query', async () => ['chat', '--query', 'Hello']],
  ['a cron job', async () => ['cron', 'run', await site.createJob('Hello')]],
])('%s that cannot start for want of any credentials is told', async (_, command) => {
  const args = await command();
  await site.withoutKey(NO_FALLBACK, () => site.hermes(...args).catch((failure) => failure));
  await site.stageExits();
  const { tags } = named(await searchJaeger(jaeger), 'invoke_agent').at(-1);
  expect(tags).toMatchObject({ 'hermes.turn.outcome': 'failed', 'fallback.primary': `deepseek/${PRIMARY}` });
  expect(site.alerts()).toMatchObject([{ silent: false }]);
  expect(fieldsOf(site.alerts()[0])).toMatch(CAUSE_IS_KEY);
});
