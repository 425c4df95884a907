import { MINUTE } from '../incidents/time.ts';
import { backlogOf } from './backlog.ts';
import { isBadNews, isEdit, isNews, kindOfMessage, type Message, snapshotIn } from './message.ts';

const STALE_MS = 10 * MINUTE;

export interface QueuedMessage {
  readonly id: string;
  readonly at: number;
  readonly message: Message;
}

/** Brings waiting messages up to date, so that one that is late says what is true by now. */
export function tidy(queue: readonly QueuedMessage[], now: number): QueuedMessage[] {
  const current: QueuedMessage[] = [];
  for (const entry of queue) {
    const { message } = entry;
    const id = snapshotIn(message)?.id;
    const earlier = isNews(message)
      ? current.find((other) => isNews(other.message) && other.message.snapshot.id === id)
      : undefined;
    if (earlier) current.splice(current.indexOf(earlier), 1);
    current.push(earlier ? supersede(earlier, entry) : entry);
  }
  const isStale = (entry: QueuedMessage): boolean => now - entry.at >= STALE_MS && !mustStayWhole(entry, current);
  return fold(current, current.filter(isStale));
}

/** Several messages become one backlog. One alone says more as it is. */
export function fold(queue: QueuedMessage[], entries: readonly QueuedMessage[]): QueuedMessage[] {
  const [oldest] = entries;
  if (!oldest || entries.length < 2) return queue;
  const lines = backlogOf(entries.map(({ message }) => message));
  const backlog: QueuedMessage = { id: `${entries.at(-1)?.id}+`, at: oldest.at, message: { type: 'backlog', lines } };
  return [backlog, ...queue.filter((entry) => !entries.includes(entry))];
}

/** A backlog first, then the most urgent entry, then the oldest, and edits last. */
export function nextEntry(queue: readonly QueuedMessage[]): QueuedMessage | undefined {
  const messages = queue.filter(({ message }) => !isEdit(message));
  const urgent = messages.find(isUrgent);
  // A backlog is older than all the rest, and must not be taken for the last word.
  if (!urgent || messages[0]?.message.type === 'backlog') return messages[0] ?? queue[0];
  // If it overtook milder news of its own route, that would be the chat's last word.
  const before = messages.slice(0, messages.indexOf(urgent)).filter((entry) => subjectOf(entry) === subjectOf(urgent));
  const mustWait = subjectOf(urgent) !== undefined || before.some(isGoodNews);
  return (mustWait && before[0]) || urgent;
}

/** The entry that is missed least, when one has to go. */
export function sparest(queue: readonly QueuedMessage[]): QueuedMessage | undefined {
  return (
    queue.find(({ message }) => isEdit(message)) ??
    queue.find((entry) => entry.message.type !== 'backlog' && !isUrgent(entry)) ??
    queue[0]
  );
}

/** A session's message that has waited says so if its incident has been resolved meanwhile. */
export function withEnding({ message }: QueuedMessage, queue: readonly QueuedMessage[]): Message {
  if (message.type !== 'report' || !message.snapshot) return message;
  for (const { message: later } of queue) {
    const snapshot = later.type === 'incident' || later.type === 'report' ? later.snapshot : undefined;
    if (snapshot?.ending && snapshot.id === message.snapshot.id) return { ...message, snapshot };
  }
  return message;
}

/**
 * A backlog has no order, so it cannot say how a route was left. An open incident's message therefore stays out of it, and
 * so does the last word on a route that has had good news. An all-clear also tells the cost, and a webhook may wait for it.
 */
function mustStayWhole(entry: QueuedMessage, queue: readonly QueuedMessage[]): boolean {
  if (isNews(entry.message) && entry.message.occasion !== 'resolved') return true;
  const subject = subjectOf(entry);
  const alike = subject === undefined ? [] : queue.filter((other) => subjectOf(other) === subject);
  return alike.at(-1) === entry && (alike.some(isGoodNews) || queue.some(isBacklogWithGoodNews));
}

function isGoodNews({ message }: QueuedMessage): boolean {
  return kindOfMessage(message) === 'recovery';
}

function isBacklogWithGoodNews({ message }: QueuedMessage): boolean {
  return message.type === 'backlog' && message.lines.some(({ about }) => about?.topic === 'recovery');
}

function subjectOf({ message }: QueuedMessage): string | undefined {
  return snapshotIn(message)?.subject.id;
}

function isUrgent({ message }: QueuedMessage): boolean {
  return kindOfMessage(message) === 'exhausted';
}

/** The later entry, but as a message of its own, and with sound, if the earlier one was owed that. */
function supersede(earlier: QueuedMessage, later: QueuedMessage): QueuedMessage {
  if (!isNews(earlier.message) || !isNews(later.message) || later.message.occasion === 'resolved') return later;
  const [owed, own] = [earlier.message.occasion, later.message.occasion];
  const occasion = isBadNews(owed) && !isBadNews(own) ? owed : (own ?? owed);
  return { ...later, at: owed ? earlier.at : later.at, message: { ...later.message, occasion } };
}
