// The real Collector, Jaeger and Python SDK, built or installed on first use and kept in .cache/.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { freeAddresses, ROOT, startProcess } from '../support/process.mjs';

const CACHE = join(ROOT, '.cache');
const READY = /Everything is ready/;

async function run(command, args, cwd = ROOT) {
  try {
    await promisify(execFile)(command, args, { cwd, maxBuffer: 2 ** 26 });
  } catch (error) {
    throw error.code === 'ENOENT' ? new Error(`The real peers need ${command}, which is not installed.`) : error;
  }
}

/** A path that changes with the files it is made from. */
function cachePath(name, files) {
  const hash = createHash('sha256');
  for (const file of files) hash.update(readFileSync(file));
  mkdirSync(CACHE, { recursive: true });
  return join(CACHE, `${name}-${hash.digest('hex').slice(0, 12)}`);
}

async function goBuild(name, target) {
  const folder = join(ROOT, 'test/interop/go', name);
  const binary = cachePath(
    name,
    readdirSync(folder)
      .sort()
      .map((file) => join(folder, file)),
  );
  if (!existsSync(binary)) {
    console.error(`Building ${name}, which takes minutes the first time.`);
    await run('go', ['build', '-o', `${binary}.${process.pid}`, target], folder);
    renameSync(`${binary}.${process.pid}`, binary);
  }
  return binary;
}

export const buildCollector = () => goBuild('collector', '.');
export const buildJaeger = () => goBuild('jaeger', 'github.com/jaegertracing/jaeger/cmd/jaeger');

/** A Python that has these requirements, named by their path from the project's root. */
export async function installPython(requirementsFile = 'examples/python/requirements.txt') {
  const requirements = join(ROOT, requirementsFile);
  const venv = cachePath('venv', [requirements]);
  if (!existsSync(venv)) {
    // Made aside and moved in whole, so that a run that is cut short, or one beside this, never finds half of it.
    const draft = `${venv}.${process.pid}`;
    await run('python3', ['-m', 'venv', draft]);
    await run(join(draft, 'bin/python'), ['-m', 'pip', 'install', '--quiet', '-r', requirements]);
    if (existsSync(venv)) rmSync(draft, { recursive: true });
    else renameSync(draft, venv);
  }
  return join(venv, 'bin/python');
}

/** The Collector on the shipped otel-config.yaml, with only its addresses changed. */
export async function startShippedCollector(stageUrl) {
  const [http, grpc, metrics] = await freeAddresses(3);
  const env = {
    COLLECTOR_HTTP_LISTEN: http,
    COLLECTOR_GRPC_LISTEN: grpc,
    COLLECTOR_METRICS_PORT: metrics.split(':')[1],
    COLLECTOR_STAGE_URL: stageUrl,
  };
  const running = await startProcess(await buildCollector(), ['--config=otel-config.yaml'], { ready: READY, env });
  return { ...running, url: `http://${http}`, grpc, metricsUrl: `http://${metrics}/metrics` };
}

/** The Collector on the load-balancing example, with a list of replicas in place of the name that resolves to them. */
export async function startBalancer(hostnames) {
  const [http, grpc] = await freeAddresses(2);
  const example = readFileSync(join(ROOT, 'examples/collector/load-balancing.yaml'), 'utf8');
  const config = example.replace(/dns:\n.*\n.*\n/, `static: ${JSON.stringify({ hostnames })}\n`);
  const args = [`--config=yaml:${config}`, '--set=service.telemetry.metrics.level=none'];
  const env = { COLLECTOR_HTTP_LISTEN: http, COLLECTOR_GRPC_LISTEN: grpc };
  return { ...(await startProcess(await buildCollector(), args, { ready: READY, env })), url: `http://${http}`, grpc };
}

/** The Collector with OTLP/HTTP in, no processor, and one exporter. */
export async function startCollector(exporter, settings) {
  const [http] = await freeAddresses(1);
  const config = {
    receivers: { otlp: { protocols: { http: { endpoint: http } } } },
    exporters: { [exporter]: settings },
    service: {
      pipelines: { traces: { receivers: ['otlp'], exporters: [exporter] } },
      telemetry: { metrics: { level: 'none' } },
    },
  };
  const args = [`--config=yaml:${JSON.stringify(config)}`];
  return { ...(await startProcess(await buildCollector(), args, { ready: READY })), url: `http://${http}` };
}

/** Jaeger v2, with its traces in memory. Give it an earlier one's `addresses` to take that one's place. */
export async function startJaeger(addresses) {
  const [otlp, query, queryGrpc] = addresses ?? (await freeAddresses(3));
  const config = {
    receivers: { otlp: { protocols: { http: { endpoint: otlp } } } },
    exporters: { jaeger_storage_exporter: { trace_storage: 'memory' } },
    extensions: {
      jaeger_storage: { backends: { memory: { memory: { max_traces: 100_000 } } } },
      jaeger_query: { storage: { traces: 'memory' }, http: { endpoint: query }, grpc: { endpoint: queryGrpc } },
    },
    service: {
      extensions: ['jaeger_storage', 'jaeger_query'],
      pipelines: { traces: { receivers: ['otlp'], exporters: ['jaeger_storage_exporter'] } },
      telemetry: { metrics: { level: 'none' } },
    },
  };
  // Jaeger traces its own queries to the standard port unless told not to.
  const env = { OTEL_TRACES_SAMPLER: 'always_off' };
  const args = [`--config=yaml:${JSON.stringify(config)}`];
  const running = await startProcess(await buildJaeger(), args, { ready: READY, env });
  return { ...running, url: `http://${otlp}`, queryUrl: `http://${query}`, addresses: [otlp, query, queryGrpc] };
}
