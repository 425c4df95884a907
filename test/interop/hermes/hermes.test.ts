// The real Hermes with the plugin, from the install to the last process's end. The tests share one home, in order.
import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { attributesOf } from '../../support/otlp.mjs';
import { ROOT, startServe } from '../../support/process.mjs';
import { startUpstream } from '../../support/upstream.ts';
import { startJaeger } from '../peers.mjs';
import { API_KEY, PRIVATE } from './models.ts';
import { eventually, FALLBACK, PRIMARY, type Site, startSite } from './site.ts';
import { type FoundSpan, findingsIn, named, searchJaeger } from './traces.ts';

/** Only a route's first three sessions are told singly, so most stories have a primary of their own. */
const [KEYLESS, ONE_SHOT, CHOSEN, DOOMED, SHARED, UNTRACED] = [1, 5, 6, 7, 8, 9].map((number) => `deepseek-v${number}`);
const ASK = ['clarify', { question: `Which ${PRIVATE} plan?`, choices: [`${PRIVATE} one`, 'two'] }];

let site: Site;
let jaeger;
let gateway;

beforeAll(async () => {
  [site, jaeger] = await Promise.all([startSite(), startJaeger()]);
  await site.namespace.admit(jaeger.url);
});
afterAll(() => Promise.all([site?.close(), jaeger?.stop()]));

const alertsAbout = (spans: FoundSpan[]) =>
  site.alerts().filter(({ traces }) => traces.some(({ id }) => spans.some(({ traceId }) => traceId === id)));
const kindsAbout = (spans: FoundSpan[]) => alertsAbout(spans).map(({ kind }) => kind);
const alertsNaming = (model: string) => site.alerts().filter((alert) => JSON.stringify(alert).includes(model));

/** The spans of a session, once this many of its turns are in Jaeger. */
const spansOf = (session: string, turns: number) =>
  eventually(async () => {
    const spans = await searchJaeger(jaeger, { 'session.id': session });
    expect(named(spans, 'invoke_agent')).toHaveLength(turns);
    return spans;
  });

const sessionOf = ({ tags }: FoundSpan) => tags['session.id'] as string;

/** A new chat is a new session too, which is the next one that Jaeger has not seen. */
async function openChat() {
  const sessions = async () => (await searchJaeger(jaeger, { 'hermes.platform': 'telegram' })).map(sessionOf);
  const before = new Set([undefined, ...(await sessions())]);
  const findOwn = async () => (await sessions()).find((id) => !before.has(id)) ?? expect.fail('No new session.');
  return Object.assign(site.openChat(), { spans: async (turns: number) => spansOf(await eventually(findOwn), turns) });
}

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

    await npx('hermes', 'test');
    expect(site.telegram.messages).toHaveLength(1);
  });
}, 600_000);

test('a one-shot command’s failover is told, with the package gone, and its stage then exits', async () => {
  const { prompt, reply } = site.models.script({ fail: { [ONE_SHOT]: 429 } });
  const output = await site.hermes('-z', prompt, '--provider', 'deepseek', '--model', ONE_SHOT);
  expect(output).toEqual({ stdout: `The ${PRIVATE} ${reply}\n`, stderr: '' });
  await eventually(() => expect(site.stages()).toEqual([]));

  expect(alertsNaming(ONE_SHOT)).toMatchObject([{ type: 'finding', kind: 'failover' }]);
  expect(site.telegram.messages.at(-1).text).toContain(ONE_SHOT);
  const spans = await eventually(async () => {
    const hits = await searchJaeger(jaeger, { 'fallback.kind': 'failover' });
    expect(hits.map(({ name }) => name)).toEqual([`chat ${ONE_SHOT}`, `chat ${FALLBACK}`, 'invoke_agent hermes-agent']);
    return hits;
  });
  expect(spans[1].tags).toMatchObject({
    'fallback.reason': 'rate_limit',
    'fallback.primary': `deepseek/${ONE_SHOT}`,
    'hermes.platform': 'cli',
    'gen_ai.usage.input_tokens': 120,
    'gen_ai.usage.cache_read.input_tokens': 100,
    'gen_ai.usage.output_tokens': 8,
  });
  expect(statSync(join(site.home, 'fallback-alert')).mode & 0o777).toBe(0o700);
});

test('the command line’s start on the fallback, for want of a key, is told', async () => {
  site.configure({ model: { default: KEYLESS } });
  site.setVariables({ DEEPSEEK_API_KEY: '' });
  await site.hermes('chat', '--query', site.models.script().prompt).finally(() => site.configure());
  await eventually(() => expect(site.stages()).toEqual([]));
  expect(alertsNaming(KEYLESS)).toMatchObject([{ type: 'finding', kind: 'switch' }]);
});

