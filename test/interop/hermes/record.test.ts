// Runs the plugin by itself and beside hermes-otel, and records both for the corpus. hermes-otel is not on PyPI, so
// this runs only when HERMES_OTEL names a clone of it. It rewrites the corpus's hermes-plugin folders.
import { cpSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { decode, spansOf } from '../../support/otlp.mjs';
import { ROOT } from '../../support/process.mjs';
import { startUpstream } from '../../support/upstream.ts';
import { startJaeger } from '../peers.mjs';
import { API_KEY } from './models.ts';
import { eventually, FALLBACK, PRIMARY, type Site, startSite } from './site.ts';
import { findingsIn, named, searchJaeger } from './traces.ts';

const CHOSEN = 'deepseek-v4-flash';
const ASK = ['clarify', { question: 'Which plan?', choices: ['one', 'two'] }];
const OUTAGE = { fail: { [PRIMARY]: 503, [FALLBACK]: 503 } };
const QUIET_MS = 4000;

let site: Site;
let plugins;

const STORIES = {
  async 'start-on-fallback'(chat) {
    await chat.turn();
    site.setVariables({ DEEPSEEK_API_KEY: API_KEY });
    await chat.turn();
  },
  async 'subagent-and-review'(chat) {
    const other = (model) => ({ provider: 'deepseek', model });
    const side = { delegation: other('deepseek-v3'), auxiliary: { background_review: other('deepseek-v2') } };
    site.configure({ plugins, memory: { nudge_interval: 1 }, ...side });
    await chat.turn({ tools: [['delegate_task', { goal: site.models.script().prompt }]] });
    await eventually(() => expect(chat.texts.filter((text) => text.includes('reply-'))).toHaveLength(2));
  },
  async 'failover-recovery'(chat) {
    for (const script of [{}, { fail: { [PRIMARY]: 500 } }, {}]) await chat.turn(script);
  },
  async 'model-command-then-failover'(chat) {
    await chat.turn();
    await chat.choose(CHOSEN);
    await chat.turn();
    await chat.turn({ fail: { [CHOSEN]: 429 } });
  },
  async 'outage-user-retries'(chat) {
    for (const script of [{}, OUTAGE, OUTAGE, {}]) {
      await chat.turn(script);
      // After a chain has run out, Hermes keeps off its primary for five seconds.
      await sleep(6000);
    }
  },
  async 'clarify-answered'(chat) {
    const turn = chat.turn({ tools: [ASK] });
    await eventually(() => expect(chat.cards).toHaveLength(1));
    chat.tap(chat.cards[0]);
    await turn;
  },
  async 'clarify-fails-late'(chat) {
    chat.refuseCard = () => sleep(16_000, true);
    await chat.turn({ tools: [ASK] });
  },
  'clarify-long': (chat) => chat.turn({ tools: [['clarify', { question: 'Which? '.repeat(700), choices: ['one'] }]] }),
};

describe.skipIf(!process.env.HERMES_OTEL)('with a clone of hermes-otel', () => {
  let recorder;
  let gateway;

  /** The export requests that have come, once no more do. */
  async function takeRequests() {
    for (let count = -1; count < recorder.requests.length; await sleep(QUIET_MS)) count = recorder.requests.length;
    return recorder.requests
      .splice(0)
      .map(({ headers, body }) => (headers['content-type'] === 'application/json' ? JSON.parse(body) : decode(body)));
  }

  async function restart(enabled: string[], variables: Record<string, string>) {
    await gateway?.kill();
    // Otherwise the new gateway would take up the old one's chats again.
    for (const name of readdirSync(site.home).filter((name) => /^(sessions|state\.db)/.test(name))) {
      rmSync(join(site.home, name), { recursive: true });
    }
    plugins = { enabled };
    site.configure({ plugins });
    site.setVariables(variables);
    gateway = await site.startGateway();
  }

  beforeAll(async () => {
    [site, recorder] = await Promise.all([
      startSite({ requirements: 'test/interop/hermes/requirements-otel.txt' }),
      startUpstream(),
    ]);
    await site.namespace.admit(recorder.url);
    await site.withPackage((npx) => npx('hermes', 'install'));
    cpSync(process.env.HERMES_OTEL, join(site.home, 'plugins/hermes_otel'), { recursive: true });
    await site.hermes('plugins', 'enable', 'hermes_otel');
  });
  afterAll(() => Promise.all([site?.close(), recorder?.stop()]));

  describe.each([
    ['hermes-plugin', ['fallback-alert']],
    ['hermes-plugin-otel', ['fallback-alert', 'hermes_otel']],
  ])('%s', (folder, enabled) => {
    beforeAll(() =>
      restart(enabled, {
        DEEPSEEK_API_KEY: '',
        FALLBACK_ALERT_ENDPOINT: recorder.url,
        OTEL_JAEGER_ENDPOINT: `${recorder.url}/v1/traces`,
      }),
    );

    test.each(Object.entries(STORIES))('%s', async (name, play) => {
      await play(site.openChat());
      const requests = await takeRequests();
      site.configure({ plugins });
      const names = requests.flatMap(spansOf).map((span) => span.name);
      expect(names).toContain('invoke_agent hermes-agent');
      expect(names.includes('agent')).toBe(enabled.includes('hermes_otel'));

      const file = join(ROOT, 'test/corpus/traces', folder, `${name}.jsonl`);
      mkdirSync(dirname(file), { recursive: true });
      const lines = requests.map((request) => `${JSON.stringify(request).replaceAll(site.home, '~/.hermes')}\n`);
      writeFileSync(file, lines.join(''));
    });
  });

  test('with hermes-otel sending to Jaeger and the plugin on its own stage, a failover is one trace and one alert', async ({
    onTestFinished,
  }) => {
    const jaeger = await startJaeger();
    onTestFinished(() => jaeger.stop());
    await site.namespace.admit(jaeger.url);
    await restart(['fallback-alert', 'hermes_otel'], {
      ...site.alertVariables,
      FALLBACK_ALERT_ENDPOINT: '',
      FALLBACK_ALERT_FORWARD: jaeger.url,
      OTEL_JAEGER_ENDPOINT: `${jaeger.url}/v1/traces`,
    });
    await site.openChat().turn({ fail: { [PRIMARY]: 500 } });
    await eventually(async () => {
      const spans = await searchJaeger(jaeger, { 'fallback.kind': 'failover' });
      expect([named(spans, 'api.').length, named(spans, 'chat').length]).toEqual([2, 2]);
      expect(findingsIn(spans)).toEqual([`failover ${PRIMARY}>${FALLBACK}`]);
      expect(site.alerts()).toMatchObject([{ kind: 'failover' }]);
    });
  });
});
