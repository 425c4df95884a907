// The real Hermes's Telegram gateway with the plugin. The tests share one gateway, in order.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { startJaeger } from '../peers.mjs';
import { API_KEY, PRIVATE } from './models.ts';
import {
  APPROVE,
  CAUSE_IS_KEY,
  eventually,
  FALLBACK,
  fieldsOf,
  NO_FALLBACK,
  PRIMARY,
  type Site,
  startSite,
} from './site.ts';
import { type FoundSpan, findingsIn, named, searchJaeger } from './traces.ts';

const CHOSEN = 'deepseek-v6';
const ASK = ['clarify', { question: `Which ${PRIVATE} plan?`, choices: [`${PRIVATE} one`, 'two'] }];

let gateway;
let site: Site;
let jaeger;

beforeAll(async () => {
  [site, jaeger] = await Promise.all([startSite(), startJaeger()]);
  await site.namespace.admit(jaeger.url);
  await site.cli('hermes', 'install');
  site.setVariables({ ...site.alertVariables, FALLBACK_ALERT_FORWARD: jaeger.url });
  gateway = await site.startGateway();
});
beforeEach(() => site.newStory());
afterAll(() => Promise.all([site?.close(), jaeger?.stop()]));

const alertsAbout = (spans: FoundSpan[]) =>
  site.alerts().filter(({ traces }) => traces.some(({ id }) => spans.some(({ traceId }) => traceId === id)));
const kindsAbout = (spans: FoundSpan[]) => alertsAbout(spans).map(({ kind }) => kind);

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

test('starts the stage before any turn, for the alerts that may be waiting', async () => {
  await eventually(() => expect(site.stages()).toHaveLength(1));
});

test('fails the test while it runs with other settings', async ({ onTestFinished }) => {
  site.setVariables({ FALLBACK_ALERT_DEBUG: '1' });
  onTestFinished(() => site.setVariables({ FALLBACK_ALERT_DEBUG: undefined }));
  await expect(site.cli('hermes', 'test')).rejects.toThrow('Run `hermes gateway restart`');
  site.setVariables({ FALLBACK_ALERT_DEBUG: undefined });
  await site.cli('hermes', 'test');
});

test('a session that starts on the fallback, for want of a key, is told, and recovers on the same route', async () => {
  const chat = await openChat();
  expect((await site.withoutKey({}, () => chat.turn())).asked).toEqual([FALLBACK]);
  await chat.turn();
  const spans = await chat.spans(2);
  expect(findingsIn(spans)).toEqual([`failover ${PRIMARY}>${FALLBACK}`, `recovery ${FALLBACK}>${PRIMARY}`]);
  const [refused, answered] = named(spans, `chat ${PRIMARY}`).map(({ tags }) => tags);
  const server = { 'server.address': answered['server.address'], 'server.port': answered['server.port'] };
  expect(refused).toMatchObject({ ...server, 'hermes.error.reason': 'auth' });
  await eventually(() => expect(site.kinds()).toEqual(['failover', 'recovery']));
  expect(fieldsOf(site.alerts()[0])).toMatch(CAUSE_IS_KEY);
});

test('a turn that cannot start for want of any credentials is told', async () => {
  const chat = await openChat();
  await site.withoutKey(NO_FALLBACK, () => chat.until('Hello', 'authentication failed'));
  await eventually(() => expect(site.alerts()).toMatchObject([{ kind: 'exhausted', silent: false }]));
  expect(fieldsOf(site.alerts()[0])).toMatch(CAUSE_IS_KEY);
  await chat.turn();
  // It was a turn of the very session that the next one is in.
  const outcomes = named(await chat.spans(2), 'invoke_agent').map(({ tags }) => tags['hermes.turn.outcome']);
  expect(outcomes).toEqual(['failed', 'completed']);
});

