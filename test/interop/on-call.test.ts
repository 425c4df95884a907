import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { PrometheusExporter } from '@opentelemetry/exporter-prometheus';
import { MeterProvider } from '@opentelemetry/sdk-metrics';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { startNode } from '../support/alerts.ts';
import { startApp } from '../support/app.ts';
import { ANTHROPIC, newId, OPENAI, pairs, request, span, turn } from '../support/otlp.mjs';
import { freeAddresses, startServe } from '../support/process.mjs';
import { startReceiver } from '../support/receiver.ts';
import { findTools, startAlertmanager, startPrometheus } from './prometheus-stack.ts';

const PAGE = readFileSync('docs/on-call.md', 'utf8');
const CONFIG = readFileSync('examples/on-call/alertmanager.yml', 'utf8');
const NO_RECEIVER = '{ route: { receiver: none }, receivers: [{ name: none }] }';
const LOGIN = {
  user: 'ops',
  password: 'hush,hush',
  bcrypt: '$2b$04$iHlVvKHIMT89amHG2cfLMOJCvsn7zOr64G3yu8yts/pVLD2Oxsh8i',
};

const GPT = { ...OPENAI, 'gen_ai.response.model': 'gpt-4o-2024-08-06' };
const CLAUDE = {
  ...ANTHROPIC,
  'gen_ai.response.model': 'claude-sonnet-4-5-20250929',
  'gen_ai.usage.input_tokens': 100,
  'gen_ai.usage.output_tokens': 10,
};
const HEALTHY = [[GPT]];
const FAILOVER = [[OPENAI, 429], [CLAUDE]];
const EXHAUSTED = [
  [OPENAI, 503],
  [ANTHROPIC, 529],
];

const soon = (read, timeout = 30_000) => expect.poll(read, { timeout, interval: 250 });
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const inShort = ({ labels }) =>
  `${labels.service} ${labels.environment} ${labels.model ?? labels.alertname} ${labels.severity}`;
/** The first block of this language in the page that holds `word`. */
const blockWith = (language, word) =>
  [...PAGE.matchAll(new RegExp(`\`\`\`${language}\\n(.*?)\`\`\``, 'gs'))].find(([, code]) => code.includes(word))[1];

let tools;
beforeAll(() => {
  tools = findTools();
});

test('the page shows the shipped Alertmanager config, and amtool accepts it', () => {
  expect(blockWith('yaml', 'receivers:')).toBe(CONFIG);
  expect(`${execFileSync(tools.amtool, ['check-config', 'examples/on-call/alertmanager.yml'])}`).toContain('SUCCESS');
});

test('the shipped rules pass their promtool tests', () => {
  const output = execFileSync(tools.promtool, ['test', 'rules', 'test/interop/prometheus-rules.test.yml']);
  expect(`${output}`).toContain('SUCCESS');
});

test('fallback-alert test reaches an Alertmanager, and says when its password or path is wrong', async () => {
  const alertmanager = await startAlertmanager(tools, NO_RECEIVER, LOGIN);
  const run = (password, path = '') => {
    const env = { FALLBACK_ALERT_ALERTMANAGER_URL: `http://ops:${password}@${alertmanager.host}${path}` };
    return startNode(['dist/cli.mjs', 'test'], env).ended;
  };
  expect(await run('wrong')).toMatchObject({ code: 1, stderr: expect.stringMatching(/401.*user and password/) });
  expect(await run(LOGIN.password, '/am')).toMatchObject({ code: 1, stderr: expect.stringMatching(/404.*base URL/) });
  expect(await alertmanager.alerts()).toEqual([]);
  expect(await run(LOGIN.password)).toMatchObject({ code: 0, stderr: '' });
  expect(await alertmanager.alerts()).toMatchObject([{ labels: { alertname: 'FallbackAlertTest' } }]);
});

