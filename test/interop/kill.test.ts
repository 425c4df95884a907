// The stage is killed again and again while clients send and its upstream flaps. SEED=N runs another schedule.
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ANTHROPIC, encode, OPENAI, request, span, turn } from '../support/otlp.mjs';
import { startServe } from '../support/process.mjs';
import { makeStateDir } from '../support/server.ts';
import { startTelegram } from '../support/telegram.ts';
import { startUpstream } from '../support/upstream.ts';

const SEED = Number(process.env.SEED ?? 1);
const KILLS = 16;
const LAST_KILLS = 12;
/** The stage's clock jumps this far at each restart, since an all-clear is told only after two quiet minutes. */
const DOWN_MS = 30_000;
const PATIENCE = { timeout: 60_000, interval: 100 };

/** Each has an environment of its own, so that their incidents are not told together. */
const APPS = [
  { model: 'gpt-4o', sessions: 1, send: 'protobuf' },
  { model: 'gpt-4.1', sessions: 1, send: 'json' },
  { model: 'o3', sessions: 2, send: 'gzip' },
  { model: 'gpt-5', sessions: 20, send: 'protobuf' },
  { model: 'o4-mini', sessions: 20, send: 'json' },
];

const PRINTERS = {
  protobuf: (body) => ({ body: encode(body), headers: { 'content-type': 'application/x-protobuf' } }),
  json: (body) => ({ body: JSON.stringify(body), headers: { 'content-type': 'application/json' } }),
  gzip: (body) => ({
    body: gzipSync(encode(body)),
    headers: { 'content-type': 'application/x-protobuf', 'content-encoding': 'gzip' },
  }),
};

const draw = (arbitrary, count) => fc.sample(fc.noBias(arbitrary), { seed: SEED, numRuns: count });
const between = (min, max) => fc.integer({ min, max });
const lifetimesMs = draw(between(0, 1_200), KILLS);
const flaps = draw(fc.tuple(fc.constantFrom('well', 'gone', 'silent', 429, 503), between(50, 1_500)), 100);
/** The life of the stage in which an app's primary begins to fail, and for how many turns of each session it does. */
const troubles = draw(fc.record({ life: between(1, 6), turns: between(1, 8) }), APPS.length);

function clockAhead(ms) {
  const code = `const Real = Date;
    globalThis.Date = class extends Real {
      constructor(...given) { super(...(given.length > 0 ? given : [Date.now()])); }
      static now() { return Real.now() + ${ms}; }
    };`;
  return ['--import', `data:text/javascript,${encodeURIComponent(code)}`];
}

const isAllClear = ({ kind, status }) => kind === 'recovery' && status === 'resolved';

function shifted(one, ms) {
  const shift = (nanos) => String(BigInt(nanos) + BigInt(ms) * 1_000_000n);
  return { ...one, startTimeUnixNano: shift(one.startTimeUnixNano), endTimeUnixNano: shift(one.endTimeUnixNano) };
}

