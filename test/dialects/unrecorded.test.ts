// Shapes that the corpus has no recording of, made by hand from the libraries' documentation and source.
import { expect, test } from 'vitest';
import { startApp } from '../support/app.ts';

function hermesCall(app, route, source) {
  const [provider, model] = route.split('/');
  const attributes = {
    'gen_ai.provider.name': provider,
    'gen_ai.request.model': model,
    'session.id': 's1',
    'hermes.platform': 'discord',
    'hermes.query_source': source,
  };
  app.end(app.start(`api.${model}`, attributes, { scope: 'hermes-otel' }));
}

test('hermes-otel 1.x keeps auxiliary and subagent calls in lanes of their own, and names the platform', async () => {
  const texts = [];
  const app = startApp({ channels: [{ name: 'own', send: (_, { text }) => void texts.push(text) }] });
  hermesCall(app, 'anthropic/claude-sonnet-4-6', 'main');
  hermesCall(app, 'openrouter/gemini-2.5-flash', 'auxiliary');
  hermesCall(app, 'openai/gpt-5-mini', 'subagent');
  hermesCall(app, 'anthropic/claude-sonnet-4-6', 'main');
  hermesCall(app, 'openrouter/deepseek-chat', 'main');
  await app.processor.forceFlush();
  expect(app.told()).toEqual(['switch claude-sonnet-4-6>deepseek-chat']);
  expect(texts).toEqual([expect.stringContaining('Platform: discord')]);
});

test('the old GenAI keys and the new name one route', () => {
  const app = startApp();
  app.end(
    app.start('call', { 'gen_ai.system': 'vertex_ai', 'gen_ai.request.model': 'gemini-2.5-pro', 'session.id': 's' }),
  );
  app.call('gcp.vertex_ai/gemini-2.5-pro', { session: 's' });
  app.call('gcp.gemini/gemini-2.5-pro', { session: 's' });
  expect(app.findings).toMatchObject([{ kind: 'switch', to: { provider: 'gcp.gemini' } }]);
});

test('named LangChain chains that are one another’s fallbacks share a lane', () => {
  const app = startApp();
  const scope = '@arizeai/openinference-instrumentation-langchain';
  const run = (name, parent, attributes) =>
    app.start(name, { 'openinference.span.kind': 'CHAIN', 'session.id': 's1', ...attributes }, { scope, parent });
  const fallbacks = run('RunnableWithFallbacks');
  for (const [name, model, fails] of [
    ['first choice', 'gpt-4o', '429'],
    ['second choice', 'claude-sonnet-4-5'],
  ]) {
    const chain = run(name, fallbacks);
    app.end(run('Chat', chain, { 'openinference.span.kind': 'LLM', 'llm.model_name': model }), {
      fails,
      attributes: { 'llm.finish_reason': 'stop' },
    });
    app.end(chain);
  }
  expect(app.told()).toEqual(['failover gpt-4o>claude-sonnet-4-5']);
});

test('a fallback that the AI SDK hides is found by the answering provider, even for one model', () => {
  const app = startApp();
  const generate = (asked, answering) => {
    const attributes = {
      'ai.operationId': 'ai.generateText.doGenerate',
      'ai.response.providerMetadata': `{"${answering}":{}}`,
    };
    app.turn('s1', [asked, { attributes }]);
  };
  generate('anthropic.messages/claude-sonnet-4-5', 'anthropic');
  generate('anthropic.messages/claude-sonnet-4-5', 'bedrock');
  generate('amazon-bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0', 'bedrock');
  generate('anthropic.messages/claude-sonnet-4-5', 'anthropic');
  expect(app.findings).toMatchObject([
    { kind: 'reroute', from: { provider: 'anthropic' }, to: { provider: 'bedrock' } },
    { kind: 'recovery', to: { provider: 'anthropic' } },
  ]);
});

test('two very long session ids that differ only at the end stay apart, and are cut', () => {
  const app = startApp();
  const long = 'x'.repeat(100_000);
  app.turn(`${long}a`, 'openai/gpt-4o');
  app.turn(`${long}b`, 'xai/grok-4');
  app.turn(`${long}a`, 'xai/grok-4');
  expect(app.findings.map(({ session }) => session.length)).toEqual([200]);
});
