// `serve` beside the real Collector, by the CPU time of each process. Needs Linux and Go. Alone: node bench/serve.mjs
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Agent, request } from 'undici';
import { startCollector } from '../test/interop/peers.mjs';
import { startServe } from '../test/support/process.mjs';
import './environment.mjs';
import { BATCH, createLoad, tally } from './serve-load.mjs';

/** Until the JIT has settled, and all 10,000 sessions are known. */
const WARM_UP_REQUESTS = 1_400;
const ROUNDS = Number(process.env.ROUNDS ?? 3);
const CLIENTS = 4;
const TIMED_REQUESTS = 100;
const MODES = {
  plain: { requests: 400, leastRatio: 1.1 },
  gzip: { requests: 120, gzip: true, leastRatio: 1.3 },
  json: { requests: 200, json: true, leastRatio: 0.5 },
};
/** The most peak memory that `serve` may take, against the Collector's. */
const MOST_MEMORY_RATIO = 2;

const dispatcher = new Agent();
const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1];
const median = (values) => quantile(values, 0.5);

/** User and system time, of all threads. */
function cpuSeconds(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ');
  return (Number(fields[11]) + Number(fields[12])) / Number(execFileSync('getconf', ['CLK_TCK']));
}

function peakMiB(pid) {
  return Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;
}

/** The upstream, and the webhook that takes the alerts. */
async function startSink() {
  const sink = { bodies: [], alerts: 0 };
  const server = createServer((incoming, response) => {
    const chunks = [];
    incoming.on('data', (chunk) => chunks.push(chunk));
    incoming.on('end', () => {
      if (incoming.url === '/alerts') sink.alerts++;
      else sink.bodies.push(Buffer.concat(chunks));
      response.writeHead(200, { 'content-type': incoming.headers['content-type'] }).end();
    });
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return Object.assign(sink, { url: `http://127.0.0.1:${server.address().port}`, stop: () => server.close() });
}

async function post(url, body, { json, gzip }) {
  const headers = {
    'content-type': json ? 'application/json' : 'application/x-protobuf',
    'content-encoding': gzip ? 'gzip' : undefined,
  };
  const response = await request(`${url}/v1/traces`, { method: 'POST', headers, body, dispatcher });
  await response.body.dump();
  assert.equal(response.statusCode, 200);
}

/** Sends the requests through one process, and returns those that came out. */
async function relay(target, sink, bodies, mode) {
  const queue = bodies.values();
  const client = async () => {
    for (const body of queue) await post(target.url, body, mode);
  };
  await Promise.all(Array.from({ length: CLIENTS }, client));
  // The Collector answers before it has forwarded.
  for (let waits = 0; sink.bodies.length < bodies.length && waits < 3_000; waits++) await sleep(10);
  return sink.bodies.splice(0);
}

/** Returns spans per CPU second, and throws unless what came out is as expected. */
async function measure(target, sink, bodies, mode, expected) {
  const before = cpuSeconds(target.pid);
  const relayed = await relay(target, sink, bodies, mode);
  const seconds = cpuSeconds(target.pid) - before;
  assert.deepEqual(tally(relayed, mode), expected);
  return (bodies.length * BATCH) / seconds;
}

/** One request at a time, through `serve` and straight to the sink by turns. */
async function addedLatency(serve, sink, next, mode) {
  const time = async (url, body) => {
    const start = performance.now();
    await post(url, body, mode);
    return performance.now() - start;
  };
  const added = [];
  for (let i = 0; i < TIMED_REQUESTS; i++) {
    const body = next();
    added.push((await time(serve.url, body)) - (await time(sink.url, body)));
    sink.bodies.length = 0;
  }
  return { median: median(added), p99: quantile(added, 0.99) };
}

async function benchMode(mode, nodeArgs) {
  const running = [];
  const keep = async (starting) => running[running.push(await starting) - 1];
  try {
    const sink = await keep(startSink());
    const env = { FALLBACK_ALERT_WEBHOOK_URL: `${sink.url}/alerts` };
    const serve = await keep(startServe(['--forward', sink.url], { env, nodeArgs }));
    const settings = {
      endpoint: sink.url,
      compression: mode.gzip ? 'gzip' : 'none',
      encoding: mode.json ? 'json' : 'proto',
    };
    const collector = await keep(startCollector('otlp_http', settings));

    const next = createLoad(mode);
    for (let count = 0; count < WARM_UP_REQUESTS; count += mode.requests) {
      const bodies = Array.from({ length: mode.requests }, next);
      for (const target of [serve, collector]) await relay(target, sink, bodies, mode);
    }
    const rounds = [];
    while (rounds.length < ROUNDS) {
      const bodies = Array.from({ length: mode.requests }, next);
      const sent = tally(bodies, mode);
      const ours = await measure(serve, sink, bodies, mode, { ...sent, annotated: bodies.length });
      const theirs = await measure(collector, sink, bodies, mode, sent);
      rounds.push({ ours, theirs });
    }
    assert.ok(sink.alerts > 0, 'no alert arrived');
    const [ours, theirs] = [median(rounds.map((one) => one.ours)), median(rounds.map((one) => one.theirs))];
    // Before the latency is measured, so that both have had the same requests.
    const peak = { serve: peakMiB(serve.pid), collector: peakMiB(collector.pid) };
    return {
      serve: ours,
      collector: theirs,
      ratio: ours / theirs,
      leastRatio: mode.leastRatio,
      peakMiB: peak,
      memoryRatio: peak.serve / peak.collector,
      mostMemoryRatio: MOST_MEMORY_RATIO,
      addedLatencyMs: await addedLatency(serve, sink, next, mode),
    };
  } finally {
    for (const one of running.reverse()) await one.stop();
  }
}

/**
 * For each of `plain`, `gzip` and `json`: `serve` and `collector` in spans per CPU second, their `ratio` and its
 * target `leastRatio`; `peakMiB` (`serve`, `collector`), their `memoryRatio` and its target `mostMemoryRatio`; and
 * `addedLatencyMs` (`median`, `p99`) for a request of 512 spans.
 */
export async function benchServe({ modes = Object.keys(MODES), nodeArgs = [] } = {}) {
  const results = {};
  for (const name of modes) results[name] = await benchMode(MODES[name], nodeArgs);
  return results;
}

// Arguments name the modes to run. Those that start with "--" go to the server's Node, such as --cpu-prof.
// ROUNDS=1 makes a quick run.
if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const args = process.argv.slice(2);
  const modes = args.filter((arg) => !arg.startsWith('--'));
  const nodeArgs = args.filter((arg) => arg.startsWith('--'));
  const results = await benchServe({ modes: modes.length > 0 ? modes : undefined, nodeArgs });
  const row = ({ serve, collector, ratio, addedLatencyMs, peakMiB, memoryRatio }) => ({
    'spans/CPU s': Math.round(serve),
    Collector: Math.round(collector),
    ratio: Number(ratio.toFixed(2)),
    'added ms': Number(addedLatencyMs.median.toFixed(1)),
    'p99 ms': Number(addedLatencyMs.p99.toFixed(1)),
    'peak MiB': Math.round(peakMiB.serve),
    "Collector's": Math.round(peakMiB.collector),
    'memory ratio': Number(memoryRatio.toFixed(2)),
  });
  console.table(Object.fromEntries(Object.entries(results).map(([name, result]) => [name, row(result)])));
  const misses = (one) => one.ratio < one.leastRatio || one.memoryRatio > one.mostMemoryRatio;
  if (Object.values(results).some(misses)) process.exitCode = 1;
}
