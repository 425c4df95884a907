import { digest } from '../incidents/digest.ts';
import type { Channel } from '../model/channel.ts';
import { isChat } from './attempt.ts';

/** The keys under which a set of channels keeps its records. Apps that share a store but alert elsewhere share none. */
interface Audience {
  readonly key: string;
  /** Redis format 1 knew a channel by its name alone, so two bots that wrote to one chat had one outbox. */
  readonly keyInFormat1: string;
  readonly outboxes: readonly { readonly channel: Channel; readonly key: string; readonly keyInFormat1: string }[];
}

/** @param alertmanagerUrls They tell apart the apps that have no channel. */
export function audienceOf(channels: readonly Channel[], alertmanagerUrls: readonly string[]): Audience {
  const names = channels.map(({ name }) => name);
  const outboxes = channels.map((channel, index) => {
    const namesakes = names.slice(0, index).filter((name) => name === channel.name).length;
    const keyInFormat1 = `${channel.name}#${namesakes}`;
    return { channel, key: isChat(channel) ? `${keyInFormat1} ${channel.account}` : keyInFormat1, keyInFormat1 };
  });
  const destinations = outboxes.length > 0 ? outboxes.map(({ key }) => key).sort() : alertmanagerUrls.toSorted();
  return { key: digest(...destinations), keyInFormat1: digest(...names.toSorted()), outboxes };
}
