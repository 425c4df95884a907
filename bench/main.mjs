// npm run bench [-- spans flight blocks memory latency import serve]. Exits with 1 if a figure is over its limit.
import { execFile, fork } from 'node:child_process';
import { once } from 'node:events';
import { cpSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { STATE_HOME } from './environment.mjs';
import { RECORDINGS } from './recorded.mjs';

/** Fresh pairs of processes even out the compiler's luck. */
const PAIRS = Number(process.env.PAIRS ?? 3);
const ROUNDS = 5;

const path = (name) => fileURLToPath(new URL(name, import.meta.url));
const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1];
const median = (values) => quantile(values, 0.5);
const node = async (...args) => JSON.parse((await promisify(execFile)(process.execPath, args)).stdout);

async function times(count, run) {
  const results = [];
  while (results.length < count) results.push(await run());
  return results;
}

function report(measure, figure, holds) {
  if (holds === false) process.exitCode = 1;
  console.log(`${measure.padEnd(56)} ${figure}${holds === false ? '  OVER THE LIMIT' : ''}`);
}

async function startSide(args) {
  const child = fork(path('span-cost.mjs'), args);
  const died = once(child, 'exit').then(([code]) => Promise.reject(new Error(`${args.join(' ')} exited with ${code}`)));
  const reply = async () => (await Promise.race([once(child, 'message'), died]))[0];
  await reply();
  return { round: () => child.send('round') && reply(), stop: () => child.disconnect() };
}

/** Microseconds of CPU a span on each side, and their ratio, from rounds that alternate. */
async function compare(measure, limit, baselineArgs, ourArgs) {
  const pairs = await times(PAIRS, async () => {
    const sides = await Promise.all([baselineArgs, ourArgs].map(startSide));
    const rounds = await times(ROUNDS, async () => [await sides[0].round(), await sides[1].round()]);
    for (const side of sides) side.stop();
    return rounds;
  });
  const rounds = pairs.flat();
  const ratio = median(rounds.map(([baseline, ours]) => ours / baseline));
  const [baseline, ours] = [0, 1].map((side) => median(rounds.map((round) => round[side])).toFixed(2));
  report(
    measure,
    `${ratio.toFixed(2)}× (${ours} µs against ${baseline}${limit ? `; limit ${limit}×` : ''})`,
    !limit || ratio <= limit,
  );
}

const PARTS = {
  async spans() {
    const sides = (load) => ['baseline', 'ours'].map((side) => [load, side, '10000']);
    await compare('A span that is not a call', 1.12, ...sides('plain'));
    await compare('The same, while its trace has calls waiting', 1.12, ...sides('waiting'));
    await compare('A call, 10,000 sessions', 2.5, ...sides('call'));
    await compare('A request with three calls, 10,000 sessions', 2.5, ...sides('turn'));
    await compare('A request with a router and a main model', undefined, ...sides('router'));
    await compare(
      'A call at 100,000 sessions, against 10,000',
      1.3,
      ['call', 'ours', '10000'],
      ['call', 'ours', '100000'],
    );
  },

  async flight() {
    for (const library of Object.keys(RECORDINGS)) {
      const [one, many] = ['1', '1000'].map((inFlight) => [library, 'ours', '10000', inFlight]);
      await compare(`1,000 in flight against one, ${library}`, 1.7, one, many);
    }
  },

  async blocks() {
    const stored = join(STATE_HOME, 'stored');
    await node(path('blocks.mjs'), 'store', stored);
    let copies = 0;
    function copyOfStored() {
      const copy = `${stored}-${++copies}`;
      cpSync(stored, copy, { recursive: true });
      return copy;
    }
    for (const [when, argsOf] of [
      ['in a mass outage', () => ['outage']],
      ['in one with answers from a fallback', () => ['outage-with-fallback']],
      ['at a start with 100,000 sessions', () => ['start', copyOfStored()]],
      ['at the first fallback', () => ['first']],
    ]) {
      const longestMs = median(await times(3, () => node(path('blocks.mjs'), ...argsOf())));
      report(`Longest block ${when}`, `${longestMs.toFixed(0)} ms (limit 100)`, longestMs <= 100);
    }
  },

  async memory() {
    const measure = (what) => node('--expose-gc', path('memory.mjs'), what);
    // A heap's size does not depend on what else is running.
    const soaking = measure('soak');
    for (const [what, where] of [
      ['steady', 'on its primary'],
      ['sliced', 'whose id was cut from 20 kB'],
      ['fallback', 'on a fallback'],
    ]) {
      const bytes = await measure(what);
      report(`Memory for a session ${where}`, `${bytes.toFixed(0)} B (limit 1,000)`, bytes <= 1_000);
    }
    const { first, last } = await soaking;
    const sizes = `${(last / 1e6).toFixed(1)} MB against ${(first / 1e6).toFixed(1)}`;
    report(
      'Heap after 1.2 million spans, against half a million',
      `${(last / first).toFixed(2)}× (${sizes}; limit 1.1×)`,
      last <= 1.1 * first,
    );
  },

  async latency() {
    const runs = await times(30, () => node(path('alert-latency.mjs')));
    // The first alert waits for the HTTP client and the price list, which an app that never alerts does not load.
    for (const [which, limitMs] of Object.entries({ first: 400, second: 100 })) {
      const [p50, most] = [0.5, 1].map((share) =>
        quantile(
          runs.map((run) => run[which]),
          share,
        ),
      );
      report(
        `Span end to Telegram, a process's ${which} alert`,
        `median ${p50.toFixed(0)} ms, slowest ${most.toFixed(0)} ms (limit ${limitMs})`,
        most <= limitMs,
      );
    }
  },

  async import() {
    const script = `await import('@opentelemetry/api'); const start = performance.now();
      await import('otel-fallback-alert'); console.log(performance.now() - start);`;
    const runs = await times(9, () => node('--input-type=module', '--eval', script));
    report('Import, with the OpenTelemetry API loaded', `${median(runs).toFixed(0)} ms`);
  },

  async serve() {
    const { benchServe } = await import('./serve.mjs');
    for (const [mode, result] of Object.entries(await benchServe())) {
      const { serve, collector, ratio, leastRatio, addedLatencyMs, peakMiB, memoryRatio, mostMemoryRatio } = result;
      const rates = `${Math.round(serve / 1e3)}k against ${Math.round(collector / 1e3)}k`;
      report(
        `serve, ${mode}: spans a CPU second, against Collector`,
        `${ratio.toFixed(2)}× (${rates}; at least ${leastRatio}×)`,
        ratio >= leastRatio,
      );
      report(
        '  latency added to a request',
        `p50 ${addedLatencyMs.median.toFixed(1)} ms, p99 ${addedLatencyMs.p99.toFixed(1)} ms`,
      );
      const sizes = `${peakMiB.serve.toFixed(0)} MiB against ${peakMiB.collector.toFixed(0)}`;
      report(
        '  peak memory',
        `${memoryRatio.toFixed(2)}× (${sizes}; limit ${mostMemoryRatio}×)`,
        memoryRatio <= mostMemoryRatio,
      );
    }
  },
};

const asked = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS);
const unknown = asked.find((name) => !Object.hasOwn(PARTS, name));
if (unknown) throw new Error(`There is no part "${unknown}". The parts are ${Object.keys(PARTS).join(', ')}.`);
console.log(
  `Node ${process.version}, ${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB\n`,
);
for (const name of asked) {
  await PARTS[name]();
  console.log(`  (${process.uptime().toFixed(0)} s)`);
}
