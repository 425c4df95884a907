import { messageOf } from '../../common/text.ts';
import type { Log } from '../../model/log.ts';
import { Backoff } from '../backoff.ts';
import { type Export, type Forwarder, Refusal, type Telemetry } from '../exchange.ts';
import type { SpoolFile, SpoolFolder } from './folder.ts';
import { JoinedRequest, MAX_JOINED_BYTES } from './joined-request.ts';

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 5_000;
const MAX_JOINED = 1024;
const JOIN_GROWTH = 4;
/** After this many failures in a row a request may itself be the trouble. Sixty take five minutes. */
const SUSPECT_AFTER = { retryable: 60, other: 3 };
/** A request that others have passed is tried again at gaps that double, for about eight hours in all. */
const FIRST_REST_MS = 15_000;
const MAX_RESTS = 11;

/** How many requests have left the spool, by how they left. */
export interface SpoolCounts {
  sent: number;
  refused: number;
  unreadable: number;
}

export interface BacklogParts {
  readonly folder: Pick<SpoolFolder, 'read' | 'remove'>;
  readonly upstream: Forwarder;
  readonly log: Log;
}

interface Entry {
  readonly file: SpoolFile;
  /** Whether the file reached the disk. */
  readonly written: Promise<boolean>;
  /** A send that began before the request was spooled, until its outcome has been used. */
  attempt: Promise<unknown> | undefined;
  /** The status of its latest failure, and how many in a row have had it. */
  failures?: { readonly status: number; readonly count: number };
  rests: number;
}

/** Sends one signal's spooled requests to the upstream, oldest first and one at a time. */
export class Backlog {
  readonly counts: SpoolCounts = { sent: 0, refused: 0, unreadable: 0 };
  readonly #parts: BacklogParts;
  readonly #queue: Entry[] = [];
  readonly #backoff = new Backoff(FIRST_RETRY_MS, LONGEST_RETRY_MS);
  /**
   * How many requests go as one. It grows while new ones arrive during a send, since one sender could otherwise never
   * catch up with many clients and a distant upstream.
   */
  #joinCount = 1;
  #added = 0;
  #retry: NodeJS.Timeout | undefined;
  #sending: Promise<void> | undefined;
  #stopped = false;

  constructor(parts: BacklogParts) {
    this.#parts = parts;
  }

  /** Nothing waits that a new request would overtake. */
  get empty(): boolean {
    return this.#queue.length === 0;
  }

  /** The upstream is taking requests, and a few sends would empty the queue if only new ones would stop coming. */
  get nearlyEmpty(): boolean {
    return this.#joinCount > 1 && this.#queue.length <= this.#joinCount;
  }

