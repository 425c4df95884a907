import { once } from 'node:events';
import { get } from 'node:http';
import { expect, test } from 'vitest';
import { failoverTurn, request } from '../support/otlp.mjs';
import { startReceiver } from '../support/receiver.ts';
import { startTestServer } from '../support/server.ts';

const PATHS = ['/', '/status', '/metrics'];
const basic = (login) => `Basic ${Buffer.from(login).toString('base64')}`;

/** `fetch` will not set a Host. */
async function statusCode(url, headers) {
  const [response] = await once(get(url, { headers, agent: false }), 'response');
  return response.resume().statusCode;
}

test('/status and the page show an outage, and what the server itself has warned of', async () => {
  const server = await startTestServer({ options: { stateDir: false } });
  await server.post(request(failoverTurn()));
  await server.post(Buffer.from('hello'), { 'content-type': 'text/plain' });
  expect(await (await fetch(`${server.url}/status`)).json()).toMatchObject({
    incidents: [{ status: 'open', level: 'fallback' }],
    decisions: [{ told: false, why: 'no chat or webhook is set up' }],
    warnings: [expect.stringContaining('Refused traces')],
  });
  const page = await fetch(server.url);
  expect(page.headers.get('content-security-policy')).toMatch(/^default-src 'none'; style-src 'sha256-[^;]+'; /);
  expect(await page.text()).toContain('<h1>1 route is on a fallback</h1>');
});

test('an Alertmanager is a destination, whose problem goes once it takes a post', async () => {
  let isDown = true;
  const alertmanager = await startReceiver(() => isDown && [503]);
  const server = await startTestServer({ options: { alertmanagerUrl: alertmanager.url } });
  const destinations = async () => (await (await fetch(`${server.url}/status`)).json()).destinations;
  const name = `Alertmanager ${alertmanager.host}`;
  expect(await destinations()).toEqual([{ name }]);
  await server.post(request(failoverTurn()));
  await expect.poll(destinations, { timeout: 10_000 }).toEqual([{ name, problem: expect.stringContaining('503') }]);
  isDown = false;
  await expect.poll(destinations, { timeout: 15_000 }).toEqual([{ name, lastSentAt: expect.any(String) }]);
});

test.each(PATHS)('with a token, %s needs it, as a bearer token or a password', async (path) => {
  const { url } = await startTestServer({ env: { FALLBACK_ALERT_BEARER_TOKEN: 'open:sesame' } });
  const refused = ['', 'Bearer no', basic('me:no'), basic('open:sesame'), 'Basic ???'];
  const taken = ['Bearer open:sesame', basic('me:open:sesame'), basic(':open:sesame')];
  for (const authorization of [...refused, ...taken])
    expect(await statusCode(url + path, { authorization, host: 'stage.example' })).toBe(
      taken.includes(authorization) ? 200 : 401,
    );
  expect((await fetch(url + path)).headers.get('www-authenticate')).toMatch(/^Basic realm=.*Bearer$/);
});

test.each(PATHS)('with no token, %s refuses a foreign Host on loopback', async (path) => {
  const { url } = await startTestServer();
  for (const host of ['localhost', 'LOCALHOST:9000', '127.0.0.1:4318', '[::1]:4318'])
    expect(await statusCode(url + path, { host })).toBe(200);
  for (const host of ['site.example', 'localhost.example:4318', '127.0.0.1.example'])
    expect(await statusCode(url + path, { host })).toBe(403);
  expect(await statusCode(`${url}/healthz`, { host: 'site.example' })).toBe(200);
});
