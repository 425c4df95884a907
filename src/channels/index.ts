import type { Channel } from '../model/channel.ts';
import type { Log } from '../model/log.ts';
import type { ChannelSettings } from '../model/settings.ts';
import { TelegramChannel } from './telegram.ts';
import { WebhookChannel } from './webhook.ts';

export function createChannels({ telegram, webhookUrls, channels }: ChannelSettings, log: Log): Channel[] {
  return [
    ...(telegram?.chats.map((chat) => new TelegramChannel(telegram, chat, log)) ?? []),
    ...webhookUrls.map((url) => new WebhookChannel(url)),
    ...channels.map(asDocumented),
  ];
}

/** A user's channel may be a chat client with an `account` and an `editMessage` of its own, which are not ours to use. */
function asDocumented(channel: Channel): Channel {
  return { name: channel.name, limits: channel.limits, send: (alert, context) => channel.send(alert, context) };
}
