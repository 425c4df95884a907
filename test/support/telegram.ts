import { EventEmitter, once } from 'node:events';
import { createServer, STATUS_CODES } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { badRequest, checkMarkup, checkPace, checkText, Refusal, tooManyRequests } from './telegram-rules.ts';

const TOKEN = '123456789:AAH-stand-in-token_0123456789abcdefg';
const BOT = { id: 123456789, is_bot: true, first_name: 'Alerts', username: 'alerts_bot' };
const GROUP = '-1001234567890';

export interface Chat {
  /** Its forum topics. */
  threads?: number[];
  /** The bot was blocked, or removed from the group. */
  blocked?: boolean;
  /** The supergroup that this group became. */
  migratedTo?: string;
}

export interface Message {
  id: number;
  at: number;
  chatId: string;
  thread?: number;
  /** As sent, with its markup. */
  raw: string;
  /** As the chat shows it. */
  text: string;
  /** The part of `text` in which mentions, commands and URLs come alive. */
  live: string;
  links: string[];
  silent: boolean;
  preview: boolean;
  /** The id of the message that it replies to. */
  replyTo?: number;
  /** When its text was edited. */
  editedAt: number[];
  /** Set it to have someone delete the message. */
  deleted?: boolean;
  replyMarkup?: { inline_keyboard: { text: string; callback_data?: string }[][] };
}

/**
 * What to do with a request in place of the usual answer.
 * - `hang`: never answer. `reset`: drop the connection. `accept-then-reset`: post the message, then drop it.
 * - `{ status }`: refuse. A 5xx comes as HTML, the way Telegram's front end sends it.
 * - `{ after }`: wait for the promise first. With no `status`, go on as usual.
 */
export type Fault =
  | 'hang'
  | 'reset'
  | 'accept-then-reset'
  | { status?: number; description?: string; retryAfter?: number; after?: Promise<unknown> };

export type Telegram = Awaited<ReturnType<typeof startTelegram>>;

