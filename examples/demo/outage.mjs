// Five bad minutes for many users. The clock is wound forward, so that they pass in seconds.
import { createChat } from './chat.mjs';
import { heading, note, printAlert } from './screen.mjs';

/** The first minute is quiet, so that failures are most of the recent calls as soon as the incident opens. */
const MINUTES = [{ asking: 2 }, ...Array(6).fill({ asking: 12, rateLimited: true }), { asking: 12 }];
const ANSWER = { reply: 'It is on its way.', tokens: [6200, 380] };

let skippedMs = 0;
const realNow = Date.now;

export async function playOutage({ agent, providers, alerts, telegram }) {
  heading('5. An outage: OpenAI answers 429 to everyone for five minutes');
  Date.now = () => realNow() + skippedMs;
  let users = 0;
  let lastEdit;

  async function skip(seconds) {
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

  for (const { asking, rateLimited } of MINUTES) {
    providers.play({ ...ANSWER, rateLimited });
    const ask = () => agent.answer('Where is my order?', createChat(`chat-${++users}`));
    await Promise.all(Array.from({ length: asking }, ask));
    await skip(5);
    await skip(55);
  }
  note('OpenAI has been answering again. Good news is told once it has held for two minutes.');
  await skip(120);
}
