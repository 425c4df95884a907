import { alertText } from '../common/alert-text.ts';
import { messageOf } from '../common/text.ts';
import { untraced } from '../common/untraced.ts';
import { SEND_TIMEOUT_MS } from '../incidents/timings.ts';
import type { Alert, Channel, ChatChannel, ChatResult, MessageId } from '../model/channel.ts';
import { duration } from './wording/labels.ts';

/** Where in a chat an alert goes, if not simply at the end. */
export interface Position {
  readonly replyTo?: MessageId;
  readonly replaces?: MessageId;
}

export function isChat(channel: Channel): channel is ChatChannel {
  return 'editMessage' in channel && 'account' in channel;
}

/** Gives a channel one try. It ends in time and never rejects, whatever the channel does. */
export async function attempt(
  channel: Channel,
  alert: Alert,
  controller = new AbortController(),
  { replyTo, replaces }: Position = {},
): Promise<ChatResult> {
  const { signal } = controller;
  const timer = setTimeout(() => controller.abort(), SEND_TIMEOUT_MS).unref();
  const aborted = new Promise<ChatResult>((resolve) => {
    const reason = `No answer came within ${duration(SEND_TIMEOUT_MS)}.`;
    signal.addEventListener('abort', () => resolve({ status: 'retry', reason }));
  });
  try {
    const context = { text: alertText(alert), signal };
    const send = async (): Promise<ChatResult> => {
      if (isChat(channel))
        return replaces ? channel.editMessage(replaces, alert, context) : channel.send(alert, { ...context, replyTo });
      const result = await channel.send(alert, context);
      return result?.status === 'retry' || result?.status === 'rejected' ? result : { status: 'sent' };
    };
    return await Promise.race([aborted, untraced(send)]);
  } catch (error) {
    return { status: 'retry', reason: messageOf(error) };
  } finally {
    clearTimeout(timer);
  }
}
