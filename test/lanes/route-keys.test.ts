import { expect, test } from 'vitest';
import { RouteKeys } from '../../src/lanes/route-keys.ts';

const openai = (model, more) => ({ provider: 'openai', model, ...more });

test.each([
  ['with no server', openai('zephyr-9', { address: 'llm.test' }), openai('zephyr-9')],
  ['with no provider', openai('zephyr-9'), { provider: 'unknown', model: 'zephyr-9' }],
  ['without its dot', openai('gpt-4.1'), openai('gpt-41')],
  ['by the name that was asked for', openai('deepseek-v3', { doubt: 'request' }), openai('deepseek-chat')],
  ['by the model that answered', openai('deepseek-chat'), openai('deepseek-v3', { doubt: 'request' })],
])('a route keeps its key when it is named %s, hundreds of routes later', (_, first, second) => {
  const keys = new RouteKeys();
  const { key } = keys.of(first);
  const others = Array.from({ length: 300 }, (_, index) => keys.of(openai(`tuned-${index}`)).key);
  expect(keys.of(second).key).toBe(key);
  expect(new Set([key, ...others]).size).toBe(301);
});
