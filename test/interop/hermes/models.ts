// The providers, as one OpenAI-compatible server. Each prompt carries its own script, so that chats can run at once.
import { json } from 'node:stream/consumers';
import { listen } from './listen.ts';

export const API_KEY = 'sk-stand-in-key';
/** In every prompt, question, answer and error message. It must be in no span, alert or log of ours. */
export const PRIVATE = 'confidential';
/** A model whose credit has run out, for the calls that have no script. */
export const BROKE = 'deepseek-v10';

export interface Script {
  /** The status that each of these models answers with. */
  fail?: Record<string, number>;
  /** Tools that the model calls, one after another, before it answers. */
  tools?: [name: string, args: object][];
  /** Nothing is answered before this settles. */
  after?: Promise<unknown>;
}

export async function startModels() {
  const scripts: (Script & { asked: string[]; toolResults: string[] })[] = [];

  function reply(body) {
    const prompts = body.messages.filter(({ role }) => role === 'user').map(({ content }) => JSON.stringify(content));
    // After a failed turn, Hermes joins its prompt to the next one.
    const number = [...(prompts.at(-1) ?? '').matchAll(/script-(\d+)/g)].at(-1)?.[1];
    // A request with no tools is a side call, such as for a title.
    const script = body.tools?.length ? scripts[number] : undefined;
    const last = body.messages.at(-1);
    script?.asked.push(body.model);
    if (last.role === 'tool') script?.toolResults.push(last.content);
    const status = body.model === BROKE ? 402 : script?.fail?.[body.model];
    const tool = status ? undefined : script?.tools?.shift();
    const message = tool
      ? {
          tool_calls: [
            { index: 0, id: `call_${number}_${script.asked.length}`, type: 'function', function: named(tool) },
          ],
        }
      : { content: `The ${PRIVATE} reply-${number}.` };
    return { after: script?.after, status, message, finish_reason: tool ? 'tool_calls' : 'stop' };
  }

  const server = await listen(async (request, response) => {
    const refuse = (status: number) =>
      response
        .writeHead(status, { 'content-type': 'application/json', 'retry-after': '0.01' })
        .end(JSON.stringify({ error: { message: `Refused a ${PRIVATE} request.`, type: 'api_error' } }));
    if (request.method !== 'POST' || !request.url.endsWith('/v1/chat/completions')) return refuse(404);
    if (request.headers.authorization !== `Bearer ${API_KEY}`) return refuse(401);
    const body = await json(request);
    const { after, status, message, finish_reason } = reply(body);
    await after;
    if (status) return refuse(status);

    const usage = { prompt_tokens: 120, completion_tokens: 8, prompt_tokens_details: { cached_tokens: 100 } };
    const completion = { id: 'chatcmpl-1', created: 1, model: body.model, usage };
    const choice = { index: 0, finish_reason, [body.stream ? 'delta' : 'message']: { role: 'assistant', ...message } };
    const text = JSON.stringify({ ...completion, choices: [choice] });
    response.writeHead(200, { 'content-type': body.stream ? 'text/event-stream' : 'application/json' });
    response.end(body.stream ? `data: ${text}\n\ndata: [DONE]\n\n` : text);
  });

  return {
    ...server,
    /** What to say to Hermes, what it answers, and what the providers saw of the turn. */
    script(script: Script = {}) {
      const seen = { asked: [], toolResults: [] };
      const number = scripts.push({ ...script, ...seen }) - 1;
      return { prompt: `A ${PRIVATE} request, script-${number}.`, reply: `reply-${number}.`, ...seen };
    },
  };
}

const named = ([name, args]) => ({ name, arguments: JSON.stringify(args) });
