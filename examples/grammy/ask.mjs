// Asks a Telegram chat a question with buttons, and with a numbered list if the buttons fail. Copy this into your bot.
import { randomUUID } from 'node:crypto';
import { Composer, GrammyError, InlineKeyboard } from 'grammy';
import { deliverClarify, formatQuestion, parseReply } from 'otel-fallback-alert';

/** Errors that come before a connection exists. A reset or a timeout may come after Telegram took the message. */
const NEVER_LEFT = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|.*CERT.*|UNABLE_TO_VERIFY_.*)$/;

function statusOf(error) {
  if (error instanceof GrammyError) {
    if (error.error_code === 403) return 'declined';
    return error.error_code < 500 ? 'failed' : 'ambiguous';
  }
  const { code = '', message = '' } = error.error ?? {};
  // grammY's fetch keeps the failed system call only in its message, as in "reason: connect ETIMEDOUT".
  return NEVER_LEFT.test(code) || message.includes('reason: connect E') ? 'failed' : 'ambiguous';
}

/** The alert says why a send failed, if it is one of the causes that `deliverClarify` knows. */
function causeOf({ error_code: code, description = '' }) {
  if (code === undefined) return 'transient';
  if (code === 403) return 'forbidden';
  if (code === 429) return 'rate_limited';
  if (description.includes('too long')) return 'too_long';
  return description.includes('not found') ? 'not_found' : undefined;
}

/** Pass `middleware` to `bot.use` ahead of your own text handlers. */
export function createAsker(api) {
  /** The open question of each chat. */
  const open = new Map();
  const middleware = new Composer();

  middleware.callbackQuery(/^ask:([\w-]+):(\d+)$/, async (ctx) => {
    const [, id, index] = ctx.match;
    const asked = open.get(ctx.chatId);
    const choice = asked?.id === id ? asked.question.choices?.[index] : undefined;
    if (choice !== undefined) asked.answer(choice);
    // The button spins until its tap is acknowledged. Telegram refuses that for an old tap, which does no harm.
    await ctx.answerCallbackQuery(choice === undefined ? 'This question is closed.' : undefined).catch(() => {});
  });

  middleware.on('message:text', async (ctx, next) => {
    const asked = open.get(ctx.chatId);
    if (!asked || ctx.msg.text.startsWith('/')) return next();
    asked.answer(parseReply(ctx.msg.text, asked.question).text);
  });

  /**
   * Takes a chat's number, `{ question, choices, multiSelect }`, and any of `deliverClarify`'s options. A chat has one
   * question open at a time, so a new one cancels the last.
   *
   * `bot.start()` handles one update at a time. Do not await this in a handler, or the answer waits behind it.
   */
  async function ask(chatId, question, { signal, ...options } = {}) {
    const chat = Number(chatId);
    const id = randomUUID();
    const replaced = new AbortController();
    let cardId;

    async function send(text, other) {
      try {
        const { message_id } = await api.sendMessage(chat, text, other);
        if (other) cardId = message_id;
        return { status: 'sent' };
      } catch (error) {
        return { status: statusOf(error), cause: causeOf(error) };
      }
    }

    function waitForReply(over) {
      return new Promise((resolve) => {
        const close = () => open.get(chat)?.id === id && open.delete(chat);
        const answer = (text) => {
          close();
          resolve(text);
        };
        open.get(chat)?.replaced.abort();
        open.set(chat, { id, question, answer, replaced });
        over.addEventListener('abort', close);
      });
    }

    // A button carries its place in the list and not its text, because callback data holds only 64 bytes.
    const rows = (question.choices ?? []).map((choice, index) => [InlineKeyboard.text(choice, `ask:${id}:${index}`)]);
    const hasCard = rows.length > 0 && !question.multiSelect;
    const result = await deliverClarify({
      sessionId: String(chat),
      sendCard: hasCard ? () => send(question.question, { reply_markup: InlineKeyboard.from(rows) }) : undefined,
      sendText: () => send(formatQuestion(question)),
      waitForReply,
      signal: signal ? AbortSignal.any([signal, replaced.signal]) : replaced.signal,
      ...options,
    });
    // Taking the buttons away is a courtesy, so it neither delays the answer nor fails it.
    if (cardId) api.editMessageReplyMarkup(chat, cardId).catch(() => {});
    return result;
  }

  return { ask, middleware };
}
