// One gateway that serves several profiles: as the release on PyPI does it, and with its main branch's ways on top.
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { attributesOf } from '../../support/otlp.mjs';
import { startUpstream } from '../../support/upstream.ts';
import { API_KEY, BROKE, PRIVATE } from './models.ts';
import { APPROVE, eventually, FALLBACK, fieldsOf, PRIMARY, type Site, startSite } from './site.ts';

const gateway = { multiplex_profiles: true };
const FAILOVER = { fail: { [PRIMARY]: 500 } };

describe.each([
  ['the release', false],
  ['the main branch', true],
])('%s', (_, mainBranch) => {
  let site: Site;
  let workChannel;
  let traces;
  let work;
  let play;

  const workAlerts = () => workChannel.requests.map(({ body }) => JSON.parse(body).alert);
  const told = (alerts) => alerts.map((alert) => `${/hermes-agent[\w-]*/.exec(fieldsOf(alert))} ${alert.kind}`);

  beforeAll(async () => {
    [site, workChannel, traces] = await Promise.all([startSite({ mainBranch }), startUpstream(), startUpstream()]);
    await site.namespace.admit(workChannel.url, traces.url);
    work = await site.addProfile('work', { FALLBACK_ALERT_WEBHOOK_URL: workChannel.url });
    play = await site.addProfile('play');
    await site.cli('hermes', 'install');
    expect((await site.cli('hermes', 'install', '--profile', 'work')).stdout).toContain('It is enabled.');
    site.setVariables({ ...site.alertVariables, FALLBACK_ALERT_FORWARD: traces.url });
    site.configure({ gateway });
    await site.startGateway();
  });
  afterAll(() => Promise.all([site?.close(), workChannel?.stop(), traces?.stop()]));

  test('a profile’s alerts go by its own settings, under its own name', async () => {
    await site.openChat(work).turn(FAILOVER);
    await eventually(() => expect(told(workAlerts())).toEqual(['hermes-agent-work failover']));
    await site.openChat().turn(FAILOVER);
    await eventually(() => expect(told(site.alerts())).toEqual(['hermes-agent failover']));
    expect(workAlerts()).toHaveLength(1);
  });

  test.skipIf(mainBranch)('one with no settings of its own is told where the gateway’s are, by its name', async () => {
    await site.openChat(play).turn(FAILOVER);
    await eventually(() => expect(told(site.alerts()).at(-1)).toMatch(/^hermes-agent-play /));
  });

  describe.runIf(mainBranch)('with one copy of the plugin for each profile', () => {
    const spansNamed = (start: string) => traces.spans().filter(({ name }) => name.startsWith(start));

    test('a profile that has not enabled it is left alone', async () => {
      await site.openChat(play).turn(FAILOVER);
      const chat = site.openChat();
      await chat.choose('deepseek-v7');
      await chat.turn();
      const primaries = () => spansNamed('invoke_agent').map((span) => attributesOf(span)['fallback.primary']);
      await eventually(() => expect(primaries()).toEqual([`deepseek/${PRIMARY}`, 'deepseek/deepseek-v7']));
    });

    describe('after a reload', () => {
      async function reload() {
        writeFileSync(join(site.home, 'reload'), '');
        await eventually(() => expect(existsSync(join(site.home, 'reload'))).toBe(false));
      }
      beforeEach(async () => {
        site.newStory();
        await reload();
      });

      test('a rescue is told, even in a turn that began before it', async () => {
        const chat = Object.assign(site.openChat(), { refuseCard: async () => true });
        const turn = chat.turn({ tools: [APPROVE], after: reload() });
        await eventually(() => expect(site.kinds()).toEqual(['clarify']));
        chat.say('/deny');
        await turn;
      });

      test('/model is silent, and an outage is told', async () => {
        const chat = site.openChat();
        await chat.turn();
        await chat.choose('deepseek-v8');
        await chat.turn();
        await chat.turn({ fail: { 'deepseek-v8': 503, [FALLBACK]: 503 } });
        await eventually(() => expect(site.kinds()).toEqual(['exhausted']));
      });

      test('an auxiliary task is an agent of its own, whose failover is told', async () => {
        const spare = {
          provider: 'custom',
          model: FALLBACK,
          base_url: `${site.models.url}/spare/v1`,
          api_key: API_KEY,
        };
        const title_generation = { enabled: true, provider: 'deepseek', model: BROKE, fallback_chain: [spare] };
        site.configure({ gateway, auxiliary: { title_generation } });
        await site.openChat().turn();
        await eventually(() => expect(site.kinds()).toEqual(['failover']));
        const calls = await eventually(() => {
          const tags = spansNamed('chat').map(attributesOf);
          const own = tags.filter((each) => each['gen_ai.agent.name'] === 'title_generation');
          expect(own.at(-1)).toMatchObject({ 'fallback.kind': 'failover', 'fallback.reason': 'billing' });
          return own;
        });
        expect(calls[0]).toMatchObject({ 'gen_ai.request.model': BROKE, 'error.type': 'APIStatusError' });
        expect(JSON.stringify(traces.spans().map(attributesOf))).not.toContain(PRIVATE);
        expect(site.log().filter((line) => !/The stage has (started|stopped)/.test(line))).toEqual([]);
      });
    });
  });
});
