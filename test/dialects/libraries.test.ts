// What the findings in the corpus do not show: usage, agents, and shapes that follow a library's source and were not recorded.
import { expect, test } from 'vitest';
import { chat, factsOf } from '../support/facts.ts';

const under = (prefix, values) => Object.fromEntries(Object.entries(values).map(([key, one]) => [prefix + key, one]));

const generation = (name, values) =>
  factsOf('langfuse-sdk', name, under('langfuse.observation.', { type: 'generation', 'model.name': 'm-1', ...values }));

test.each([
  [{ input: 10, input_cached_tokens: 90, output: 5, output_reasoning_tokens: 2, total: 107 }, 90, 0],
  [{ input: 10, cache_read_input_tokens: 60, cache_creation_input_tokens: 30, output: 7 }, 60, 30],
])("Langfuse's counts %j add up", (counts, cacheRead, cacheWrite) => {
  const { call } = generation('answer', { usage_details: JSON.stringify(counts), cost_details: '{"total": 0.5}' });
  expect(call).toMatchObject({ usage: { input: 100, output: 7, cacheRead, cacheWrite }, costUsd: 0.5 });
});

test("a Langfuse generation's name is its agent, unless it only says whom it asks", () => {
  const agents = ['router', 'OpenAI.chat', 'ask m-1', 'generation'].map((name) => generation(name, {}).agent);
  expect(agents).toEqual(['router', undefined, undefined, undefined]);
});

test("under LangChain, Langfuse's metadata names what was asked for", () => {
  const metadata = { ls_provider: '"openai"', ls_model_name: '"m"', lc_agent_name: '"helper"' };
  const facts = generation('ChatOpenAI', under('metadata.', { ...metadata, langgraph_checkpoint_ns: '"model:1"' }));
  expect(facts).toMatchObject({
    agent: 'helper',
    call: { provider: 'openai', requestModel: 'm', responseModel: 'm-1' },
  });
});

test.each([
  ['model_request:1', 'helper'],
  ['tools:1', undefined],
  ['tools:1|model:2', undefined],
])("a LangChain call at %s takes its agent's name only if it is that agent's own", (place, agent) => {
  const metadata = JSON.stringify({ lc_agent_name: 'helper', langgraph_checkpoint_ns: place });
  const attributes = { 'openinference.span.kind': 'LLM', metadata };
  expect(factsOf('openinference.instrumentation.langchain', 'ChatOpenAI', attributes).agent).toBe(agent);
});

test.each([
  ['agno', 'helper.arun'],
  ['autogen_agentchat', 'helper.on_messages_stream'],
  ['crewai', 'helper.Find my lost order.execute'],
])('under OpenInference for %s, the agent of %s is named without its method or task', (library, name) => {
  const facts = factsOf(`openinference.instrumentation.${library}`, name, { 'openinference.span.kind': 'AGENT' });
  expect(facts.agent).toBe('helper');
});

test("Genkit's usage is read from the output, and a tool's argument is not taken for the model", () => {
  const output = JSON.stringify({
    message: { content: [{ toolRequest: { input: { model: 'Corolla' } } }] },
    finishReason: 'stop',
    usage: { inputTokens: 50, outputTokens: 4, thoughtsTokens: 6, cachedContentTokens: 20 },
  });
  const attributes = under('genkit:', { 'metadata:subtype': 'model', name: 'googleai/gemini-2.5-pro', output });
  expect(factsOf('genkit-tracer', 'x', attributes).call).toMatchObject({
    provider: 'googleai',
    requestModel: 'gemini-2.5-pro',
    responseModel: undefined,
    usage: { input: 50, output: 10, cacheRead: 20 },
  });
});

test("a VoltAgent subagent's call is the subagent's", () => {
  const entity = { 'entity.type': 'agent', 'entity.name': 'main', 'subagent.name': 'helper', 'conversation.id': 'c1' };
  const llm = under('llm.', { model: 'm-1', 'usage.prompt_tokens': 9, 'usage.completion_tokens': 2 });
  expect(factsOf('@voltagent/core', 'llm:generateText', { ...entity, ...llm, 'span.type': 'llm' })).toMatchObject({
    session: 'c1',
    agent: 'helper',
    call: { usage: { input: 9, output: 2 } },
  });
});

