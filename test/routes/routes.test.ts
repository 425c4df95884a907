import { expect, test } from 'vitest';
import { answersTo, routeKey, routesOf, sameRoute, showRoute } from '../../src/routes/routes.ts';

function route(provider, requestModel, more = {}) {
  const routes = routesOf({ outcome: 'answered', provider, requestModel, ...more }, undefined);
  if (!routes) throw new Error('the call names no model');
  return routes.answered;
}

test.each([
  ['openai', 'gpt-4o', {}, 'openai/gpt-4o'],
  ['openai', 'gpt-4o', { address: 'proxy.example' }, 'openai/gpt-4o'],
  ['openai', 'prod-chat', { address: 'acme.openai.azure.com' }, 'azure/prod-chat'],
  ['openai', 'openai/gpt-4o', { address: 'openrouter.ai' }, 'openrouter/openai/gpt-4o'],
  ['openai', 'openai/gpt-4o', {}, 'openai/gpt-4o'],
  ['openai', 'llama-3.3-70b', { address: 'https://key@api.groq.com/openai/v1' }, 'groq/llama-3.3-70b'],
  ['openai', 'llama3.2', { address: 'localhost', port: 11434 }, 'ollama/llama3.2'],
  ['openai', 'claude-sonnet-4-5', { address: 'llm.example' }, 'llm.example/claude-sonnet-4-5'],
  ['openai.chat', 'claude-sonnet-4-5', {}, 'anthropic/claude-sonnet-4-5'],
  ['openai', 'gpt-oss-120b', {}, 'openai-compatible/gpt-oss-120b'],
  ['anthropic', 'glm-4.6', {}, 'anthropic-compatible/glm-4.6'],
  ['anthropic', 'claude-opus-4-1', { responseModel: 'gpt-4.1' }, 'openai/gpt-4.1'],
  ['gateway', 'openai/gpt-4o', {}, 'gateway/openai/gpt-4o'],
  ['groq', 'openai/gpt-oss-120b', {}, 'groq/openai/gpt-oss-120b'],
  ['strands-agents', 'us.amazon.nova-pro-v1:0', {}, 'aws.bedrock/us.amazon.nova-pro-v1:0'],
  ['gcp.vertex.agent', 'gemini-2.5-pro', {}, 'gemini/gemini-2.5-pro'],
  ['crewai', 'llama3.2', {}, 'unknown/llama3.2'],
  [undefined, 'mistral-small-latest', {}, 'mistral/mistral-small-latest'],
])('%s asked for %s with %j is shown as %s, and answers to that name', (spelled, asked, more, label) => {
  const known = route(spelled, asked, more);
  const { provider, model } = showRoute(known);
  expect(`${provider}/${model}`).toBe(label);
  expect(answersTo(known, { provider, model })).toBe(true);
  expect(answersTo(known, { provider: spelled, model })).toBe(true);
});

test('a route does not answer to the name of another provider or model', () => {
  const known = route('openai', 'llama-3.3-70b', { address: 'api.groq.com' });
  expect(answersTo(known, { provider: 'groq' })).toBe(true);
  expect(answersTo(known, { provider: 'together' })).toBe(false);
  expect(answersTo(known, { provider: 'groq', model: 'llama-3.1-8b' })).toBe(false);
  expect(answersTo(route(undefined, 'llama3.2'), { provider: 'groq' })).toBe(false);
});

test("only a base URL's host is kept", () => {
  const known = route('openai', 'gpt-4o', { address: 'https://user:secret@LLM.example:8443/v1?key=secret' });
  expect(known).toMatchObject({ address: 'llm.example', port: 8443 });
});

test.each([
  ['a snapshot', 'gpt-4o', { responseModel: 'gpt-4o-2024-08-06' }],
  ['a deployment', 'prod-chat', { responseModel: 'gpt-4o-2024-08-06' }],
  ['a default variant', 'gpt-5.6', { requestModel: undefined, responseModel: 'gpt-5.6-sol' }],
  ["the provider's own server", 'gpt-4o', { address: 'api.openai.com', port: 443 }],
  ['a server that its library seldom names', 'gpt-4o', { address: 'llm.example', sporadicAddress: true }],
])('an answer that tells of %s is on the route of a failure that does not, and has its key', (_, model, more) => {
  const [failed, answered] = [route('openai', model, { outcome: 'failed' }), route('openai', model, more)];
  expect(sameRoute(failed, answered)).toBe(true);
  expect(routeKey(failed)).toBe(routeKey(answered));
});

test.each([
  [route('openai', 'gpt-4o', { address: 'a.example' }), route('openai', 'gpt-4o', { address: 'b.example' })],
  [
    route('openai', 'm-1', { address: 'localhost', port: 1 }),
    route('openai', 'm-1', { address: 'localhost', port: 2 }),
  ],
  [route('anthropic', 'claude-opus-4-1'), route('openai', 'claude-opus-4-1')],
  [route('openrouter', 'deepseek/deepseek-r1:free'), route('openrouter', 'deepseek/deepseek-r1')],
])('%j and %j are two routes, with two keys', (a, b) => {
  expect(sameRoute(a, b)).toBe(false);
  expect(routeKey(a)).not.toBe(routeKey(b));
});

test.each([
  [{ provider: 'openai', model: 'llama-3.3-70b' }, route('openai', 'llama-3.3-70b', { address: 'api.groq.com' })],
  [{ provider: 'groq', model: 'llama-3.3-70b' }, route('openai', 'llama-3.3-70b', { address: 'api.groq.com' })],
  [{ provider: 'strands-agents', model: 'gpt-5' }, route('strands-agents', 'gpt-5')],
  [{ provider: 'strands-agents', model: 'gpt-5' }, route('openai', 'gpt-5')],
  [
    { provider: 'openai', model: 'm-1', address: 'http://llm:80/v1/' },
    route('openai', 'm-1', { address: 'http://llm:80/v1/' }),
  ],
  [
    { provider: 'unknown', model: 'deepseek-chat' },
    route(undefined, undefined, { responseModel: 'deepseek-v4-flash' }),
  ],
])('%j, as stored earlier or told by another library, is the same route as %j', (held, seen) => {
  expect(sameRoute(held, seen)).toBe(true);
});
