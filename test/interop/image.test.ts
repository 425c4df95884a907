// The image's health check, run by the same BusyBox wget outside a container.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { expect, test } from 'vitest';
import { ROOT } from '../support/process.mjs';
import { listen, startProxy } from '../support/proxy.ts';
import { run } from './npm.ts';

test.skipIf(spawnSync('busybox').error)("the health check goes past Docker's proxy", async () => {
  const check = /^HEALTHCHECK .* CMD (.*)$/m.exec(readFileSync(`${ROOT}/Dockerfile`, 'utf8'))[1];
  const asked = [];
  const stage = await listen(createServer((request, response) => response.end(() => asked.push(request.url))));
  const proxy = await startProxy();
  await run(ROOT, ['busybox', ...JSON.parse(check.replace('127.0.0.1:4318', stage))], { http_proxy: proxy.url });
  expect([asked, proxy.forwarded]).toEqual([['/healthz'], []]);
});
