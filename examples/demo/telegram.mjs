// Stands in for Telegram's Bot API, and keeps the messages and edits that it is sent.
import { serveJson } from './server.mjs';

export async function startTelegram() {
  const messages = [];
  let ids = 0;
  const server = await serveJson((_path, message) => {
    messages.push(message);
    return [200, { ok: true, result: { message_id: message.message_id ?? ++ids } }];
  });
  return { ...server, messages, options: { botToken: '123456:demo', chatId: 42, apiUrl: server.url } };
}
