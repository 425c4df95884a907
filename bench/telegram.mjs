// A Bot API on loopback that accepts every message, and emits "alert" with the time that each arrived.
import { once } from 'node:events';
import { createServer } from 'node:http';

export async function startTelegram() {
  const server = createServer((request, response) => {
    request.resume().on('end', () => {
      server.emit('alert', performance.now());
      response.setHeader('content-type', 'application/json').end('{"ok":true,"result":{"message_id":1}}');
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const apiUrl = `http://127.0.0.1:${server.address().port}`;
  return { server, options: { telegram: { botToken: '1:bench', chatId: 1, apiUrl }, channels: [] } };
}