/** A strict Bot API server on loopback. Its clock is `Date.now()`, so it follows fake time. */
export async function startTelegram({ chats = {} as Record<string, Chat>, rateLimits = true } = {}) {
  const known: Record<string, Chat> = { [GROUP]: {}, ...chats };
  const messages: Message[] = [];
  const requests: { method: string; body: Record<string, unknown>; at: number; status?: number }[] = [];
  const openTaps = new Set<string>();
  const changes = new EventEmitter().setMaxListeners(0);
  const faults: Fault[] = [];
  let standingFault: Fault | undefined;
  let updates = 0;

  const isGroup = (chatId: string) => /^[-@]/.test(chatId);
  const chatOf = (chatId: string) => ({ id: Number(chatId), type: isGroup(chatId) ? 'supergroup' : 'private' });
  const userOf = (id: number) => ({ id, is_bot: false, first_name: 'User' });
  const asSent = ({ id, chatId, text }: Message) => ({
    message_id: id,
    date: 1,
    chat: chatOf(chatId),
    from: BOT,
    text,
  });

  const find = (chatId: string, id: unknown) =>
    messages.find((message) => message.id === id && message.chatId === chatId && !message.deleted);

  /** Edits count towards the limits as messages do. */
  const writes: { chatId: string; at: number }[] = [];
  function pace(chatId: string) {
    if (rateLimits) checkPace(writes, chatId, isGroup(chatId));
    writes.push({ chatId, at: Date.now() });
  }

  const methods = {
    getMe: () => BOT,
    sendMessage(body) {
      const chatId = String(body.chat_id);
      const thread = body.message_thread_id;
      const chat = known[chatId];
      if (!chat) throw badRequest('chat not found');
      if (chat.blocked) {
        const why = isGroup(chatId) ? 'bot was kicked from the supergroup chat' : 'bot was blocked by the user';
        throw new Refusal(403, `Forbidden: ${why}`);
      }
      if (chat.migratedTo) {
        throw badRequest('group chat was upgraded to a supergroup chat', {
          migrate_to_chat_id: Number(chat.migratedTo),
        });
      }
      if (thread !== undefined && (thread === 1 || !chat.threads?.includes(thread))) {
        throw badRequest('message thread not found');
      }
      const parsed = checkText(body.text, body.parse_mode);
      checkMarkup(body.reply_markup);
      const { message_id: repliedTo, allow_sending_without_reply: mayLack } = body.reply_parameters ?? {};
      const replyTo = find(chatId, repliedTo)?.id;
      if (body.reply_parameters && !replyTo && !mayLack) throw badRequest('message to be replied not found');
      pace(chatId);
      const message = {
        id: messages.length + 1,
        at: Date.now(),
        chatId,
        thread,
        raw: body.text,
        ...parsed,
        silent: body.disable_notification === true,
        preview: body.link_preview_options?.is_disabled !== true,
        replyMarkup: body.reply_markup,
        replyTo,
        editedAt: [],
      };
      messages.push(message);
      return asSent(message);
    },
    editMessageText(body) {
      const message = find(String(body.chat_id), body.message_id);
      if (!message) throw badRequest('message to edit not found');
      const parsed = checkText(body.text, body.parse_mode);
      if (body.text === message.raw)
        throw badRequest('message is not modified: specified new message content is the same');
      pace(message.chatId);
      Object.assign(message, parsed, { raw: body.text, editedAt: [...message.editedAt, Date.now()] });
      return asSent(message);
    },
    editMessageReplyMarkup(body) {
      const message = find(String(body.chat_id), body.message_id);
      if (!message) throw badRequest('message to edit not found');
      checkMarkup(body.reply_markup);
      const markup = body.reply_markup?.inline_keyboard.flat().length ? body.reply_markup : undefined;
      if (JSON.stringify(markup) === JSON.stringify(message.replyMarkup)) throw badRequest('message is not modified');
      message.replyMarkup = markup;
      return asSent(message);
    },
    answerCallbackQuery(body) {
      if (body.text?.length > 200) throw badRequest('MESSAGE_TOO_LONG');
      if (openTaps.delete(body.callback_query_id)) return true;
      throw badRequest('query is too old and response timeout expired or query ID is invalid');
    },
  };

  function answer(token: string, method: string, body: object, fault?: Fault) {
    try {
      if (typeof fault === 'object' && fault.status) {
        if (fault.status === 429) throw tooManyRequests(fault.retryAfter ?? 1);
        throw new Refusal(fault.status, fault.description ?? STATUS_CODES[fault.status]);
      }
      if (!/^\d+:[\w-]+$/.test(token)) throw new Refusal(404, 'Not Found');
      if (token !== TOKEN) throw new Refusal(401, 'Unauthorized');
      if (!Object.hasOwn(methods, method)) throw new Refusal(404, 'Not Found');
      return { status: 200, reply: { ok: true, result: methods[method](body) } };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      const { code, message, parameters } = error;
      return { status: code, reply: { ok: false, error_code: code, description: message, parameters } };
    }
  }

  const server = createServer(async (request, response) => {
    const [, token = '', method = ''] = /^\/bot([^/]*)\/(\w+)$/.exec(request.url) ?? [];
    const entry: (typeof requests)[number] = { method, body: {}, at: Date.now() };
    let fault = method === 'sendMessage' ? (faults.shift() ?? standingFault) : undefined;
    try {
      const text = new TextDecoder('utf-8', { fatal: true }).decode(await buffer(request));
      if (request.headers['content-type']?.startsWith('application/json')) entry.body = JSON.parse(text || '{}');
    } catch {
      fault = { status: 400, description: 'Bad Request: the body must be JSON, encoded in UTF-8' };
    }
    requests.push(entry);
    changes.emit('change');
    if (fault === 'hang') return;
    if (fault === 'reset') return void request.socket.destroy();
    if (typeof fault === 'object') await fault.after;

    const { status, reply } = answer(token, method, entry.body, fault);
    entry.status = status;
    if (fault === 'accept-then-reset') request.socket.destroy();
    else if (status >= 500) response.writeHead(status, { 'content-type': 'text/html' }).end(`<h1>${status}</h1>`);
    else response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(reply));
    changes.emit('change');
  });

  async function listen(port: number) {
    await once(server.listen(port, '127.0.0.1'), 'listening');
    return (server.address() as AddressInfo).port;
  }

  async function close() {
    const closed = new Promise((resolve) => server.close(resolve));
    server.closeAllConnections();
    await closed;
  }

  /** `AbortSignal.timeout` keeps real time, also under fake timers. */
  async function until<T>(list: T[], count: number, timeoutMs: number) {
    const signal = AbortSignal.timeout(timeoutMs);
    while (list.length < count) {
      await once(changes, 'change', { signal }).catch(() => {
        const statuses = requests.map(({ status }) => status ?? 'unanswered');
        throw new Error(`Waited for ${count} and got ${list.length}. Requests: [${statuses}]`);
      });
    }
    return list;
  }

  const port = await listen(0);
  const url = `http://127.0.0.1:${port}`;
  return {
    url,
    token: TOKEN,
    /** A supergroup. Name other chats in `chats`: a positive id is a private chat. */
    chatId: GROUP,
    /** As the `telegram` option. */
    options: { botToken: TOKEN, chatId: GROUP, apiUrl: url },
    /** As variables, for a child process. */
    env: {
      FALLBACK_ALERT_TELEGRAM_BOT_TOKEN: TOKEN,
      FALLBACK_ALERT_TELEGRAM_CHAT_ID: GROUP,
      FALLBACK_ALERT_TELEGRAM_API_URL: url,
    },
    /** Edit these to block the bot or migrate a group in mid-test. */
    chats: known,
    /** The messages that were accepted. */
    messages,
    /** Every request, accepted or not. */
    requests,
    waitFor: (count: number, timeoutMs = 10_000) => until(messages, count, timeoutMs),
    waitForRequests: (count: number, timeoutMs = 10_000) => until(requests, count, timeoutMs),
    /** Scripts the next `sendMessage` requests, one fault each. `{}` lets one through. */
    failNext: (...next: Fault[]) => void faults.push(...next),
    /** Fails every `sendMessage` until `heal`. */
    failAll(fault: Fault) {
      standingFault = fault;
    },
    /** Refuses connections until `heal`. */
    refuse: close,
    async heal() {
      faults.length = 0;
      standingFault = undefined;
      if (!server.listening) await listen(port);
    },
    /** The update for a tap on a button, to hand to a bot. Its query can be answered once. */
    tap(message: Message, data: string, { userId = 1, chatId = message.chatId } = {}) {
      const id = String(++updates);
      openTaps.add(id);
      const tapped = asSent({ ...message, chatId });
      return {
        update_id: updates,
        callback_query: { id, from: userOf(userId), chat_instance: chatId, message: tapped, data },
      };
    },
    /** The update for a message that a user typed. */
    type(text: string, { userId = 1, chatId = GROUP } = {}) {
      const message = { message_id: 1000 + updates, date: 1, chat: chatOf(chatId), from: userOf(userId), text };
      return { update_id: ++updates, message };
    },
    close,
  };
}
