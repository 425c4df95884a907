// The text rescue, which the release on PyPI lacks, through an adapter of our own and a stage of the user's.
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { attributesOf } from '../../support/otlp.mjs';
import { ROOT, startServe } from '../../support/process.mjs';
import { startUpstream } from '../../support/upstream.ts';
import { type Site, startSite } from './site.ts';
import { named } from './traces.ts';

let site: Site;
let upstream;
let told: string[];

beforeAll(async () => {
  [site, upstream] = await Promise.all([startSite(), startUpstream()]);
  await site.cli('hermes', 'install');
  const token = { FALLBACK_ALERT_BEARER_TOKEN: 'stage-token' };
  const serve = await startServe(['--forward', upstream.url], { env: { ...site.alertVariables, ...token } });
  try {
    await site.namespace.admit(serve.url);
    site.setVariables({ FALLBACK_ALERT_ENDPOINT: serve.url, ...token });
    await site.inside(site.python, [join(ROOT, 'test/interop/hermes/rescue.py')]);
    await site.cli('hermes', 'test');
  } finally {
    await serve.stop();
  }
  told = site.alerts().flatMap(({ traces }) => traces.map(({ id }) => id));
});
afterAll(() => Promise.all([site?.close(), upstream?.stop()]));

test.each([
  ['card-sent', 'card:sent', 'answered', 'sent', false, false, false],
  ['rescued', 'card:failed text:sent', 'answered', 'sent', true, false, true],
  ['rescued-late', 'card:failed text:sent', 'answered', 'sent', true, true, true],
  ['both-fail', 'card:failed text:failed', 'undelivered', 'failed', true, false, true],
  ['declined', 'card:declined', 'undelivered', 'declined', false, false, true],
  ['ack-lost', 'card:ambiguous', 'timed_out', 'ambiguous', false, false, false],
  ['text-only', 'text:sent', 'answered', 'sent', false, false, false],
  ['hands-on', 'text:sent', 'answered', 'sent', false, false, false],
])('%s: %s, %s', (session, sends, outcome, disposition, fallback, lateFailure, isTold) => {
  const spans = upstream.spans().filter((span) => attributesOf(span)['session.id'] === session);
  const [delivery] = named(spans, 'clarify.delivery');
  const sent = named(spans, 'clarify.send').map(attributesOf);
  expect(sent.map((tags) => `${tags['clarify.send.via']}:${tags['clarify.send.result']}`).join(' ')).toBe(sends);
  expect(attributesOf(delivery)).toMatchObject({
    'clarify.outcome': outcome,
    'clarify.disposition': disposition,
    'clarify.fallback': fallback,
    'clarify.late_failure': lateFailure,
  });
  expect(told.filter((id) => id === delivery.traceId)).toHaveLength(Number(isTold));
  expect(site.stages()).toEqual([]);
});

test('the plugin’s test fails once that stage is gone', async () => {
  await expect(site.cli('hermes', 'test')).rejects.toThrow('Cannot reach the stage at FALLBACK_ALERT_ENDPOINT');
});