test('a revoked key with no fallback is told at the first failed turn', async ({ onTestFinished }) => {
  // A provider with no pool of keys, which Hermes 0.19 may go round for a minute.
  site.configure({ ...NO_FALLBACK, model: { provider: 'custom', api_key: API_KEY } });
  onTestFinished(() => site.configure());
  const chat = await openChat();
  await chat.turn();
  await chat.until(site.models.script({ fail: { [PRIMARY]: 401 } }).prompt, 'authentication failed');
  await eventually(() => expect(site.alerts()).toMatchObject([{ kind: 'exhausted', silent: false }]));
  expect(fieldsOf(site.alerts()[0])).toMatch(CAUSE_IS_KEY);
  await chat.spans(2);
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

describe('an approval prompt', () => {
  const delivery = async (chat) => named(await chat.spans(1), 'clarify.delivery').map(({ tags }) => tags);

  test('that is answered stays silent', async () => {
    const chat = await openChat();
    const turn = chat.turn({ tools: [APPROVE] });
    await eventually(() => expect(chat.cards).toHaveLength(1));
    chat.say('/deny');
    await turn;
    expect(await delivery(chat)).toMatchObject([{ 'clarify.kind': 'approval', 'clarify.outcome': 'answered' }]);
    expect(site.alerts()).toEqual([]);
  });

  test('that goes as text is told before it is answered, and only then', async () => {
    const chat = Object.assign(await openChat(), { refuseCard: async () => true });
    const turn = chat.turn({ tools: [APPROVE] });
    await eventually(() => expect(site.kinds()).toEqual(['clarify']));
    chat.say('/deny');
    await turn;
    expect(await delivery(chat)).toMatchObject([{ 'clarify.fallback': true, 'clarify.outcome': 'answered' }]);
    expect(site.kinds()).toEqual(['clarify']);
  });

  test('that cannot be delivered is told with its cause, while Hermes still waits', async () => {
    const chat = Object.assign(await openChat(), { blocked: true });
    const turn = chat.turn({ tools: [APPROVE] });
    await eventually(() => expect(site.kinds()).toEqual(['clarify']));
    expect(fieldsOf(site.alerts()[0])).toMatch(/approval.*the bot is blocked/is);
    chat.blocked = false;
    chat.say('/deny');
    await turn;
    const lost = { 'clarify.kind': 'approval', 'clarify.outcome': 'undelivered', 'clarify.disposition': 'failed' };
    expect(await delivery(chat)).toMatchObject([lost]);
  });
});

test('shares one stage with cron and a one-shot command, so that each failover is told once', async () => {
  let release;
  const script = { fail: { [PRIMARY]: 500 }, after: new Promise((resolve) => (release = resolve)) };
  const [job, oneShot] = [site.models.script(script), site.models.script(script)];
  const jobId = await site.createJob(job.prompt, '--name', 'Morning digest');
  const chat = await openChat();
  const all = Promise.all([chat.turn(script), site.hermes('cron', 'run', jobId), site.hermes('-z', oneShot.prompt)]);
  await eventually(() => expect([...job.asked, ...oneShot.asked]).toHaveLength(2));
  expect(site.stages()).toHaveLength(1);
  const releasedMs = Date.now();
  release();
  await all;

  await eventually(() => expect(site.alerts().length).toBeGreaterThanOrEqual(3));
  const spans = await eventually(async () => {
    const hits = (await searchJaeger(jaeger, { 'fallback.kind': 'failover' })).filter(
      ({ endMs }) => endMs > releasedMs,
    );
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
  expect(site.alerts().map(fieldsOf).join()).toContain('Morning digest');
});

test('a total outage is told within 15 s of the turn’s failure, while the user retries', async () => {
  const chat = await openChat();
  const told = eventually(() => {
    expect(site.alerts().map(({ kind }) => kind)).toContain('exhausted');
    return Date.now();
  });
  for (let turn = 1; turn <= 3; turn++) {
    await chat.turn({ fail: { [PRIMARY]: 503, [FALLBACK]: 503 } });
    await chat.spans(turn);
  }
  const [firstTurn] = named(await chat.spans(3), 'invoke_agent');
  expect(firstTurn.tags).toMatchObject({ 'hermes.turn.outcome': 'failed', error: true });
  expect((await told) - firstTurn.endMs).toBeLessThan(15_000);
  expect(site.alerts().filter(({ type }) => type === 'finding')).toMatchObject([{ kind: 'exhausted' }]);
  await eventually(() => expect(site.telegram.messages.at(-1).text).toContain(PRIMARY));
});

test('no prompt, question, answer, command, error message or key has left Hermes, and nothing was warned of', async () => {
  const spans = await searchJaeger(jaeger);
  expect(named(spans, 'clarify.delivery')).toHaveLength(8);
  const everything = JSON.stringify([spans, site.allAlerts(), site.telegram.messages, site.log()]);
  expect(everything).not.toMatch(new RegExp(`${PRIVATE}|${API_KEY}`));
  expect(readFileSync(`/proc/${site.stages()[0]}/environ`, 'utf8')).not.toContain(API_KEY);
  expect(site.log().filter((line) => !/The stage has (started|stopped)/.test(line))).toEqual([]);
});

test('replies go on with the stage frozen and Jaeger down, and a new stage tells what the dead one missed', async () => {
  const chat = await openChat();
  await jaeger.stop();
  const [frozen] = site.stages();
  process.kill(frozen, 'SIGSTOP');
  await chat.turn({ fail: { [PRIMARY]: 500 } });
  expect(site.alerts()).toEqual([]);
  process.kill(frozen, 'SIGKILL');
  await eventually(() => expect(site.alerts()).toMatchObject([{ kind: 'failover' }]));
});

test('leaves no stage behind, even after kill -9', async () => {
  expect(site.stages()).toHaveLength(1);
  await gateway.kill();
  await eventually(() => expect(site.stages()).toEqual([]));
});