  /**
   * @param writing The request holds its place while its file is written, and leaves if that fails.
   * @param attempt A send that has begun. It counts as the first, so that a slow upstream gets no second copy.
   */
  add(file: SpoolFile, writing: Promise<void> = Promise.resolve(), attempt?: Promise<unknown>): void {
    const written = writing.then(
      () => true,
      () => false,
    );
    const entry: Entry = { file, written, attempt, rests: 0 };
    // By the time that a request further back has its turn, its failure is old news, and no reason to wait again.
    attempt?.catch(() => {
      if (entry !== this.#queue[0]) entry.attempt = undefined;
    });
    this.#queue.push(entry);
    this.#added++;
    this.#wake();
  }

  /** Resolves when all is sent, or the upstream has failed again. */
  async paused(): Promise<void> {
    await this.#sending;
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#retry);
  }

  #wake(): void {
    if (this.#sending || this.#retry || this.#stopped || this.empty) return;
    this.#sending = this.#sendAll().then((refusal) => {
      this.#sending = undefined;
      if (!refusal || this.#stopped) return this.#wake();
      this.#retry = setTimeout(() => {
        this.#retry = undefined;
        this.#wake();
      }, this.#backoff.after(refusal));
    });
  }

  /** Resolves to the refusal that ended the run, if one did. */
  async #sendAll(): Promise<Refusal | undefined> {
    for (let head = this.#queue[0]; head && !this.#stopped; head = this.#queue[0]) {
      const refusal = await this.#send(head, this.#followers());
      if (refusal && !(await this.#passOver(head, refusal))) return refusal;
      this.#backoff.reset();
    }
    this.#joinCount = 1;
    return undefined;
  }

  /** The requests that may go with the first. One whose send has begun goes alone. */
  #followers(): Entry[] {
    const run = this.#queue.slice(0, this.#joinCount);
    let bytes = 0;
    const misfit = run.findIndex(({ file, attempt }) => {
      bytes += file.bytes;
      return attempt !== undefined || bytes > MAX_JOINED_BYTES;
    });
    return run.slice(1, misfit < 0 ? undefined : misfit);
  }

  /** Sends `first`, and as many `followers` as can be joined to it. Resolves to the refusal if it has to wait. */
  async #send(first: Entry, followers: readonly Entry[] = []): Promise<Refusal | undefined> {
    const entries = [first];
    try {
      const request = await this.#read(first);
      if (!request) return undefined;
      const { attempt } = first;
      first.attempt = undefined;
      const added = this.#added;
      const joined = new JoinedRequest(request);
      // Read together: one by one, they would wait behind every client's write, and the queue would only grow.
      const next = await Promise.all(followers.map((follower) => this.#read(follower).catch(() => undefined)));
      const misfit = next.findIndex((one) => !one || !joined.add(one));
      entries.push(...(misfit < 0 ? followers : followers.slice(0, misfit)));
      await (attempt ?? this.#parts.upstream.send(joined.toExport()));
      if (this.#added > added) this.#joinCount = Math.min(entries.length * JOIN_GROWTH, MAX_JOINED);
      await this.#remove(entries, 'sent');
      return undefined;
    } catch (error) {
      const refusal = error instanceof Refusal ? error : this.#diskFailed(error);
      const final = isFinal(refusal, first.file.telemetry);
      // Of several, any one may be at fault, or only their size. Sending half as many finds out.
      this.#joinCount = final ? Math.ceil(entries.length / 2) : 1;
      if (!final) return refusal;
      if (entries.length === 1) await this.#giveUp(first, refusal);
      return undefined;
    }
  }

  /** `undefined` if there is nothing to send, and the entry has then left the queue. */
  async #read(entry: Entry): Promise<Export | undefined> {
    const written = await entry.written;
    const request = written ? await this.#parts.folder.read(entry.file) : undefined;
    if (written && !request) this.counts.unreadable++;
    if (!request) this.#dequeue(entry);
    return request;
  }

  /**
   * A 403 or a 500 may be about the upstream, which is worth waiting for, or about this one request, which must not hold
   * up the rest. Only another request's fate can tell. True if the upstream took one, and `head` has given way.
   */
  async #passOver(head: Entry, refusal: Refusal): Promise<boolean> {
    const { status, retryable, retryAfter } = refusal;
    const count = head.failures?.status === status ? head.failures.count + 1 : 1;
    head.failures = { status, count };
    const isBusy = status === 429 || retryAfter !== undefined;
    if (isBusy || count < SUSPECT_AFTER[retryable ? 'retryable' : 'other'] || this.#stopped) return false;
    // A different one each time, since the next in line may have the same fault.
    const other = this.#queue[1 + (count % Math.max(this.#queue.length - 1, 1))];
    const { sent } = this.counts;
    if (other) await this.#send(other);
    if (this.counts.sent === sent) return false;
    if (head.rests < MAX_RESTS) this.#rest(head);
    else await this.#giveUp(head, refusal);
    return true;
  }

  #rest(entry: Entry): void {
    this.#dequeue(entry);
    const requeue = (): void => {
      this.#queue.push(entry);
      this.#wake();
    };
    setTimeout(requeue, FIRST_REST_MS * 2 ** entry.rests++).unref();
  }

  async #giveUp(entry: Entry, { status }: Refusal): Promise<void> {
    const { telemetry } = entry.file;
    this.#parts.log.warnOnce(
      `spool refused ${telemetry}`,
      `Dropped a spooled request of ${telemetry}, which the upstream refuses for good with ${status}.`,
    );
    await this.#remove([entry], 'refused');
  }

  async #remove(entries: readonly Entry[], result: keyof SpoolCounts): Promise<void> {
    await Promise.all(entries.map(({ file }) => this.#parts.folder.remove(file)));
    for (const entry of entries) this.#dequeue(entry);
    this.counts[result] += entries.length;
  }

  #dequeue(entry: Entry): void {
    this.#queue.splice(this.#queue.indexOf(entry), 1);
  }

  #diskFailed(error: unknown): Refusal {
    this.#parts.log.warnOnce('spool read', `Cannot read a spool file, and will try again: ${messageOf(error)}.`);
    return new Refusal(500, 'The spool cannot be read.');
  }
}

/** Whether no later attempt could go better. A key or an address can be mended, so what waits is kept for that. */
function isFinal({ status }: Refusal, telemetry: Telemetry): boolean {
  // Many backends, Jaeger among them, take nothing but traces.
  if ([404, 405, 501].includes(status)) return telemetry !== 'traces';
  return status < 500 && ![401, 402, 403, 407, 408, 429].includes(status);
}
