import { expect, test } from 'vitest';
import { createChannels } from '../../src/channels/index.ts';

test("of a user's channel, only the documented members are used", () => {
  class ChatClient {
    readonly name = 'ops';
    readonly account = 'ops@example.com';
    readonly sent = [];
    send(alert) {
      this.sent.push(alert);
    }
    editMessage() {}
  }
  const client = new ChatClient();
  const [channel] = createChannels({ webhookUrls: [], channels: [client] });
  channel.send('an alert');
  expect(client.sent).toEqual(['an alert']);
  expect(['account' in channel, 'editMessage' in channel]).toEqual([false, false]);
});
