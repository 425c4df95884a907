import { once } from 'node:events';
import { createServer } from 'node:http';

/** An HTTP server on a free loopback port. A client that goes away in mid-request is no error. */
export async function listen(handle) {
  const server = createServer((request, response) => handle(request, response).catch(() => response.destroy()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}
