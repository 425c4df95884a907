import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import {
  ANTHROPIC,
  attributesOf,
  encode,
  failoverTurn,
  OPENAI,
  request,
  span,
  spansOf,
  turn,
} from '../support/otlp.mjs';
import { startServe } from '../support/process.mjs';
import { callGrpc, makeStateDir } from '../support/server.ts';
import { startTelegram } from '../support/telegram.ts';
import { startUpstream } from '../support/upstream.ts';
import {
  buildCollector,
  buildJaeger,
  installPython,
  startBalancer,
  startCollector,
  startJaeger,
  startShippedCollector,
} from './peers.mjs';

/** The upstream's refusals then reach the client. */
const NO_SPOOL = ['--state-dir', 'off'];
const PATIENCE = { timeout: 60_000, interval: 100 };
let python;

beforeAll(async () => {
  await buildCollector();
  await buildJaeger();
  python = await installPython();
});

async function forThisTest(starting) {
  const started = await starting;
  onTestFinished(() => (started.close ? started.close() : started.stop('SIGKILL')));
  return started;
}

/** What docker-compose.yml starts. */
async function startStack() {
  const telegram = await forThisTest(startTelegram());
  const jaeger = await forThisTest(startJaeger());
  const env = { ...telegram.env, FALLBACK_ALERT_JAEGER_URL: jaeger.queryUrl, FALLBACK_ALERT_STATE_DIR: makeStateDir() };
  const startStage = (...args) => forThisTest(startServe(['--forward', jaeger.url, ...args], { env }));
  const stage = await startStage();
  const collector = await forThisTest(startShippedCollector(stage.url));
  return { telegram, jaeger, stage, collector, startStage };
}

const run = (command, args, env) => promisify(execFile)(command, args, { env: { ...process.env, ...env } });
const runDemo = (args, env) => run(process.execPath, ['examples/demo/main.mjs', ...args], env);

async function post(url, spans) {
  const headers = { 'content-type': 'application/x-protobuf' };
  const response = await fetch(`${url}/v1/traces`, { method: 'POST', headers, body: encode(request(spans)) });
  await response.arrayBuffer();
  expect(response.status).toBe(200);
}

/** The first of the stage's metrics whose name, after `fallback_alert_`, and labels start like this. */
async function metric({ url }, start) {
  const lines = (await (await fetch(`${url}/metrics`)).text()).split('\n');
  return Number(
    lines
      .find((line) => line.startsWith(`fallback_alert_${start}`))
      ?.split(' ')
      .at(-1),
  );
}

/** Resolves to a trace's spans, once Jaeger has this many. */
function traceIn({ queryUrl }, traceId, count) {
  return vi.waitFor(async () => {
    const { result } = await (await fetch(`${queryUrl}/api/v3/traces/${traceId}`)).json();
    expect(spansOf(result).length).toBe(count);
    return spansOf(result);
  }, PATIENCE);
}

/** Searches as Jaeger's UI does, and then fetches the one trace found. Resolves to the spans that have the tag. */
function search({ queryUrl }, service, key, value) {
  return vi.waitFor(async () => {
    const query = new URLSearchParams({ service, tags: JSON.stringify({ [key]: value }) });
    const { data } = await (await fetch(`${queryUrl}/api/traces?${query}`)).json();
    expect(data).toHaveLength(1);
    const { result } = await (await fetch(`${queryUrl}/api/v3/traces/${data[0].traceID}`)).json();
    const tagged = spansOf(result).filter((span) => String(attributesOf(span)[key]) === value);
    expect(tagged).not.toEqual([]);
    return tagged;
  }, PATIENCE);
}

async function expectFailover({ jaeger, telegram }, service) {
  const spans = await search(jaeger, service, 'fallback.kind', 'failover');
  expect(spans.map(attributesOf)).toMatchObject([
    { 'fallback.from.provider': 'openai', 'fallback.to.provider': 'anthropic', 'fallback.reason': 'rate_limit' },
  ]);
  const alert = await vi.waitUntil(() => telegram.messages.find(({ text }) => /rate.limit/i.test(text)), PATIENCE);
  for (const part of [service, 'anthropic/claude-sonnet-4-5', spans[0].traceId]) expect(alert.raw).toContain(part);
}

async function expectLateFailure({ jaeger, telegram }) {
  await search(jaeger, 'support-bot', 'clarify.late_failure', 'true');
  await vi.waitUntil(() => telegram.messages.some(({ text }) => /late failure/i.test(text)), PATIENCE);
}

