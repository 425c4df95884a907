import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

/** A JSON server on loopback. `handle(path, body)` gives `[status, reply]`. */
export async function serveJson(handle) {
  const server = createServer(async (request, response) => {
    const [status, reply] = await handle(request.url, await json(request).catch(() => ({})));
    response.writeHead(status, { 'content-type': 'application/json', connection: 'close' });
    response.end(JSON.stringify(reply));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() };
}
