import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/** A server that keeps the JSON posted to it. `answer` gives `[status, headers, text]`, or nothing for an empty 200. */
export async function startReceiver(answer = () => undefined) {
  const posts = [];
  const server = createServer(async (request, response) => {
    const post = { url: request.url, headers: request.headers, body: await json(request), at: Date.now() };
    posts.push(post);
    const [status, headers, text] = (await answer(post)) || [200];
    // Node's own Date header does not follow fake time.
    response.sendDate = false;
    response.writeHead(status, headers).end(text);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const host = `127.0.0.1:${server.address().port}`;
  return { posts, host, url: `http://${host}` };
}
