import type { Occasion } from '../incidents/occasions.ts';
import { DAY, HOUR, NEVER, SECOND } from '../incidents/time.ts';
import type { Alert, ChatResult, MessageId, RateLimit } from '../model/channel.ts';
import type { TableSpec } from '../model/state.ts';
import { type Position, SEND_TIMEOUT_MS } from './attempt.ts';
import { isEdit, isNews, type Message, snapshotIn } from './message.ts';
import { fold, nextEntry, type QueuedMessage, sparest, tidy, withEnding } from './queue.ts';

export const MAX_QUEUED = 100;
/** Enough for a channel that is well to take a message. */
export const USUAL_SEND_MS = SECOND;
/** Outlasts an attempt, so that only a replica that died loses its claim. */
const LEASE_MS = SEND_TIMEOUT_MS + 7 * SECOND;
const LONGEST_BACKOFF_MS = 30 * SECOND;
/** Two replicas' news of one incident may reach the outbox in the wrong order, but not further apart than this. */
const RACE_MS = 5 * SECOND;
export const MAX_THREADS = 50;

/** One incident's messages in this channel. */
interface Thread {
  readonly id: string;
  /** Of the latest news that was queued, and when. */
  serial: number;
  at: number;
  /** The all-clear replies to it: the incident's own first message, or until there is one, its first session's. */
  opening?: MessageId;
  /** It is edited as the counts grow. */
  latest?: { readonly messageId: MessageId; readonly occasion: Occasion };
  spoke?: boolean;
}

/** One channel's waiting messages and its pace. */
export interface Outbox {
  /** Oldest first. An entry stays until its attempt has been settled. */
  queue: QueuedMessage[];
  /** The least recently used first. One that is forgotten loses only its edits and its reply. */
  threads: Thread[];
  /** Messages dropped or rejected, and not yet owned up to. */
  lost: number;
  /** The latest sends, as many as the limits need. */
  sentAt: number[];
  failures: number;
  /** The end of our own back-off. */
  retryAt: number;
  /** The end of a wait that the destination asked for. */
  heldUntil: number;
  lease?: { readonly entryId: string; readonly until: number };
}

export interface Claim extends Position {
  readonly type: 'send';
  readonly entryId: string;
  readonly until: number;
  readonly message: Message;
  readonly waitedMs: number;
  readonly lost: number;
}

export interface OutboxWait {
  /** `leased`: another replica is sending. `empty`: nothing waits but edits, if anything. */
  readonly type: 'empty' | 'leased' | 'pace' | 'backoff';
  readonly until: number;
}

interface Settlement {
  readonly claim: Claim;
  readonly result: ChatResult;
  readonly endedAt: number;
  /** From 0 to 1. */
  readonly jitter: number;
}

/** @param keysInFormat1 Each outbox's key, with the one that it had then. */
export function outboxSpec(keysInFormat1: ReadonlyMap<string, string>): TableSpec<Outbox> {
  const format1 = { table: 'outbox', keyOf: (key: string) => keysInFormat1.get(key) ?? key, upgrade };
  const limit = Math.max(64, 2 * keysInFormat1.size);
  return { name: 'outbox', limit, idleMs: 7 * DAY, watched: true, urgent: true, create, merge, format1 };
}

/** Returns how many messages had to go to make room. */
export function enqueue(outbox: Outbox, entry: QueuedMessage): number {
  const { message, at } = entry;
  if (isNews(message) && message.occasion) {
    const thread = threadOf(outbox, message.snapshot.id);
    if (message.snapshot.serial < thread.serial && at - thread.at < RACE_MS) return 0;
    Object.assign(thread, { serial: message.snapshot.serial, at });
  }
  outbox.queue.push(entry);
  if (outbox.queue.length <= MAX_QUEUED) return 0;
  const dropped = sparest(outbox.queue.filter(({ id }) => id !== outbox.lease?.entryId));
  outbox.queue = outbox.queue.filter((each) => each !== dropped);
  const lost = dropped && !isEdit(dropped.message) ? 1 : 0;
  outbox.lost += lost;
  return lost;
}

/**
 * Leases the next message to the caller, or says what it must wait for.
 *
 * @param closesAt When this outbox will be gone. The last message that the pace allows by then stands for all the rest.
 */
export function claim(outbox: Outbox, limits: readonly RateLimit[], now: number, closesAt: number): Claim | OutboxWait {
  const { lease, sentAt, retryAt, heldUntil, threads } = outbox;
  if (lease && now < lease.until) return { type: 'leased', until: lease.until };
  const threadFor = (message: Message): Thread | undefined => threads.find(({ id }) => id === snapshotIn(message)?.id);
  const canGo = ({ message }: QueuedMessage): boolean =>
    !isEdit(message) || (closesAt === NEVER && !!threadFor(message)?.latest);
  outbox.queue = tidy(outbox.queue, now).filter(canGo);
  const freeAt = Math.max(heldUntil, nextSlot(sentAt, limits));
  const slotAfter = nextSlot([...sentAt, now], limits);
  if (now >= Math.max(retryAt, freeAt) && slotAfter > Math.max(now, closesAt - USUAL_SEND_MS))
    outbox.queue = fold(outbox.queue, outbox.queue);

  const entry = nextEntry(outbox.queue);
  if (!entry) return { type: 'empty', until: NEVER };
  if (now < Math.max(retryAt, freeAt) && isEdit(entry.message))
    return { type: 'empty', until: Math.max(retryAt, freeAt) };
  if (now < retryAt) return { type: 'backoff', until: retryAt };
  if (now < freeAt) return { type: 'pace', until: freeAt };

  outbox.lease = { entryId: entry.id, until: now + LEASE_MS };
  const message = withEnding(entry, outbox.queue);
  const { opening, latest } = threadFor(message) ?? {};
  if (isNews(message) && !message.occasion) {
    const edited = { ...message, occasion: latest?.occasion };
    return { type: 'send', ...outbox.lease, message: edited, waitedMs: 0, lost: 0, replaces: latest?.messageId };
  }
  const replyTo = isNews(message) && message.occasion === 'resolved' ? opening : undefined;
  return { type: 'send', ...outbox.lease, message, waitedMs: now - entry.at, lost: outbox.lost, replyTo };
}

