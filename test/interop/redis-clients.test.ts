import { cpSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { redisProblem } from '../../src/store/redis.ts';
import { startNode } from '../support/alerts.ts';
import { freeAddresses, ROOT, startProcess } from '../support/process.mjs';
import { newFolder } from '../support/state-folder.ts';
import { startTelegram } from '../support/telegram.ts';
import { installTools } from './npm.ts';
import { findServer, startRedis } from './redis-server.ts';

beforeAll(() => void findServer());

/** The path of a copy of the test agent and the built package, which find this version of `redis`. */
async function agentWith(major) {
  const [tools, app] = [await installTools({ redis: major }), newFolder()];
  for (const path of ['dist', 'test/support']) cpSync(join(ROOT, path), join(app, path), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(app, 'node_modules'));
  symlinkSync(join(tools, 'node_modules'), join(app, 'dist/node_modules'));
  return join(app, 'test/support/agent-script.mjs');
}

test.each([
  ['4', 2, /version 5 or 6.*is older/],
  ['5', 1, /^$/],
  ['6', 1, /^$/],
])('with redis %s, two runs that fail over in one session send %i alerts', async (major, count, log) => {
  const [script, redis, telegram] = await Promise.all([agentWith(major), startRedis(), startTelegram()]);
  onTestFinished(telegram.close);
  const env = { ...telegram.env, FALLBACK_ALERT_REDIS_URL: redis.url };
  for (let run = 0; run < 2; run++) {
    const ended = await startNode([script, 'failover', 'shutdown'], env).ended;
    expect(ended).toMatchObject({ code: 0, stderr: expect.stringMatching(log) });
  }
  expect(telegram.messages).toHaveLength(count);
});

test.each(['', '/2'])("a Sentinel's address%s gets a refusal that names the cause", async (database) => {
  const [[address], folder] = [await freeAddresses(1), newFolder()];
  mkdirSync(folder);
  const config = join(folder, 'sentinel.conf');
  writeFileSync(config, `bind 127.0.0.1\nport ${address.split(':')[1]}\n`);
  const sentinel = await startProcess(findServer(), [config, '--sentinel'], { ready: /Sentinel ID is/ });
  onTestFinished(() => sentinel.stop());
  expect(await redisProblem({ url: `redis://${address}${database}`, prefix: 'test' })).toContain('it is a Sentinel');
});
