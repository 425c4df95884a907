// Stands in for OpenAI and Anthropic, and answers as the current turn's script says.
import { setTimeout as sleep } from 'node:timers/promises';
import { serveJson } from './server.mjs';

async function openai(turn) {
  const { rateLimited, hangs, reply, tokens = [212, 18] } = turn;
  if (rateLimited === 'once') turn.rateLimited = false;
  if (hangs) await new Promise(() => {});
  await sleep(rateLimited ? 45 : 240);
  if (rateLimited) return [429, { error: { message: 'Rate limit reached for gpt-4o', code: 'rate_limit_exceeded' } }];
  const choices = [{ index: 0, message: { role: 'assistant', content: reply }, finish_reason: 'stop' }];
  const usage = { prompt_tokens: tokens[0], completion_tokens: tokens[1] };
  return [200, { id: 'chatcmpl-demo', model: 'gpt-4o-2024-08-06', choices, usage }];
}

async function anthropic({ keyExpired, ask, reply, tokens = [236, 24] }, { model, messages }) {
  if (keyExpired)
    return [401, { type: 'error', error: { type: 'authentication_error', message: 'invalid x-api-key' } }];
  await sleep(280);
  const asks = ask && messages.length === 1;
  const block = asks
    ? { type: 'tool_use', id: 'toolu_demo', name: 'clarify', input: ask }
    : { type: 'text', text: reply };
  const stop_reason = asks ? 'tool_use' : 'end_turn';
  const usage = { input_tokens: tokens[0], output_tokens: tokens[1] };
  return [200, { type: 'message', id: 'msg_demo', model, content: [block], stop_reason, usage }];
}

export async function startProviders() {
  let turn;
  const server = await serveJson((path, request) => (path === '/messages' ? anthropic(turn, request) : openai(turn)));
  return {
    ...server,
    play(next) {
      turn = next;
    },
  };
}