describe('a Python agent', () => {
  it.each([
    ['collector', 'http/protobuf'],
    ['collector', 'grpc'],
    ['stage', 'http/protobuf'],
    ['stage', 'grpc'],
  ])('that exports to the %s over %s gets its alert, and its failover into Jaeger', async (target, protocol) => {
    const stack = await startStack();
    const { stderr } = await run(python, ['examples/python/agent.py'], {
      OTEL_EXPORTER_OTLP_PROTOCOL: protocol,
      OTEL_EXPORTER_OTLP_ENDPOINT: protocol === 'grpc' ? `http://${stack[target].grpc}` : stack[target].url,
    });
    expect(stderr).toBe('');
    await expectFailover(stack, 'python-agent');
  });
});

describe('the Node demo', () => {
  it('gets its alerts and annotations from the stage', async () => {
    const stack = await startStack();
    await runDemo(['--no-processor'], { OTEL_EXPORTER_OTLP_ENDPOINT: stack.collector.url });
    await expectFailover(stack, 'support-bot');
    await expectLateFailure(stack);
  });

  it('gets them from the SDK processor, exporting straight to Jaeger', async () => {
    const [telegram, jaeger] = [await forThisTest(startTelegram()), await forThisTest(startJaeger())];
    await runDemo(['--live'], { ...telegram.env, OTEL_EXPORTER_OTLP_ENDPOINT: jaeger.url });
    await expectFailover({ telegram, jaeger }, 'support-bot');
    await expectLateFailure({ telegram, jaeger });
  });
});

describe('the stack', () => {
  it('shows a late verdict in Jaeger as a marker under its call', async () => {
    const { stage, jaeger } = await startStack();
    const [first, last, root] = turn('s1', [
      [OPENAI, 429],
      [ANTHROPIC, 529],
    ]);
    await post(stage.url, [first, last]);
    await post(stage.url, [root]);
    const spans = await search(jaeger, 'support-bot', 'fallback.kind', 'exhausted');
    expect(spans).toMatchObject([{ name: 'fallback.marker', parentSpanId: last.spanId }]);
  });

  it('sees every failover while Jaeger is down, and has each span there when it is back, though killed meanwhile', async () => {
    const { telegram, jaeger, stage, collector, startStage } = await startStack();
    await jaeger.stop();
    const turns = Array.from({ length: 15 }, () => failoverTurn());
    for (const [index, spans] of turns.entries()) {
      await post(collector.url, spans);
      await vi.waitUntil(async () => (await metric(stage, 'serve_requests_total')) === index + 1, PATIENCE);
    }
    expect(await metric(stage, 'serve_spool_requests')).toBe(15);
    expect(await metric(stage, 'findings_total{kind="failover"')).toBe(15);
    await telegram.waitFor(1);

    await stage.stop('SIGKILL');
    turns.push(failoverTurn());
    await post(collector.url, turns.at(-1));
    const again = await startStage('--listen', new URL(stage.url).host);
    await vi.waitUntil(async () => (await metric(again, 'findings_total{kind="failover"')) === 1, PATIENCE);

    const back = await forThisTest(startJaeger(jaeger.addresses));
    for (const [, answered] of turns) {
      const spans = await traceIn(back, answered.traceId, 3);
      expect(attributesOf(spans.find(({ spanId }) => spanId === answered.spanId))['fallback.kind']).toBe('failover');
    }
  });

  it.each(['gRPC', 'HTTP'])('takes a batch with 30 MiB of prompts over %s', async (transport) => {
    const stack = await startStack();
    const [failed, answered, root] = failoverTurn();
    const prompt = 'x'.repeat(2 ** 20);
    const large = Array.from({ length: 30 }, () => span({ traceId: root.traceId, attributes: { prompt } }));
    const spans = [failed, answered, ...large, root];
    if (transport === 'HTTP') await post(stack.collector.url, spans);
    else expect(await callGrpc(stack.collector.grpc, request(spans))).toBeInstanceOf(Buffer);
    await stack.telegram.waitFor(1, PATIENCE.timeout);
    const stored = await traceIn(stack.jaeger, root.traceId, spans.length);
    expect(stored.filter((one) => attributesOf(one).prompt === prompt)).toHaveLength(30);
  });

  it("has its state folder, in Docker, on a volume that the image's user owns", () => {
    const [compose, dockerfile] = ['docker-compose.yml', 'Dockerfile'].map((name) => readFileSync(name, 'utf8'));
    const [, folder] = /FALLBACK_ALERT_STATE_DIR: (\S+)/.exec(compose);
    expect(compose).toContain(`- state:${folder}\n`);
    expect(dockerfile).toContain(`chown ${/^USER (\d+:\d+)$/m.exec(dockerfile)[1]} ${folder}\n`);
  });

  it('has health checks, in Docker, that no proxy can take over', () => {
    const checks = readFileSync('docker-compose.yml', 'utf8').match(/^ +test: .*/gm);
    expect(checks).toEqual(Array(2).fill(expect.stringContaining('wget, -Y, "off",')));
  });

  it('loses no acknowledged span when the upstream, and then the stage, restart under load', async () => {
    const upstream = await forThisTest(startUpstream());
    const stage = await forThisTest(startServe(['--forward', upstream.url, ...NO_SPOOL]));
    const collector = await forThisTest(startShippedCollector(stage.url));
    const acknowledged = [];
    const sendUntil = async (done) => {
      while (!(await done())) {
        const spans = Array.from({ length: 10 }, () => failoverTurn()).flat();
        await post(collector.url, spans);
        acknowledged.push(...spans.map(({ spanId }) => spanId));
      }
    };
    const retries = () => collector.output().match(/Will retry the request/g)?.length ?? 0;
    const outage = async (stop, start) => {
      const [retriesBefore, requestsBefore] = [retries(), upstream.requests.length];
      await Promise.all([stop(), sendUntil(() => retries() > retriesBefore)]);
      await Promise.all([start(), sendUntil(() => upstream.requests.length > requestsBefore + 2)]);
    };

    await sendUntil(() => upstream.requests.length > 1);
    await outage(upstream.stop, upstream.restart);
    const again = ['--forward', upstream.url, '--listen', new URL(stage.url).host, ...NO_SPOOL];
    await outage(stage.stop, () => forThisTest(startServe(again)));
    await vi.waitFor(
      () => {
        const arrived = new Set(upstream.spans().map(({ spanId }) => spanId));
        expect(acknowledged.filter((id) => !arrived.has(id)).length).toBe(0);
      },
      { ...PATIENCE, interval: 1_000 },
    );
    expect(acknowledged.length).toBeGreaterThan(1_000);
  });
});

