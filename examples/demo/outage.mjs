// Three kinds of trouble for many users. The clock is wound forward, so that hours pass in seconds.
import { setTimeout as sleep } from 'node:timers/promises';
import { createChat } from './chat.mjs';
import { heading, note, printAlert } from './screen.mjs';

const ANSWER = { reply: 'It is on its way.', tokens: [6200, 380] };
const USERS_A_MINUTE = 12;

let skippedMs = 0;
const realNow = Date.now;

export async function playOutages({ agent, providers, alerts, telegram }) {
  Date.now = () => realNow() + skippedMs;
  let users = 0;
  let lastEdit;

  /** Lets time pass, and shows what the chat has heard. Of a message's edits, only the last is shown. */
  async function skip(seconds) {
    await alerts.forceFlush();
    skippedMs += seconds * 1000;
    await alerts.forceFlush();
    for (const message of telegram.messages.splice(0)) {
      if (message.message_id) lastEdit = message;
      else {
        if (lastEdit) printAlert(lastEdit);
        lastEdit = undefined;
        printAlert(message);
      }
    }
  }

  function ask(script, count = USERS_A_MINUTE) {
    providers.play({ ...ANSWER, ...script });
    const answer = () => agent.answer('Where is my order?', createChat(`chat-${++users}`));
    return Promise.allSettled(Array.from({ length: count }, answer));
  }

  /** Two hours on, when the last trouble is long past, a minute of good answers. */
  async function begin(title) {
    await skip(2 * 3600);
    heading(title);
    await ask({});
    await skip(65);
  }

  async function mend() {
    note('OpenAI answers again. Good news is told once it has held for two minutes.');
    await ask({}, 2 * USERS_A_MINUTE);
    await skip(125);
  }

  await begin('5. An outage: OpenAI answers 429 to everyone for five minutes');
  for (let minute = 0; minute <= 5; minute++) {
    await ask({ rateLimited: true });
    await skip(60);
  }
  await mend();

  await begin('6. A hang: OpenAI takes every request, and never replies');
  void ask({ hangs: true });
  await sleep(200);
  await skip(70);
  // The processor looks at the open calls every five seconds.
  await sleep(5000);
  await skip(60);
  await mend();

  await begin("7. A broken fallback: Anthropic's key has expired, and a retry on OpenAI hides it");
  await ask({ rateLimited: 'once', keyExpired: true }, 1);
  await skip(5);
}
