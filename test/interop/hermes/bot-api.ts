// Telegram as Hermes's own bot sees it: long polling and form fields. Alerts go to the stand-in in support/.
import { EventEmitter, once } from 'node:events';
import { text as readText } from 'node:stream/consumers';
import { listen } from './listen.ts';

export const BOT_TOKEN = '987654321:AAH-hermes-bot-token_0123456789abcd';
export const USER = 7;

const BOT = { id: 987654321, is_bot: true, first_name: 'Hermes', username: 'hermes_bot' };
const FROM = { id: USER, is_bot: false, first_name: 'User' };
const ACKNOWLEDGED = /^(deleteWebhook|(set|delete)MyCommands|sendChatAction|answerCallbackQuery|deleteMessage)$/;

interface Chat {
  /** What the chat shows, without MarkdownV2's escapes. */
  texts: string[];
  cards: { message: object; data: string }[];
  /** The user has blocked the bot. */
  blocked?: boolean;
  /** Runs on a message with buttons. If it resolves to true, that message is refused. */
  refuseCard?: () => Promise<boolean>;
}

export async function startBotApi(ownToken = BOT_TOKEN) {
  const chats = new Map<number, Chat>();
  const changes = new EventEmitter().setMaxListeners(0);
  let updates = [];
  let nextId = 1;
  let polled = false;

  const refusal = (error_code: number, description: string) => ({ ok: false, error_code, description });
  const messageIn = (id: number, from: object, text: string) => ({
    message_id: nextId++,
    date: Math.floor(Date.now() / 1000),
    chat: { id, type: 'private' },
    from,
    text,
  });
  function push(update: object) {
    updates.push({ update_id: nextId++, ...update });
    changes.emit('update');
  }

  async function answer(method: string, form: Record<string, string>) {
    if (method === 'getMe') return { ok: true, result: BOT };
    if (method === 'getWebhookInfo') {
      return { ok: true, result: { url: '', has_custom_certificate: false, pending_update_count: 0 } };
    }
    if (ACKNOWLEDGED.test(method)) return { ok: true, result: true };
    if (method === 'getUpdates') {
      updates = updates.filter(({ update_id }) => update_id >= Number(form.offset ?? 0));
      const signal = AbortSignal.timeout(polled ? 1000 * Number(form.timeout ?? 0) : 0);
      polled = true;
      if (updates.length === 0) await once(changes, 'update', { signal }).catch(() => {});
      return { ok: true, result: updates };
    }
    if (method !== 'sendMessage' && method !== 'editMessageText') return refusal(404, 'Not Found');

    const chat = chats.get(Number(form.chat_id));
    if (!chat) return refusal(400, 'Bad Request: chat not found');
    if (chat.blocked) return refusal(403, 'Forbidden: bot was blocked by the user');
    if (form.text.length > 4096) return refusal(400, 'Bad Request: message is too long');
    const button = JSON.parse(form.reply_markup ?? '{}').inline_keyboard?.[0]?.[0];
    if (button && (await chat.refuseCard?.())) return refusal(400, 'Bad Request: BUTTON_DATA_INVALID');
    const message = messageIn(Number(form.chat_id), BOT, form.text);
    chat.texts.push(form.text.replaceAll('\\', ''));
    if (button) chat.cards.push({ message, data: button.callback_data });
    return { ok: true, result: message };
  }

  const server = await listen(async (request, response) => {
    const [, token, method] = /^\/bot([^/]*)\/(\w+)$/.exec(decodeURIComponent(request.url)) ?? [];
    const form = Object.fromEntries(new URLSearchParams(await readText(request)));
    const reply = token === ownToken ? await answer(method, form) : refusal(401, 'Unauthorized');
    response.writeHead(reply.error_code ?? 200, { 'content-type': 'application/json' }).end(JSON.stringify(reply));
  });

  return {
    ...server,
    isPolled: () => polled,
    forgetPolls() {
      polled = false;
    },
    /** A new private chat of the user's, and so a new session. */
    openChat(id = 100 + chats.size) {
      const chat: Chat = { texts: [], cards: [] };
      chats.set(id, chat);
      return Object.assign(chat, {
        say(text: string) {
          const command = /^\/\w+/.exec(text)?.[0];
          const entities = command ? [{ type: 'bot_command', offset: 0, length: command.length }] : [];
          push({ message: { ...messageIn(id, FROM, text), entities } });
        },
        tap: (card: Chat['cards'][number]) =>
          push({ callback_query: { id: String(nextId), from: FROM, chat_instance: String(id), ...card } }),
      });
    },
  };
}
