import { expect, test } from 'vitest';
import { startApp } from '../support/app.ts';

const failover = [['openai/gpt-4o', { fails: 429 }], 'anthropic/claude-sonnet-4-5'];

test('a finding with nowhere to go gets one warning', () => {
  const app = startApp({ onFinding: undefined });
  for (const session of ['a', 'b']) app.turn(session, ...failover);
  expect(app.warnings).toEqual([expect.stringContaining('no destination is set')]);
});

test.each([
  ['onFinding', {}],
  ['a channel', { onFinding: undefined, channels: [{ name: 'own', send() {} }] }],
  ['no kind to alert on', { onFinding: undefined, alertOn: [] }],
])('with %s there is none', (_, options) => {
  const app = startApp(options);
  app.turn('a', ...failover);
  expect(app.warnings).toEqual([]);
});

test('calls that no dialect knows get one warning, which names their scope and key', async () => {
  const app = startApp();
  const attributes = { 'acme.llm.model': 'gpt-4o', 'acme.llm.prompt': 'a secret', 'acme.llm.usage.input_tokens': 9 };
  for (let count = 0; count < 10; count++) app.end(app.start('acme.chat', attributes, { scope: 'acme' }));
  await app.processor.shutdown();
  expect(app.warnings).toEqual([expect.stringMatching(/acme.*FALLBACK_ALERT_MODEL_KEYS=acme\.llm\.model/)]);
  expect(app.warnings[0]).not.toContain('secret');
});
