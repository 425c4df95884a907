import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** Starts a program, and resolves once its output matches `ready`. */
export async function startProcess(command, args, { ready, env = {}, cwd = ROOT }) {
  const child = spawn(command, args, { cwd, env: { ...process.env, ...env }, stdio: ['ignore', 'pipe', 'pipe'] });
  const exited = once(child, 'close').then(([code, signal]) => code ?? signal);
  let output = '';
  await new Promise((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding('utf8').on('data', (text) => {
        output += text;
        if (ready.test(output)) resolve();
      });
    }
    exited.then((code) => reject(new Error(`${command} ended with ${code}:\n${output}`)), reject);
  });
  return {
    pid: child.pid,
    output: () => output,
    exited,
    /** Resolves to the exit code. */
    stop(signal = 'SIGTERM') {
      child.kill(signal);
      return exited;
    },
  };
}

/** The built `fallback-alert serve`, on free ports. It has a state home of its own, unless `env` names one. */
export async function startServe(args = [], { env, nodeArgs = [] } = {}) {
  const listen = ['--listen', '127.0.0.1:0', '--grpc-listen', '127.0.0.1:0'];
  const command = [...nodeArgs, 'dist/cli.mjs', 'serve', ...listen, ...args];
  const home = mkdtempSync(join(tmpdir(), 'state-home-'));
  const options = { ready: /Listening on .*\n/, env: { XDG_STATE_HOME: home, ...env } };
  const running = await startProcess(process.execPath, command, options);
  void running.exited.then(() => rm(home, { recursive: true, force: true }));
  const [, url, grpc] = /Listening on (\S+) \(OTLP\/HTTP\)(?: and (\S+))?/.exec(running.output());
  return { ...running, url, grpc };
}

/** Loopback addresses that were free just now, for programs that cannot report the port they were given. */
export async function freeAddresses(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const addresses = servers.map((server) => `127.0.0.1:${server.address().port}`);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return addresses;
}
