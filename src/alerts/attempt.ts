import { alertText } from '../common/alert-text.ts';
import { messageOf } from '../common/text.ts';
import { untraced } from '../common/untraced.ts';
import type { Alert, Channel, SendResult } from '../model/channel.ts';
import { SEND_TIMEOUT_MS } from './outbox.ts';
import { duration } from './time.ts';

/** Gives a channel one try. It ends in time and never rejects, whatever the channel does. */
export async function attempt(channel: Channel, alert: Alert, controller = new AbortController()): Promise<SendResult> {
  const { signal } = controller;
  const timer = setTimeout(() => controller.abort(), SEND_TIMEOUT_MS).unref();
  const aborted = new Promise<SendResult>((resolve) => {
    const reason = `No answer came within ${duration(SEND_TIMEOUT_MS)}.`;
    signal.addEventListener('abort', () => resolve({ status: 'retry', reason }));
  });
  try {
    const sending = untraced(() => channel.send(alert, { text: alertText(alert), signal }));
    const result = await Promise.race([aborted, sending]);
    return result?.status === 'retry' || result?.status === 'rejected' ? result : { status: 'sent' };
  } catch (error) {
    return { status: 'retry', reason: messageOf(error) };
  } finally {
    clearTimeout(timer);
  }
}