describe("the Collector's gRPC exporter", () => {
  it('waits as long as the upstream asked, and then delivers', async () => {
    const upstream = await forThisTest(startUpstream());
    const stage = await forThisTest(startServe(['--forward', upstream.url, ...NO_SPOOL]));
    const settings = { endpoint: stage.grpc, tls: { insecure: true }, retry_on_failure: { initial_interval: '10ms' } };
    const collector = await forThisTest(startCollector('otlp_grpc', settings));
    upstream.answerNext({ status: 429, headers: { 'retry-after': '2' } });
    await post(collector.url, failoverTurn());
    await vi.waitUntil(() => upstream.spans().length, PATIENCE);
    expect(collector.output()).toContain('Throttle (2s)');
    expect(upstream.spans().map((span) => attributesOf(span)['fallback.kind'])).toEqual([
      undefined,
      'failover',
      undefined,
    ]);
  });
});

describe('the load-balancing example', () => {
  it('gives each replica whole traces, takes large prompts, and loses nothing when a replica is killed', async () => {
    const upstreams = [await forThisTest(startUpstream()), await forThisTest(startUpstream())];
    const stages = await Promise.all(upstreams.map(({ url }) => forThisTest(startServe(['--forward', url]))));
    const balancer = await forThisTest(startBalancer(stages.map(({ grpc }) => grpc)));
    const sent = [];
    const send = async (extra = []) => {
      const spans = [...Array.from({ length: 40 }, () => failoverTurn()).flat(), ...extra];
      expect(await callGrpc(balancer.grpc, request(spans))).toBeInstanceOf(Buffer);
      sent.push(...spans);
    };
    const arrived = () => new Map(upstreams.flatMap(({ spans }) => spans()).map((one) => [one.spanId, one]));

    await send([span({ attributes: { prompt: 'x'.repeat(5 * 2 ** 20) } })]);
    await vi.waitUntil(() => arrived().size === sent.length, PATIENCE);
    await stages[0].stop('SIGKILL');
    await send();
    await vi.waitUntil(() => balancer.output().includes('Will retry the request'), PATIENCE);
    await forThisTest(startServe(['--forward', upstreams[0].url, '--grpc-listen', stages[0].grpc]));
    await vi.waitUntil(() => arrived().size === sent.length, PATIENCE);

    const [first, second] = upstreams.map(({ spans }) => new Set(spans().map(({ traceId }) => traceId)));
    expect(Math.min(first.size, second.size)).toBeGreaterThan(0);
    expect([...first].filter((traceId) => second.has(traceId))).toEqual([]);
    expect([...arrived().values()].filter((one) => attributesOf(one)['fallback.kind'] === 'failover')).toHaveLength(80);
  });
});