test("MLflow's values are read out of their JSON", () => {
  const own = under('mlflow.', {
    spanType: '"CHAT_MODEL"',
    'llm.model': '"gpt-4o-2024-08-06"',
    'chat.tokenUsage': '{"input_tokens": 8, "output_tokens": 3}',
  });
  expect(factsOf('mlflow.tracing.provider', 'Completions', { ...own, model: '"gpt-4o"' }).call).toMatchObject({
    requestModel: 'gpt-4o',
    responseModel: 'gpt-4o-2024-08-06',
    usage: { input: 8, output: 3 },
  });
});

test('Claude Code tells of a failure in attributes', () => {
  const attributes = { 'gen_ai.request.model': 'claude-opus-4-8', success: false, status_code: 529 };
  const { call } = factsOf('com.anthropic.claude_code.tracing', 'claude_code.llm_request', attributes);
  expect(call).toMatchObject({ outcome: 'failed', reason: 'overloaded' });
});

test.each([
  ['gateway', 'vercel'],
  ['gateway.chat', 'gateway.chat'],
])("the AI SDK's provider %s is read as %s, since only the bare name is Vercel's", (spelled, provider) => {
  const operation = { 'ai.operationId': 'ai.generateText.doGenerate', 'ai.model.provider': spelled };
  expect(factsOf('ai', 'ai.generateText.doGenerate', operation).call?.provider).toBe(provider);
  expect(factsOf('gen_ai', 'chat', chat('a/one', { 'gen_ai.provider.name': spelled })).call?.provider).toBe(provider);
});

test("the Vercel AI Gateway's fallback is read from its attempts, and a move between hosts of one model is none", () => {
  const callWith = (modelAttempts) => {
    const metadata = JSON.stringify({ gateway: { routing: { modelAttempts }, cost: '0.02' } });
    const more = {
      'gen_ai.provider.name': 'gateway',
      'gen_ai.response.model': 'a/one',
      'ai.response.providerMetadata': metadata,
    };
    return factsOf('gen_ai', 'chat', chat('a/one', more)).call;
  };
  const providerAttempts = [{ success: false, statusCode: 503 }];
  expect(
    callWith([
      { success: false, providerAttempts },
      { success: true, canonicalSlug: 'b/two' },
    ]),
  ).toMatchObject({
    requestModel: 'b/two',
    responseModel: undefined,
    after: { model: 'a/one', reason: 'overloaded' },
    costUsd: 0.02,
  });
  expect(callWith([{ success: true, canonicalSlug: 'a/one', providerAttempts }])?.after).toBeUndefined();
});

test.each([
  ['rate_limit', 'rate_limit'],
  ['auth_permanent', 'auth'],
  ['billing', 'billing'],
  ['timeout', 'timeout'],
  ['context_overflow', 'context_length'],
  ['model_not_found', 'not_found'],
  ['format', 'unknown'],
])("OpenClaw's failover span for %s is no call, and gives the cause %s", (stated, reason) => {
  const attributes = under('openclaw.', { provider: 'anthropic', model: 'm-1', 'failover.reason': stated });
  expect(factsOf('openclaw', 'openclaw.model.failover', attributes)).toMatchObject({
    call: undefined,
    cause: { provider: 'anthropic', model: 'm-1', reason },
  });
});

const hermes = (name, attributes) => factsOf('hermes-otel-plugin', name, chat('m-1', attributes));

test("only Hermes's main calls are one loop's", () => {
  const review = '[{"role": "user", "content": "Review the conversation above and update the skill library."}]';
  const lanes = [
    { 'hermes.query_source': 'main' },
    { 'hermes.query_source': 'subagent' },
    { 'hermes.query_source': 'auxiliary', 'hermes.auxiliary.task': 'vision' },
    { 'input.value': review },
  ].map((attributes) => hermes('api.m-1', attributes));
  expect(lanes.map(({ agent, call }) => [agent, call?.oneLoop === true])).toEqual([
    ['hermes-agent', true],
    ['subagent', false],
    ['vision', false],
    ['background_review', false],
  ]);
});

test("a provider is never taken for Hermes's platform", () => {
  expect(hermes('llm.m-1', { 'llm.provider': 'telegram' }).platform).toBe('telegram');
  expect(hermes('llm.m-1', { 'llm.provider': 'anthropic' }).platform).toBeUndefined();
  expect(hermes('agent', { 'llm.provider': 'anthropic', 'hermes.platform': 'slack' }).platform).toBe('slack');
});
