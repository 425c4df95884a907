import { digest } from '../common/digest.ts';
import type { Channel } from '../model/channel.ts';
import { isChat } from './attempt.ts';

/** The keys under which a set of channels keeps its records. Apps that share a store but alert elsewhere share none. */
export interface Audience {
  readonly key: string;
  readonly channels: readonly { readonly channel: Channel; readonly key: string }[];
}

/** @param alertmanagerUrls They tell apart the apps that have no channel. */
export function audienceOf(channels: readonly Channel[], alertmanagerUrls: readonly string[]): Audience {
  const keyed = channels.map((channel, index) => {
    const namesakes = channels.slice(0, index).filter(({ name }) => name === channel.name).length;
    return { channel, key: `${channel.name}#${namesakes}${isChat(channel) ? ` ${channel.account}` : ''}` };
  });
  const destinations = keyed.length > 0 ? keyed.map(({ key }) => key) : alertmanagerUrls;
  return { key: digest(...destinations.toSorted()), channels: keyed };
}
