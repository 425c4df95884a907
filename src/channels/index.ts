import type { Channel } from '../model/channel.ts';
import type { Log } from '../model/log.ts';
import type { ChannelSettings } from '../model/settings.ts';
import { TelegramChannel } from './telegram.ts';
import { WebhookChannel } from './webhook.ts';

export function createChannels({ telegram, webhookUrls, channels }: ChannelSettings, log: Log): Channel[] {
  return [
    ...(telegram?.chats.map((chat) => new TelegramChannel(telegram, chat, log)) ?? []),
    ...webhookUrls.map((url) => new WebhookChannel(url)),
    ...channels,
  ];
}
