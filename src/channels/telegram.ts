import { hash } from 'node:crypto';
import { isRecord, parseJson, printable } from '../common/text.ts';
import type { Alert, ChatChannel, ChatResult, MessageId, RateLimit, SendContext } from '../model/channel.ts';
import type { Log } from '../model/log.ts';
import type { TelegramChat, TelegramSettings } from '../model/settings.ts';
import { isTemporary, networkProblem, postJson } from './http.ts';
import { telegramHtml, withoutMentions } from './markup.ts';

const CHAT_LIMIT = { messages: 3, perMs: 3000 };
const GROUP_LIMIT = { messages: 20, perMs: 60_000 };
/** Telegram refuses this topic's id, and posts there when given none. */
const GENERAL_TOPIC = 1;
const TOPIC_GONE = /thread not found|TOPIC_(DELETED|CLOSED|ID_INVALID)/i;
const CHAT_ID = 'FALLBACK_ALERT_TELEGRAM_CHAT_ID';
const API_URL = 'FALLBACK_ALERT_TELEGRAM_API_URL';

type Method = 'sendMessage' | 'editMessageText';

interface BotApiReply {
  readonly status: number;
  /** Absent when the reply is not the Bot API's. */
  readonly ok?: boolean;
  readonly description: string;
  readonly retryAfterMs?: number;
  readonly migratedTo?: number;
  readonly messageId?: MessageId;
}

/** One chat, or one topic of a forum. */
export class TelegramChannel implements ChatChannel {
  readonly name: string;
  readonly account: string;
  readonly limits: readonly RateLimit[];
  readonly #settings: TelegramSettings;
  readonly #log: Log;
  #chat: TelegramChat;

  constructor(settings: TelegramSettings, chat: TelegramChat, log: Log) {
    this.#settings = settings;
    this.#chat = chat;
    this.#log = log;
    this.name = `Telegram chat ${chat.id}${chat.threadId === undefined ? '' : `:${chat.threadId}`}`;
    // The part of a token before the colon is the bot's public id, which a new token keeps.
    this.account = hash('sha256', `${settings.apiUrl} ${settings.botToken.split(':')[0]}`).slice(0, 12);
    // The topics of a forum divide its limits between them.
    const topics = settings.chats.filter(({ id }) => id === chat.id).length;
    const limits = /^[-@]/.test(chat.id) ? [CHAT_LIMIT, GROUP_LIMIT] : [CHAT_LIMIT];
    this.limits = limits.map(({ messages, perMs }) => {
      const share = Math.max(1, Math.floor(messages / topics));
      return { messages: share, perMs: perMs * Math.max(1, topics / messages) };
    });
  }

