import { beforeEach, expect, test } from 'vitest';
import { MINUTE, pass, startAlerter, useFakeTime } from '../support/alerts.ts';

beforeEach(useFakeTime);

test("a user's channel is only ever asked to send, whatever other members it has", async () => {
  class ChatClient {
    readonly name = 'ops';
    readonly account = 'ops@example.com';
    readonly calls: string[] = [];
    send() {
      this.calls.push('send');
    }
    editMessage() {
      this.calls.push('edit');
    }
  }
  const client = new ChatClient();
  const { signal, lines, counts } = startAlerter({ channels: [client] });
  for (let session = 0; session < 6; session++) {
    signal('failover', { session: `s${session}` });
    await pass(2 * MINUTE);
  }
  expect(client.calls).toEqual(['send', 'send', 'send', 'send']);
  expect([counts.sent, lines]).toEqual([4, []]);
});
