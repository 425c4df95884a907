import type { TelegramChat, TelegramSettings } from '../model/settings.ts';
import type { TelegramOptions } from './options.ts';
import type { SettingSource } from './source.ts';
import { checkUrl } from './urls.ts';

const TELEGRAM_API = 'https://api.telegram.org';
const CHAT = /^(-?\d+|@\w+)(?::(\d+))?$/;

export function readTelegram(source: SettingSource, options: TelegramOptions = {}): TelegramSettings | undefined {
  const known = source.problems.length;
  const botToken = source.secret('TELEGRAM_BOT_TOKEN', options.botToken, options.botTokenFile);
  const chats = [...new Set(source.list('TELEGRAM_CHAT_ID', options.chatId))].flatMap((text) => readChat(source, text));
  const apiText = source.text('TELEGRAM_API_URL', options.apiUrl) ?? TELEGRAM_API;
  // A bad URL turns Telegram off. Falling back to the public server would send it a token meant for another.
  const apiUrl = checkUrl(source, 'TELEGRAM_API_URL', apiText)?.replace(/\/+$/, '');

  if (botToken && !/^[\w:.~-]+$/.test(botToken)) {
    return source.reject('TELEGRAM_BOT_TOKEN', 'holds characters that no token has. Check for quotes and spaces.');
  }
  if (botToken && chats.length > 0) return apiUrl === undefined ? undefined : { botToken, chats, apiUrl };
  if (source.problems.length > known) return undefined;
  if (botToken) source.reject('TELEGRAM_CHAT_ID', 'is not set, though a token is. No Telegram alert will be sent.');
  if (chats.length > 0)
    source.reject('TELEGRAM_BOT_TOKEN', 'is not set, though a chat is. No Telegram alert will be sent.');
  return undefined;
}

function readChat(source: SettingSource, text: string): TelegramChat[] {
  const [, id, topic] = CHAT.exec(text) ?? [];
  if (id !== undefined) return [topic === undefined ? { id } : { id, threadId: Number(topic) }];
  // Not quoted: the token and the chat are easily swapped.
  source.reject('TELEGRAM_CHAT_ID', 'holds a chat that is not a number, an @channel, or one of them with :topic.');
  return [];
}
