import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

const API_KEY = 'stand-in-key';
const ANSWER = 'Done.';
/** The type and the message of each refusal. Some libraries record the message and not the status. */
const ERRORS = {
  400: ['invalid_request_error', 'The request is missing a required parameter.'],
  401: ['authentication_error', 'Incorrect API key provided.'],
  404: ['not_found_error', 'Not found'],
  429: ['rate_limit_error', 'Rate limit reached for requests.'],
  500: ['api_error', 'The server had an error while processing your request.'],
  529: ['overloaded_error', 'Overloaded'],
} as const;

/**
 * What to do with a request in place of the usual answer: refuse it, never answer, or answer as another model. A stream
 * may also begin, and then end in an error event (`break`) or lose its connection (`cut`).
 */
export type Step = keyof typeof ERRORS | 'hang' | 'break' | 'cut' | { model: string };

export type Provider = Awaited<ReturnType<typeof startProvider>>;

const openai = {
  path: '/v1/chat/completions',
  authorized: ({ headers }: IncomingMessage) => headers.authorization === `Bearer ${API_KEY}`,
  complete: () => true,
  error: ([type, message]: readonly string[]) => ({ error: { type, message, param: null, code: null } }),
  reply: (model: string) => ({
    id: 'chatcmpl-1',
    object: 'chat.completion',
    created: 1,
    model,
    choices: [{ index: 0, message: { role: 'assistant', content: ANSWER }, finish_reason: 'stop' }],
    usage: { prompt_tokens: 12, completion_tokens: 3, total_tokens: 15 },
  }),
  events(model: string) {
    const chunk = (delta: object, finish_reason: string | null) =>
      JSON.stringify({
        ...this.reply(model),
        object: 'chat.completion.chunk',
        choices: [{ index: 0, delta, finish_reason }],
      });
    return [chunk({ role: 'assistant', content: ANSWER }, null), chunk({}, 'stop'), '[DONE]'].map(
      (data) => `data: ${data}`,
    );
  },
};

const anthropic = {
  path: '/v1/messages',
  authorized: (request: IncomingMessage) => request.headers['x-api-key'] === API_KEY || openai.authorized(request),
  complete: ({ headers }: IncomingMessage, body) => 'anthropic-version' in headers && body.max_tokens > 0,
  error: ([type, message]: readonly string[]) => ({ type: 'error', error: { type, message } }),
  reply: (model: string) => ({
    id: 'msg_1',
    type: 'message',
    role: 'assistant',
    model,
    content: [{ type: 'text', text: ANSWER }],
    stop_reason: 'end_turn',
    usage: { input_tokens: 12, output_tokens: 3 },
  }),
  events(model: string) {
    return [
      { type: 'message_start', message: { ...this.reply(model), content: [], stop_reason: null } },
      { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } },
      { type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text: ANSWER } },
      { type: 'content_block_stop', index: 0 },
      { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage: { output_tokens: 3 } },
      { type: 'message_stop' },
    ].map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}`);
  },
};

/** A chat API on loopback. It refuses what the real one would, and otherwise answers unless a step says not to. */
export async function startProvider(name: 'openai' | 'anthropic') {
  const api = { openai, anthropic }[name];
  const steps: Step[] = [];

  function refusal(request: IncomingMessage, body): Step | undefined {
    if (request.method !== 'POST' || request.url?.split('?')[0] !== api.path) return 404;
    if (!api.authorized(request)) return 401;
    const wellFormed = typeof body?.model === 'string' && body.messages?.length > 0 && api.complete(request, body);
    return wellFormed ? undefined : 400;
  }

  function breakStream(response: ServerResponse, model: string, how: 'break' | 'cut') {
    const events = api.events(model);
    const begun = events.slice(0, events.findIndex((event) => event.includes(ANSWER)) + 1);
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write(`${begun.join('\n\n')}\n\n`);
    // Without the last chunk of the body, which is how the client can tell.
    if (how === 'cut') response.socket?.end();
    else
      response.end(
        `${name === 'anthropic' ? 'event: error\n' : ''}data: ${JSON.stringify(api.error(ERRORS[500]))}\n\n`,
      );
  }

  const server = createServer(async (request, response) => {
    const body = (await json(request).catch(() => undefined)) as { model: string; stream?: boolean };
    const step = refusal(request, body) ?? steps.shift() ?? { model: body.model };
    const send = (status: number, reply: object) =>
      response
        .writeHead(status, { 'content-type': 'application/json', 'retry-after-ms': 1 })
        .end(JSON.stringify(reply));

    if (step === 'hang') return;
    if (typeof step === 'number') send(step, api.error(ERRORS[step]));
    else if (typeof step === 'string') breakStream(response, body.model, step);
    else if (!body.stream) send(200, api.reply(step.model));
    else
      response
        .writeHead(200, { 'content-type': 'text/event-stream' })
        .end(`${api.events(step.model).join('\n\n')}\n\n`);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  return {
    origin,
    /** As the options of most clients. Anthropic's own wants `origin` as its base. */
    client: { baseURL: `${origin}/v1`, apiKey: API_KEY },
    /** Scripts the next requests, one step each. */
    next: (...next: Step[]) => void steps.push(...next),
    /** Removes and returns the steps that no request has used. */
    unused: () => steps.splice(0),
    requested: () => once(server, 'request'),
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}
