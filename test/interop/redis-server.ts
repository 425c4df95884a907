import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { createClient } from 'redis';
import { onTestFinished, vi } from 'vitest';
import { createLog } from '../../src/config/log.ts';
import { createRedisState } from '../../src/store/redis.ts';
import { startRecordedAgent } from '../support/restart.ts';

export const PASSWORD = 'hush/hush';
const CONDA_PREFIX = fileURLToPath(new URL('../../.cache/valkey', import.meta.url));

const runs = (command) => spawnSync(command, ['--version']).status === 0;

export function findServer() {
  const cached = join(CONDA_PREFIX, 'bin/valkey-server');
  const found = ['valkey-server', 'redis-server', cached].find(runs);
  if (found) return found;
  if (runs('micromamba')) {
    const verb = existsSync(join(CONDA_PREFIX, 'conda-meta')) ? 'install' : 'create';
    execFileSync('micromamba', [verb, '-qy', '-p', CONDA_PREFIX, '-c', 'conda-forge', 'valkey-server']);
    return cached;
  }
  if (!runs('apt-get')) throw new Error('These tests need valkey-server, redis-server, micromamba or apt-get.');
  execFileSync('apt-get', ['update']);
  execFileSync('apt-get', ['install', '-y', 'redis-server']);
  return 'redis-server';
}

async function freePort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** A real server on loopback, for the current test. It keeps nothing across a restart. */
export async function startRedis(...moreFlags) {
  const [command, port, dir] = [findServer(), await freePort(), mkdtempSync(join(tmpdir(), 'redis-'))];
  const url = `redis://:${encodeURIComponent(PASSWORD)}@127.0.0.1:${port}`;
  let child;

  async function start() {
    const flags = ['--bind', '127.0.0.1', '--port', `${port}`, '--dir', dir, '--save', '', '--requirepass', PASSWORD];
    child = spawn(command, [...flags, ...moreFlags], { stdio: ['ignore', 'pipe', 'inherit'] });
    for await (const line of createInterface(child.stdout))
      if (/ready to accept/i.test(line)) return void child.stdout.resume();
    throw new Error(`${command} did not start.`);
  }

  async function kill() {
    if (child.kill('SIGKILL')) await once(child, 'exit');
  }

  async function send(...words) {
    const client = await createClient({ url, socket: { reconnectStrategy: false } }).connect();
    return client.sendCommand(words).finally(() => client.destroy());
  }

  let counter;
  /** How many commands the server has run, those inside scripts included. By default all but the ones that count them. */
  async function commands(names = /^(?!info$)/) {
    counter ??= await createClient({ url, socket: { reconnectStrategy: false } }).connect();
    const stats = [...(await counter.sendCommand(['INFO', 'commandstats'])).matchAll(/cmdstat_(\S+?):calls=(\d+)/g)];
    return stats.reduce((sum, [, name, calls]) => sum + (names.test(name) ? Number(calls) : 0), 0);
  }

  /** One replica's state. Its log goes to `lines`. */
  function openState({ prefix = 'test', ...settings } = {}) {
    const lines = [];
    const record = (line) => lines.push(line);
    const state = createRedisState({ url, prefix, ...settings }, createLog({ warn: record, debug: record }, true));
    onTestFinished(() => state.close());
    return Object.assign(state, {
      warnings: () => lines.filter((line) => !line.includes('is connected')),
      joins: () => lines.filter((line) => line.includes('is connected')).length,
    });
  }

  await start();
  onTestFinished(async () => {
    counter?.destroy();
    await kill();
    rmSync(dir, { recursive: true });
  });
  return {
    url,
    port,
    start,
    kill,
    send,
    commands,
    openState,
    freeze: () => child.kill('SIGSTOP'),
    thaw: () => child.kill('SIGCONT'),
  };
}

export const startReplica = (redis, options, environment) =>
  startRecordedAgent({ redisUrl: redis.url, ...options }, environment);

/** A cluster whose one node has every slot, which is how a serverless Redis looks from outside. */
export async function startCluster() {
  const redis = await startRedis('--cluster-enabled', 'yes', '--cluster-port', `${await freePort()}`);
  await redis.send('CLUSTER', 'ADDSLOTS', ...Array.from({ length: 16_384 }, (_, slot) => `${slot}`));
  const isUp = async () => (await redis.send('CLUSTER', 'INFO')).includes('cluster_state:ok');
  await vi.waitUntil(isUp, { timeout: 30_000 });
  return redis;
}
