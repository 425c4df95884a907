import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, credentials, Metadata } from '@grpc/grpc-js';
import { onTestFinished } from 'vitest';
import { startServer } from '../../src/collector/server.ts';
import { resolveServeSettings } from '../../src/collector/settings.ts';
import { resolveConfig } from '../../src/config/resolve.ts';
import { createStage } from '../../src/engine/stage.ts';
import { encode } from './otlp.mjs';
import { startUpstream } from './upstream.ts';

const SERVICES = { traces: 'trace.v1.Trace', metrics: 'metrics.v1.Metrics', logs: 'logs.v1.Logs' };
const bytesOf = (body) => (Buffer.isBuffer(body) ? body : encode(body));

/** An empty folder, which goes with the test. Make it before the servers that use it, so that they stop first. */
export function makeStateDir() {
  const path = mkdtempSync(join(tmpdir(), 'fallback-alert-'));
  onTestFinished(() => rmSync(path, { recursive: true, force: true }));
  return path;
}

/** The server in this process, with the real engine and a recording upstream. All of it stops with the test. */
export async function startTestServer({
  flags = {},
  env = {},
  options = {},
  upstreamTls = undefined,
  wrapStage = (stage) => stage,
} = {}) {
  const upstream = await startUpstream({ tls: upstreamTls });
  const findings = [];
  const warnings: string[] = [];
  const logger = { warn: (line: string) => void warnings.push(line) };
  const config = resolveConfig({ onFinding: (finding) => findings.push(finding), logger, ...options }, {});
  const all = { listen: '0', 'grpc-listen': '0', forward: upstream.url, ...flags };
  const { settings, problems } = resolveServeSettings(all, env);
  if (problems.length > 0) throw new Error(problems.join('\n'));
  const server = await startServer(settings, (onMarker) => wrapStage(createStage(config, onMarker)), config.log);
  onTestFinished(async () => {
    await server.close();
    await upstream.stop();
  });

  const url = `http://127.0.0.1:${server.http.port}`;
  return {
    ...server,
    url,
    upstream,
    findings,
    warnings,
    /** The value of one of the server's own metrics, by its name after `fallback_alert_serve_` and its labels. */
    async metric(name) {
      const lines = (await (await fetch(`${url}/metrics`)).text()).split('\n');
      return Number(lines.find((line) => line.startsWith(`fallback_alert_serve_${name} `))?.split(' ')[1]);
    },
    async post(body, { path = '/v1/traces', ...headers } = {}) {
      const response = await fetch(url + path, {
        method: 'POST',
        headers: { 'content-type': 'application/x-protobuf', ...headers },
        body: bytesOf(body),
      });
      return { status: response.status, headers: response.headers, body: Buffer.from(await response.arrayBuffer()) };
    },
    call: (body, options) => callGrpc(`127.0.0.1:${server.grpc.port}`, body, options),
  };
}

/** An export by the real gRPC client. Resolves to the response's bytes, or to the error. */
export function callGrpc(address, body, { telemetry = 'traces', metadata = {}, channel = {}, ca = undefined } = {}) {
  const security = ca ? credentials.createSsl(Buffer.from(ca)) : credentials.createInsecure();
  const client = new Client(address, security, channel);
  const method = `/opentelemetry.proto.collector.${SERVICES[telemetry] ?? telemetry}Service/Export`;
  const headers = Metadata.fromHttp2Headers(metadata);
  return new Promise((resolve) => {
    client.makeUnaryRequest(method, bytesOf, Buffer.from, body, headers, (error, reply) => resolve(error ?? reply));
  }).finally(() => client.close());
}