  async send(alert: Alert, context: SendContext & { readonly replyTo?: MessageId }): Promise<ChatResult> {
    const muted = { disable_notification: alert.silent };
    const result = await this.#write('sendMessage', alert, context, () => {
      const { threadId } = this.#chat;
      const repliedTo = this.#numberOf(context.replyTo);
      return {
        ...muted,
        message_thread_id: threadId === GENERAL_TOPIC ? undefined : threadId,
        reply_parameters: repliedTo && { message_id: repliedTo, allow_sending_without_reply: true },
      };
    });
    // A test is there to find such a mistake, so it fails.
    if (result.status !== 'rejected' || !TOPIC_GONE.test(result.reason) || alert.type === 'test') return result;
    this.#log.warnOnce(
      `${this.name} topic`,
      `${this.name}: Alerts go to the chat, outside the topic. ${result.reason}`,
    );
    return this.#write('sendMessage', alert, context, () => muted);
  }

  async editMessage(messageId: MessageId, alert: Alert, context: SendContext): Promise<ChatResult> {
    const number = this.#numberOf(messageId);
    if (!number) return { status: 'rejected', reason: 'The chat has moved since that message.' };
    return this.#write('editMessageText', alert, context, () => ({ message_id: number }));
  }

  /** `details` is read for each request, since the chat may move between two of them. */
  async #write(
    method: Method,
    alert: Alert,
    { text, signal }: SendContext,
    details: () => object,
  ): Promise<ChatResult> {
    const html = { text: telegramHtml(alert), parse_mode: 'HTML' };
    const post = (content: object): Promise<BotApiReply> => this.#post(method, { ...content, ...details() }, signal);
    try {
      let answer = await post(html);
      if (answer.migratedTo !== undefined) {
        this.#chat = { ...this.#chat, id: String(answer.migratedTo) };
        this.#log.warn(`${this.name} became a supergroup, and alerts follow it. Set ${CHAT_ID} to ${this.#chat.id}.`);
        if (method === 'sendMessage') answer = await post(html);
      }
      if (answer.status === 400 && /entit/i.test(answer.description))
        answer = await post({ text: withoutMentions(text) });
      return /message is not modified/i.test(answer.description) ? { status: 'sent' } : resultOf(answer);
    } catch (error) {
      return { status: 'retry', reason: `Cannot reach the Bot API (${this.#redact(networkProblem(error))}).` };
    }
  }

  /** A message's number means another message in the supergroup that its group has become. */
  #numberOf(messageId: MessageId | undefined): number | undefined {
    const [chat, number] = messageId?.split('/') ?? [];
    return chat === this.#chat.id ? Number(number) : undefined;
  }

  async #post(method: Method, content: object, signal: AbortSignal): Promise<BotApiReply> {
    const { id } = this.#chat;
    const { apiUrl, botToken } = this.#settings;
    const message = { chat_id: id, link_preview_options: { is_disabled: true }, ...content };
    const reply = await postJson(new URL(`${apiUrl}/bot${botToken}/${method}`), message, signal);
    const json = parseJson(reply.text);
    const { ok, description, parameters, result } = isRecord(json) ? json : {};
    const { retry_after: seconds, migrate_to_chat_id: migratedTo } = isRecord(parameters) ? parameters : {};
    return {
      status: reply.status,
      // Telegram has posted the message by the time it answers 200, whatever becomes of the body.
      ok: typeof ok === 'boolean' ? ok : (reply.cut && reply.status === 200) || undefined,
      description: typeof description === 'string' ? this.#redact(description) : `HTTP ${reply.status}`,
      retryAfterMs: typeof seconds === 'number' ? seconds * 1000 : reply.retryAfterMs,
      migratedTo: typeof migratedTo === 'number' ? migratedTo : undefined,
      messageId: isRecord(result) && typeof result.message_id === 'number' ? `${id}/${result.message_id}` : undefined,
    };
  }

  /** A server in between may quote the URL, with the token's colon encoded or not. */
  #redact(text: string): string {
    const { botToken } = this.#settings;
    return printable(text.replaceAll(botToken.slice(botToken.indexOf(':') + 1), '<token>'));
  }
}

function resultOf(answer: BotApiReply): ChatResult {
  const { ok, status, description, retryAfterMs } = answer;
  if (ok) return { status: 'sent', messageId: answer.messageId };
  if (isTemporary(status)) return { status: 'retry', reason: `Telegram said "${description}".`, afterMs: retryAfterMs };
  return { status: 'rejected', reason: advice(answer) };
}

function advice({ ok, status, description }: BotApiReply): string {
  if (ok === undefined) return `The server answered HTTP ${status}, and not as a Bot API does. Check ${API_URL}.`;
  const said = `Telegram said "${description}".`;
  if (status === 401 || status === 404) {
    return `${said} The bot token is wrong: copy it from @BotFather into FALLBACK_ALERT_TELEGRAM_BOT_TOKEN.`;
  }
  if (status === 403 || /rights/i.test(description)) {
    return `${said} The bot may not post there: unblock it and send it /start, or add it to the chat and let it post.`;
  }
  if (/thread|topic/i.test(description)) return `${said} Check the topic's number, after the colon in ${CHAT_ID}.`;
  if (/chat not found/i.test(description)) {
    return `${said} Check ${CHAT_ID}, and add the bot to that chat or send it /start.`;
  }
  return said;
}