describe('the Telegram gateway', () => {
  beforeAll(async () => {
    site.setVariables({ DEEPSEEK_API_KEY: '' });
    gateway = await site.startGateway();
  });

  test('starts the stage before any turn, for the alerts that may be waiting', async () => {
    await eventually(() => expect(site.stages()).toHaveLength(1));
  });

  test('a session that starts on the fallback, for want of a key, is told, and so is its recovery', async () => {
    const chat = await openChat();
    try {
      expect((await chat.turn()).asked).toEqual([FALLBACK]);
    } finally {
      site.setVariables({ DEEPSEEK_API_KEY: API_KEY });
    }
    await chat.turn();
    const spans = await chat.spans(2);
    expect(findingsIn(spans)).toEqual([`switch ${PRIMARY}>${FALLBACK}`, `recovery ${FALLBACK}>${PRIMARY}`]);
    await eventually(() => expect(kindsAbout(spans)).toEqual(['switch', 'recovery']));
  });

  test('healthy turns with tools, a subagent and a background review, on three models, stay silent', async () => {
    const other = (model) => ({ provider: 'deepseek', model });
    site.configure({
      delegation: other('deepseek-v3'),
      memory: { nudge_interval: 1 },
      auxiliary: { background_review: other('deepseek-v2') },
    });
    const chat = await openChat();
    const parentReplied = eventually(() => expect(chat.texts.join()).toContain('reply-'));
    const errand = site.models.script({ tools: [['todo', {}]], after: parentReplied });
    const delegate = ['delegate_task', { goal: errand.prompt }];
    await chat.turn({ tools: [['todo', {}], delegate] });
    const spans = await eventually(async () => {
      const agents = ['subagent', 'background_review'].map((name) => ({ 'gen_ai.agent.name': name }));
      const [subagent, reviews] = await Promise.all(agents.map((tags) => searchJaeger(jaeger, tags)));
      const own = await searchJaeger(jaeger, { 'session.id': sessionOf(reviews[0]) });
      // The subagent works in the background, and its result starts a second turn.
      const turns = named(own, 'invoke_agent hermes-agent');
      expect(turns).toHaveLength(2);
      expect(named(subagent, 'invoke_agent')[0].references).toMatchObject([{ traceID: turns[0].traceId }]);
      return [...own, ...subagent];
    }).finally(() => site.configure());

    expect(new Set(named(spans, 'chat').map(({ name, tags }) => `${tags['gen_ai.agent.name']} ${name}`))).toEqual(
      new Set([`hermes-agent chat ${PRIMARY}`, 'subagent chat deepseek-v3', 'background_review chat deepseek-v2']),
    );
    expect([findingsIn(spans), alertsAbout(spans)]).toEqual([[], []]);
  });

  test('a failover and its recovery are told, and Jaeger finds them by their tags', async () => {
    const chat = await openChat();
    await chat.turn();
    await chat.turn({ fail: { [PRIMARY]: 500 } });
    await chat.turn();
    const spans = await chat.spans(3);
    expect(findingsIn(spans)).toEqual([`failover ${PRIMARY}>${FALLBACK}`, `recovery ${FALLBACK}>${PRIMARY}`]);
    await eventually(() => expect(kindsAbout(spans)).toEqual(['failover', 'recovery']));
    const hits = await searchJaeger(jaeger, { 'fallback.kind': 'failover', 'fallback.reason': 'server_error' });
    expect(new Set(hits.map(sessionOf))).toEqual(new Set([sessionOf(spans[0])]));
  });

  test('/model is the user’s choice, and a real failover just after it is told', async () => {
    const chat = await openChat();
    await chat.turn();
    await chat.choose(CHOSEN);
    await chat.turn();
    await chat.turn({ fail: { [CHOSEN]: 529 } });
    const spans = await chat.spans(3);
    expect(findingsIn(spans)).toEqual([`failover ${CHOSEN}>${FALLBACK}`]);
    await eventually(() => expect(kindsAbout(spans)).toEqual(['failover']));
  });

  describe('a clarifying question', () => {
    const delivery = (spans) => named(spans, 'clarify.delivery').map(({ tags }) => tags);
    const sends = (spans) => named(spans, 'clarify.send').map(({ tags }) => tags);
    const UNDELIVERED = { 'clarify.outcome': 'undelivered', 'clarify.disposition': 'failed', error: true };

    test('that is answered stays silent', async () => {
      const chat = await openChat();
      const turn = chat.turn({ tools: [ASK] });
      await eventually(() => expect(chat.cards).toHaveLength(1));
      chat.tap(chat.cards[0]);
      expect(JSON.parse((await turn).toolResults[0]).user_response).toBe(`${PRIVATE} one`);
      const spans = await chat.spans(1);
      expect(delivery(spans)).toMatchObject([{ 'clarify.outcome': 'answered', 'clarify.disposition': 'sent' }]);
      expect(sends(spans)).toMatchObject([{ 'clarify.send.via': 'card', 'clarify.send.result': 'sent' }]);
      expect(alertsAbout(spans)).toEqual([]);
    });

    test('that times out is known to have arrived, and stays silent', async () => {
      site.configure({ agent: { clarify_timeout: 1 } });
      const chat = await openChat();
      await chat.turn({ tools: [ASK] }).finally(() => site.configure());
      const spans = await chat.spans(1);
      expect(delivery(spans)).toMatchObject([{ 'clarify.outcome': 'timed_out', 'clarify.disposition': 'sent' }]);
      expect(alertsAbout(spans)).toEqual([]);
    });

    test.each([
      ['rejected at once', ASK, async () => true],
      ['too long for Telegram', ['clarify', { question: `${PRIVATE} `.repeat(500), choices: ['yes'] }], undefined],
    ])('that is %s is told', async (_, ask, refuseCard) => {
      const chat = Object.assign(await openChat(), { refuseCard });
      await chat.turn({ tools: [ask] });
      const spans = await chat.spans(1);
      expect(delivery(spans)).toMatchObject([{ ...UNDELIVERED, 'clarify.late_failure': false }]);
      await eventually(() => expect(kindsAbout(spans)).toEqual(['clarify']));
    });

    test('whose card fails after Hermes has given up is told, and Jaeger finds it by its tag', async () => {
      // Hermes's 15 seconds are not a setting.
      const chat = Object.assign(await openChat(), { refuseCard: () => sleep(16_000, true) });
      await chat.turn({ tools: [ASK] });
      const spans = await eventually(async () => {
        const hits = await searchJaeger(jaeger, { 'clarify.late_failure': 'true' });
        expect(delivery(hits)).toMatchObject([{ ...UNDELIVERED, 'clarify.late_failure': true }]);
        return hits;
      });
      expect(sends(spans)).toMatchObject([{ 'clarify.send.result': 'failed', 'clarify.late_failure': true }]);
      await eventually(() => expect(kindsAbout(spans)).toEqual(['clarify']));
    });
  });

  test('shares one stage with cron and a one-shot command, so that each failover is told once', async () => {
    let release;
    const script = { fail: { [SHARED]: 500 }, after: new Promise((resolve) => (release = resolve)) };
    site.configure({ model: { default: SHARED } });
    const [job, oneShot] = [site.models.script(script), site.models.script(script)];
    const [, jobId] = /Created job: (\w+)/.exec((await site.hermes('cron', 'create', '1h', job.prompt)).stdout);
    const chat = await openChat();
    const all = Promise.all([chat.turn(script), site.hermes('cron', 'run', jobId), site.hermes('-z', oneShot.prompt)]);
    await eventually(() => expect([...job.asked, ...oneShot.asked]).toHaveLength(2));
    expect(site.stages()).toHaveLength(1);
    release();
    await all.finally(() => site.configure());

    await eventually(() => expect(alertsNaming(SHARED).length).toBeGreaterThanOrEqual(3));
    const spans = await eventually(async () => {
      const hits = await searchJaeger(jaeger, { 'fallback.from.model': SHARED });
      expect(named(hits, 'invoke_agent')).toHaveLength(3);
      return hits;
    });
    const turns = named(spans, 'invoke_agent');
    expect(turns.map(({ tags }) => [tags['hermes.platform'], tags['hermes.cron.job_id']]).sort()).toEqual([
      ['cli', undefined],
      ['cron', jobId],
      ['telegram', undefined],
    ]);
    expect(turns.map((turn) => kindsAbout([turn]))).toEqual([['failover'], ['failover'], ['failover']]);
  });

  test('a total outage is told within 15 s of the turn’s failure, while the user retries', async () => {
    const chat = await openChat();
    await chat.choose(DOOMED);
    const told = eventually(() => {
      expect(alertsNaming(DOOMED).map(({ kind }) => kind)).toContain('exhausted');
      return Date.now();
    });
    for (let turn = 1; turn <= 3; turn++) {
      await chat.turn({ fail: { [DOOMED]: 503, [FALLBACK]: 503 } });
      await chat.spans(turn);
    }
    const [firstTurn] = named(await chat.spans(3), 'invoke_agent');
    expect(firstTurn.tags).toMatchObject({ 'hermes.turn.outcome': 'failed', error: true });
    expect((await told) - firstTurn.endMs).toBeLessThan(15_000);
    expect(alertsNaming(DOOMED).filter(({ type }) => type === 'finding')).toMatchObject([{ kind: 'exhausted' }]);
    await eventually(() => expect(site.telegram.messages.map(({ text }) => text).join()).toContain(DOOMED));
  });

  test('no prompt, question, answer, error message or key has left Hermes, and nothing was warned of', async () => {
    const spans = await searchJaeger(jaeger);
    expect(named(spans, 'clarify.delivery')).toHaveLength(5);
    const everything = JSON.stringify([spans, site.alerts(), site.telegram.messages, site.log()]);
    expect(everything).not.toMatch(new RegExp(`${PRIVATE}|${API_KEY}`));
    expect(readFileSync(`/proc/${site.stages()[0]}/environ`, 'utf8')).not.toContain(API_KEY);
    expect(site.log().filter((line) => !/The stage has (started|stopped)/.test(line))).toEqual([]);
  });

  test('replies go on with the stage frozen and Jaeger down, and a new stage tells what the dead one missed', async () => {
    const chat = await openChat();
    await chat.choose(UNTRACED);
    await jaeger.stop();
    const [frozen] = site.stages();
    process.kill(frozen, 'SIGSTOP');
    await chat.turn({ fail: { [UNTRACED]: 500 } });
    expect(alertsNaming(UNTRACED)).toEqual([]);
    process.kill(frozen, 'SIGKILL');
    await eventually(() => expect(alertsNaming(UNTRACED)).toMatchObject([{ kind: 'failover' }]));
  });

  test('leaves no stage behind, even after kill -9', async () => {
    expect(site.stages()).toHaveLength(1);
    await gateway.kill();
    await eventually(() => expect(site.stages()).toEqual([]));
  });
});