// It takes over two minutes of real time, which is how long good news must hold before an incident is resolved.
test("in an outage only production's down pages, a silence holds it back, and it resolves", {
  timeout: 420_000,
}, async () => {
  const receiver = await startReceiver();
  const config = CONFIG.replace(/https:\/\/(\w+)\.example\/alerts/g, `${receiver.url}/$1`).replace(
    /(group_wait|group_interval): \w+/g,
    '$1: 1s',
  );
  expect(config).not.toContain('https:');
  const [first, second] = await Promise.all([
    startAlertmanager(tools, config),
    startAlertmanager(tools, NO_RECEIVER, LOGIN),
  ]);
  const serve = await startServe([], {
    env: {
      FALLBACK_ALERT_ALERTMANAGER_URL: `${first.url},http://ops:${LOGIN.password}@${second.host}`,
      FALLBACK_ALERT_JAEGER_URL: 'https://jaeger.example',
    },
  });
  onTestFinished(() => serve.stop());
  const { query } = await startPrometheus(tools, new URL(serve.url).host);

  async function post(service, environment, spans) {
    const body = request(spans, { service });
    body.resourceSpans[0].resource.attributes.push(...pairs({ 'deployment.environment.name': environment }));
    const headers = { 'content-type': 'application/json' };
    const reply = await fetch(`${serve.url}/v1/traces`, { method: 'POST', headers, body: JSON.stringify(body) });
    expect(reply.status).toBe(200);
  }
  const play = (service, environment, count, calls) =>
    post(service, environment, Array.from({ length: count }, () => turn(newId(4), calls)).flat());
  const notified = (name, status) =>
    receiver.posts
      .filter(({ url }) => url === `/${name}`)
      .flatMap(({ body }) => body.alerts.filter((alert) => alert.status === status));
  const heard = (name, status = 'firing') => [...new Set(notified(name, status).map(inShort))].sort();
  const owners = [
    ['support-bot', 'production'],
    ['support-bot', 'staging'],
    ['search', 'production'],
  ];
  const DOWN = 'support-bot production gpt-4o critical';

  // The page's own command makes the silence.
  const amtool = (command) => {
    const script = command.replace(/^amtool/, '"$0"').replace('http://alertmanager:9093', first.url);
    return `${execFileSync('sh', ['-c', script, tools.amtool])}`.trim();
  };
  const silence = amtool(blockWith('sh', 'amtool silence add'));

  // All is well. Then the primary fails everywhere, and then support-bot's fallback fails too.
  for (const owner of owners) await play(...owner, 5, HEALTHY);
  await sleep(1000);
  for (const owner of owners) await play(...owner, 15, FAILOVER);
  await soon(() => heard('chat')).toContain('support-bot staging gpt-4o warning');
  for (const owner of owners.slice(0, 2)) await play(...owner, 20, EXHAUSTED);
  const question = { 'clarify.disposition': 'failed', 'clarify.outcome': 'undelivered', 'session.id': 's1' };
  await post('search', 'production', [span({ name: 'clarify.delivery', attributes: question })]);

  const firing = [
    'search production QuestionUndelivered warning',
    'search production gpt-4o warning',
    DOWN,
    'support-bot staging gpt-4o critical',
  ];
  for (const member of [first, second])
    await soon(async () => (await member.alerts()).map(inShort).sort()).toEqual(firing);
  await soon(() => heard('chat')).toEqual(expect.arrayContaining(firing.filter((one) => one !== DOWN)));
  await soon(() => heard('chat', 'resolved')).toContain('support-bot staging gpt-4o warning');

  await sleep(3000);
  const held = (await first.alerts()).find((alert) => inShort(alert) === DOWN);
  expect(held).toMatchObject({
    receivers: [{ name: 'pager' }],
    status: { state: 'suppressed', silencedBy: [silence] },
  });
  expect(heard('pager')).toEqual([]);

  amtool(blockWith('sh', 'amtool silence expire').replace('SILENCE_ID', silence));
  await soon(() => heard('pager')).toEqual([DOWN]);
  expect(notified('pager', 'firing')[0]).toMatchObject({
    annotations: { summary: expect.stringContaining('is down'), description: expect.stringContaining('35 sessions') },
    generatorURL: expect.stringMatching(/^https:\/\/jaeger\.example\/trace\/\w{32}/),
  });

  // Every series was born in a burst, and rate() scales what it sees to its window, so the ratios are only near.
  const near = (value) => expect.closeTo(value, 1);
  await soon(() => query(blockWith('promql', 'outcome="failed"'), 'service', 'environment', 'model')).toEqual({
    'support-bot production gpt-4o': near(35 / 40),
    'support-bot production claude-sonnet-4-5': near(20 / 35),
    'support-bot staging gpt-4o': near(35 / 40),
    'support-bot staging claude-sonnet-4-5': near(20 / 35),
    'search production gpt-4o': near(15 / 20),
    'search production claude-sonnet-4-5': 0,
  });
  const ours = 'service="support-bot", environment="production"';
  expect(await query(`fallback_alert_calls_total{${ours}} > 0`, 'model', 'outcome', 'reason')).toEqual({
    'gpt-4o answered ': 5,
    'gpt-4o failed rate_limit': 15,
    'gpt-4o failed overloaded': 20,
    'claude-sonnet-4-5 answered ': 15,
    'claude-sonnet-4-5 failed overloaded': 20,
  });
  const burst = await query(`increase(fallback_alert_findings_total{${ours}, kind="exhausted"}[5m])`);
  expect(burst['']).toBeGreaterThanOrEqual(20);
  expect(await query(`fallback_alert_fallback_tokens_total{${ours}}`, 'type')).toEqual({ input: 1500, output: 150 });
  expect(await query('ALERTS{alertstate="firing"}', 'alertname', 'service', 'environment', 'severity')).toEqual({
    'ModelIncident support-bot production critical': 1,
    'ModelIncident support-bot staging critical': 1,
    'ModelIncident search production warning': 1,
  });

  // Production's primary answers again, while staging and search stay as they were.
  const isOver = async () => {
    await play('support-bot', 'production', 5, HEALTHY);
    return (await query(`sum(fallback_alert_incidents{${ours}})`))[''] === 0;
  };
  await expect.poll(isOver, { timeout: 300_000, interval: 2000 }).toBe(true);
  await soon(() => heard('pager', 'resolved')).toEqual([DOWN]);
  expect(heard('pager')).toEqual([DOWN]);
  for (const member of [first, second]) {
    await soon(async () => (await member.alerts()).map(inShort).sort()).toEqual(firing.filter((one) => one !== DOWN));
  }
  // What still fires has been sent again, or it would by now be less than three minutes from its end.
  for (const { endsAt } of await first.alerts()) expect(Date.parse(endsAt) - Date.now()).toBeGreaterThan(200_000);

  const page = await (await fetch(`${serve.url}/metrics`)).text();
  execFileSync(tools.promtool, ['check', 'metrics'], { input: page });
  expect(serve.output()).toMatch(/^.*Listening on .*Alertmanager.*\n$/);
});

test("a burst of five shows in increase() through the SDK's own Prometheus exporter", async () => {
  const [target] = await freeAddresses(1);
  const [host, port] = target.split(':');
  const meterProvider = new MeterProvider({ readers: [new PrometheusExporter({ host, port: Number(port) })] });
  onTestFinished(() => meterProvider.shutdown());
  const app = startApp({ meterProvider });
  const { query } = await startPrometheus(tools, target);

  for (let index = 0; index < 5; index++) {
    app.turn(`s${index}`, ['openai/gpt-4o', { fails: 429 }], 'anthropic/claude-sonnet-4-5');
  }
  for (const series of ['calls_total{outcome="failed"}', 'findings_total{kind="failover"}', 'fallback_calls_total']) {
    await soon(async () => (await query(`sum(increase(fallback_alert_${series}[5m]))`))['']).toBeGreaterThanOrEqual(5);
  }
});