async function startWebhook() {
  const incidents = [];
  const server = createServer(async (incoming, response) => {
    const alert = (await json(incoming).catch(() => undefined))?.alert;
    if (alert?.incident) incidents.push({ ...alert.incident, kind: alert.kind });
    response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}/`, incidents };
}

async function flap(upstream, going) {
  for (let index = 0; going(); index++) {
    const [mood, ms] = flaps[index % flaps.length];
    const over = sleep(ms);
    if (mood === 'gone') await upstream.stop().then(() => over.then(upstream.restart));
    else if (mood === 'silent') upstream.answerNext({ after: over });
    else if (mood !== 'well') upstream.answerNext({ status: mood });
    await over;
  }
}

/** Sends one request at a time, each until it is acknowledged. Resolves to the ids of its spans, in order. */
async function runApp({ model, sessions, send }, trouble, world) {
  const primary = { 'gen_ai.provider.name': 'openai', 'gen_ai.request.model': model };
  const acknowledged = [];
  for (let failing = trouble.turns; world.sending; await sleep(20)) {
    const fails = world.life >= trouble.life && acknowledged.length > 0 && failing-- > 0;
    const calls = fails ? [[primary, 429], [ANTHROPIC]] : [[primary]];
    const turns = Array.from({ length: sessions }, (_, index) => turn(`${model} ${index}`, calls));
    const spans = [...turns.flat(), span({ attributes: { prompt: 'x'.repeat(20_000) } })];
    // A turn's calls take up to 100 ms, and those of one session's turns must not overlap.
    if (fails) await sleep(150);
    const body = request(
      spans.map((one) => shifted(one, world.aheadMs)),
      { service: model, resource: { 'deployment.environment.name': model } },
    );
    while (!(await world.post(PRINTERS[send](body)))) await sleep(20);
    acknowledged.push(...spans.map(({ spanId }) => spanId));
  }
  return acknowledged;
}

test(`seed ${SEED}: every acknowledged span arrives, in order, and every incident is opened and resolved`, async () => {
  const stateDir = makeStateDir();
  const spooled = () => readdirSync(join(stateDir, 'spool')).length;
  const [upstream, webhook] = [await startUpstream(), await startWebhook()];
  const world = { life: 0, aheadMs: 0, sending: true, flapping: true, stage: undefined, post };
  const output = [];
  onTestFinished(async () => {
    Object.assign(world, { sending: false, flapping: false, post: async () => true });
    await Promise.all([kill(), upstream.stop()]);
  });

  async function post(init) {
    const response = await (world.stage &&
      fetch(`${world.stage.url}/v1/traces`, { method: 'POST', ...init }).catch(() => {}));
    return response && (await response.arrayBuffer().catch(() => {})) && response.ok;
  }
  async function start() {
    const options = { env: { FALLBACK_ALERT_WEBHOOK_URL: webhook.url }, nodeArgs: clockAhead(world.aheadMs) };
    world.stage = await startServe(['--forward', upstream.url, '--state-dir', stateDir], options);
  }
  async function kill() {
    const { stage } = world;
    world.stage = undefined;
    await stage?.stop('SIGKILL');
    output.push(stage?.output());
  }

  const apps = Promise.all(APPS.map((app, index) => runApp(app, troubles[index], world)));
  const flapping = flap(upstream, () => world.flapping);
  let killsWithBacklog = 0;
  for (const ms of lifetimesMs) {
    await start();
    await sleep(ms);
    await kill();
    if (spooled() > 0) killsWithBacklog++;
    world.life++;
    world.aheadMs += DOWN_MS;
  }
  await start();
  world.flapping = false;
  await flapping;
  // Time passes only by restarts, so they go on until every app has had its all-clear.
  const story = (app) => webhook.incidents.filter(({ service }) => service === app.model);
  while (world.life < KILLS + LAST_KILLS && APPS.some((app) => !story(app).some(isAllClear))) {
    await sleep(3_000);
    await kill();
    world.life++;
    world.aheadMs += 5 * DOWN_MS;
    await start();
  }

  world.sending = false;
  const acknowledged = await apps;
  await vi.waitUntil(() => spooled() === 0, PATIENCE);
  const arrived = [...new Set(upstream.spans().map(({ spanId }) => spanId))];
  for (const ids of acknowledged.map((list) => new Set(list)))
    expect(arrived.filter((id) => ids.has(id))).toEqual([...ids]);
  for (const app of APPS) {
    const told = story(app);
    expect.soft(new Set(told.map(({ id }) => id)).size, `${app.model}'s incidents`).toBe(1);
    // An alert that has waited says so if its incident is over by now, and one that was being sent at a kill comes twice.
    expect
      .soft(told.map(({ kind, status }) => `${kind}:${status}`).join(' '), app.model)
      .toMatch(/^(?=failover)(\w+:open )*(\w+:resolved )*recovery:resolved$/);
  }
  expect(killsWithBacklog).toBeGreaterThan(0);
  expect(output.join('')).not.toMatch(/set aside|cannot be used|internal error/i);
  console.log(
    `${arrived.length} spans arrived. ${killsWithBacklog} of ${KILLS} kills found a backlog. Lives: ${world.life + 1}.`,
  );
}, 300_000);

test('with only the Telegram variables set, a kill in mid-incident loses no alert, and the all-clear follows', async () => {
  const telegram = await startTelegram({ rateLimits: false });
  // The state home stands for the user's own, and the folder in it is the default one.
  const env = { ...telegram.env, XDG_STATE_HOME: makeStateDir() };
  let stage;
  let aheadMs = 0;
  onTestFinished(() => Promise.all([stage?.stop('SIGKILL'), telegram.close()]));
  async function restart(laterMs) {
    await stage?.stop('SIGKILL');
    aheadMs += laterMs;
    stage = await startServe([], { env, nodeArgs: clockAhead(aheadMs) });
  }
  async function play(...calls) {
    const body = request(turn('s1', calls).map((one) => shifted(one, aheadMs)));
    expect((await fetch(`${stage.url}/v1/traces`, { method: 'POST', ...PRINTERS.protobuf(body) })).status).toBe(200);
    await sleep(150);
  }

  await restart(0);
  await play([OPENAI]);
  telegram.failAll({ status: 502 });
  await play([OPENAI, 429], [ANTHROPIC]);
  await vi.waitUntil(() => telegram.requests.some(({ method }) => method === 'sendMessage'), PATIENCE);
  await stage.stop('SIGKILL');
  await telegram.heal();
  expect(telegram.messages).toEqual([]);

  await restart(DOWN_MS);
  const [alert] = await telegram.waitFor(1, PATIENCE.timeout);
  expect(alert.text).toContain('anthropic/claude-sonnet-4-5');
  expect(alert.silent).toBe(false);
  // A message whose answer the stage has not yet heard and saved would come twice.
  await sleep(2_000);

  await restart(DOWN_MS);
  await play([OPENAI]);
  await vi.waitUntil(() => telegram.messages.some(({ text }) => text.startsWith('✅')), PATIENCE);
  expect(telegram.messages.map(({ text }) => text.startsWith('✅'))).toEqual([false, true]);
}, 180_000);