describe('the text rescue, which the release on PyPI lacks, through an adapter of our own and a stage of the user’s', () => {
  let upstream;
  let told: string[];

  beforeAll(async () => {
    upstream = await startUpstream();
    const token = { FALLBACK_ALERT_BEARER_TOKEN: 'stage-token' };
    const serve = await startServe(['--forward', upstream.url], { env: { ...site.alertVariables, ...token } });
    const before = site.alerts().length;
    try {
      await site.namespace.admit(serve.url);
      site.setVariables({ FALLBACK_ALERT_ENDPOINT: serve.url, ...token });
      await site.inside(site.python, [join(ROOT, 'test/interop/hermes/rescue.py')]);
    } finally {
      await serve.stop();
    }
    told = site
      .alerts()
      .slice(before)
      .flatMap(({ traces }) => traces.map(({ id }) => id));
  });
  afterAll(() => upstream?.stop());

  test.each([
    ['card-sent', 'card:sent', 'answered', 'sent', false, false, false],
    ['rescued', 'card:failed text:sent', 'answered', 'sent', true, false, true],
    ['rescued-late', 'card:failed text:sent', 'answered', 'sent', true, true, true],
    ['both-fail', 'card:failed text:failed', 'undelivered', 'failed', true, false, true],
    ['declined', 'card:declined', 'undelivered', 'declined', false, false, true],
    ['ack-lost', 'card:ambiguous', 'timed_out', 'ambiguous', false, false, false],
    ['text-only', 'text:sent', 'answered', 'sent', false, false, false],
    ['hands-on', 'text:sent', 'answered', 'sent', false, false, false],
  ])('%s: %s, %s', (session, sends, outcome, disposition, fallback, lateFailure, alerts) => {
    const spans = upstream.spans().filter((span) => attributesOf(span)['session.id'] === session);
    const [delivery] = named(spans, 'clarify.delivery');
    const sent = named(spans, 'clarify.send').map(attributesOf);
    expect(sent.map((tags) => `${tags['clarify.send.via']}:${tags['clarify.send.result']}`).join(' ')).toBe(sends);
    expect(attributesOf(delivery)).toMatchObject({
      'clarify.outcome': outcome,
      'clarify.disposition': disposition,
      'clarify.fallback': fallback,
      'clarify.late_failure': lateFailure,
    });
    expect(told.includes(delivery.traceId)).toBe(alerts);
    expect(site.stages()).toEqual([]);
  });
});