export function settle(outbox: Outbox, limits: readonly RateLimit[], settlement: Settlement): void {
  const { claim, result, endedAt, jitter } = settlement;
  if (outbox.lease?.until === claim.until) outbox.lease = undefined;
  if (result.status === 'retry') {
    outbox.failures += 1;
    const backoffMs = Math.min(SECOND * 2 ** (outbox.failures - 1), LONGEST_BACKOFF_MS);
    if (result.afterMs && result.afterMs > 0) outbox.heldUntil = endedAt + Math.min(result.afterMs, HOUR);
    else outbox.retryAt = endedAt + Math.round((backoffMs * (1 + jitter)) / 2);
    return;
  }
  outbox.queue = outbox.queue.filter(({ id }) => id !== claim.entryId);
  outbox.failures = 0;
  if (result.status === 'sent') outbox.lost = Math.max(0, outbox.lost - claim.lost);
  else if (!claim.replaces) outbox.lost += 1;
  noteInThread(outbox, claim, result);
  // The destination counted the message no later than this, so its window has ended when ours does.
  outbox.sentAt = [...outbox.sentAt, endedAt].slice(-Math.max(1, ...limits.map(({ messages }) => messages)));
}

/** Whether the thread of the incident that this edit is for has had to make room for others. */
export function hasLostThread({ threads }: Outbox, edit: Message): boolean {
  return threads.length >= MAX_THREADS && !threads.some(({ id }) => id === snapshotIn(edit)?.id);
}

/** The last attempt failed, and the destination named no time to come back. */
export function isOutOfReach(outbox: Outbox | undefined): boolean {
  return outbox !== undefined && outbox.failures > 0 && outbox.retryAt > outbox.heldUntil;
}

function noteInThread(outbox: Outbox, { message, replaces }: Claim, { status, messageId }: ChatResult): void {
  const snapshot = snapshotIn(message);
  if (!snapshot) return;
  if (snapshot.kind === 'recovery') {
    if (isNews(message) || (message.type === 'report' && message.report.topic === 'recovery'))
      outbox.threads = outbox.threads.filter(({ id }) => id !== snapshot.id);
    return;
  }
  if (replaces && status === 'rejected') threadOf(outbox, snapshot.id).latest = undefined;
  if (replaces || !messageId) return;
  const thread = threadOf(outbox, snapshot.id);
  if (!isNews(message) || !message.occasion) thread.opening ??= messageId;
  else {
    if (!thread.spoke) thread.opening = messageId;
    Object.assign(thread, { spoke: true, latest: { messageId, occasion: message.occasion } });
  }
}

function threadOf(outbox: Outbox, id: string): Thread {
  const thread = outbox.threads.find((each) => each.id === id) ?? { id, serial: 0, at: 0 };
  outbox.threads = [...outbox.threads.filter((other) => other !== thread), thread].slice(-MAX_THREADS);
  return thread;
}

function nextSlot(sentAt: readonly number[], limits: readonly RateLimit[]): number {
  return Math.max(...limits.map(({ messages, perMs }) => (sentAt.at(-messages) ?? Number.NEGATIVE_INFINITY) + perMs));
}

function create(): Outbox {
  return { queue: [], threads: [], lost: 0, sentAt: [], failures: 0, retryAt: 0, heldUntil: 0 };
}

/** Takes out of `shared` what `local` has sent since `base`, and puts in what it has queued. */
function merge(shared: Outbox, local: Outbox, base: Outbox): void {
  const has = (outbox: Outbox, entry: QueuedMessage): boolean => outbox.queue.some(({ id }) => id === entry.id);
  shared.queue = shared.queue.filter((entry) => has(local, entry) || !has(base, entry));
  for (const thread of local.threads) {
    const theirs = threadOf(shared, thread.id);
    if (thread.at > theirs.at) Object.assign(theirs, thread, { opening: theirs.opening ?? thread.opening });
  }
  for (const entry of local.queue) if (!has(base, entry) && !has(shared, entry)) enqueue(shared, entry);
  shared.queue.sort((a, b) => a.at - b.at);
  shared.lost = Math.max(0, shared.lost + local.lost - base.lost);
  const sentAt = [...new Set([...shared.sentAt, ...local.sentAt])].sort((a, b) => a - b);
  shared.sentAt = sentAt.slice(-Math.max(shared.sentAt.length, local.sentAt.length));
  shared.heldUntil = Math.max(shared.heldUntil, local.heldUntil);
  if (shared.lease?.until === base.lease?.until) shared.lease = local.lease;
}

function upgrade(record: unknown): Outbox {
  type OldEntry = Omit<QueuedMessage, 'message'> & ({ alert: Alert } | { backlog: [text: string, count: number][] });
  const old = record as Omit<Outbox, 'queue' | 'threads'> & { queue: OldEntry[] };
  const queue = old.queue.map((entry): QueuedMessage => {
    const { id, at } = entry;
    if ('alert' in entry) return { id, at, message: { type: 'worded', alert: entry.alert } };
    return { id, at, message: { type: 'backlog', lines: entry.backlog.map(([text, count]) => ({ text, count })) } };
  });
  return { ...create(), ...old, queue };
}
