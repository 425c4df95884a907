import { backoffMs } from '../../common/backoff.ts';
import { messageOf } from '../../common/text.ts';
import type { Log } from '../../model/log.ts';
import { type Export, type Forwarder, Refusal, type Telemetry } from '../exchange.ts';
import type { SpoolFile, SpoolFolder } from './folder.ts';
import { joinRequests, MAX_JOINED_BYTES } from './joined-request.ts';

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 5_000;
const MAX_JOINED = 1024;
const JOIN_GROWTH = 4;
/** After this many failures in a row a request may itself be the trouble. Sixty take five minutes. */
const SUSPECT_AFTER = { unreachable: 60, other: 3 };
/** A request that others have passed is tried again at gaps that double, for about eight hours in all. */
const FIRST_REST_MS = 15_000;
const MAX_RESTS = 11;

interface BacklogParts {
  readonly folder: Pick<SpoolFolder, 'read' | 'remove' | 'setAside'>;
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

/** A refusal is one that is worth waiting out. `unsent` is any other failure, after which the queue can go on at once. */
type Outcome = 'sent' | 'unsent' | Refusal;

/** Sends one signal's spooled requests to the upstream, oldest first and one at a time. */
export class Backlog {
  readonly #parts: BacklogParts;
  readonly #queue: Entry[] = [];
  /** Since the upstream last took a request. */
  #waits = 0;
  /**
   * How many requests go as one. It grows while new ones arrive during a send, since one sender could otherwise never
   * catch up with many clients and a distant upstream.
   */
  #joinCount = 1;
  #added = 0;
  /** The request to try next, in place of a first one that keeps failing. */
  #witness: Entry | undefined;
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
      this.#retry = setTimeout(
        () => {
          this.#retry = undefined;
          this.#wake();
        },
        refusal.waitMs(++this.#waits, FIRST_RETRY_MS, LONGEST_RETRY_MS),
      );
    });
  }

  /** Resolves to the refusal that ended the run, if one did. */
  async #sendAll(): Promise<Refusal | undefined> {
    for (let head = this.#queue[0]; head && !this.#stopped; head = this.#queue[0]) {
      const refusal = await (this.#witness ? this.#tryWitness(this.#witness, head) : this.#tryHead(head));
      if (refusal) return refusal;
    }
    this.#joinCount = 1;
    return undefined;
  }

  /** Resolves to a refusal if the queue has to wait. */
  async #tryHead(head: Entry): Promise<Refusal | undefined> {
    const outcome = await this.#send(head, this.#followers());
    if (!(outcome instanceof Refusal)) return undefined;
    if (head.rests > 0) {
      await this.#rest(head, outcome.status);
      return undefined;
    }
    const { status, retryAfter } = outcome;
    const count = head.failures?.status === status ? head.failures.count + 1 : 1;
    head.failures = { status, count };
    if (count < SUSPECT_AFTER[[502, 503, 504].includes(status) ? 'unreachable' : 'other']) return outcome;
    // A different one each time, since the next in line may have the same fault.
    this.#witness = this.#queue[1 + (count % Math.max(this.#queue.length - 1, 1))];
    return this.#witness && retryAfter === undefined ? undefined : outcome;
  }

  /**
   * A 429 or a 500 may be about the upstream, which is worth waiting for, or about one request, which must not hold up
   * the rest. Only another request's fate can tell.
   */
  async #tryWitness(witness: Entry, head: Entry): Promise<Refusal | undefined> {
    this.#witness = undefined;
    const outcome = await this.#send(witness);
    if (outcome === 'sent') await this.#rest(head, head.failures?.status);
    return outcome instanceof Refusal ? outcome : undefined;
  }

  /** The requests that may go with the first. One whose send has begun goes alone, as does one that others passed. */
  #followers(): Entry[] {
    const run = this.#queue.slice(0, this.#joinCount);
    let bytes = 0;
    const misfit = run.findIndex(({ file, attempt, rests }) => {
      bytes += file.bytes;
      return attempt !== undefined || rests > 0 || bytes > MAX_JOINED_BYTES;
    });
    return run.slice(1, misfit < 0 ? undefined : misfit);
  }

  /** Sends `first`, and as many `followers` as can be joined to it. */
  async #send(first: Entry, followers: readonly Entry[] = []): Promise<Outcome> {
    const entries = [first];
    try {
      const request = await this.#read(first);
      if (!request) return 'unsent';
      const { attempt } = first;
      first.attempt = undefined;
      const added = this.#added;
      // Read together: one by one, they would wait behind every client's write, and the queue would only grow.
      const next = await Promise.all(followers.map((follower) => this.#read(follower).catch(() => undefined)));
      const [joined, count] = joinRequests(request, next);
      entries.push(...followers.slice(0, count - 1));
      await (attempt ?? this.#parts.upstream.send(joined));
      if (this.#added > added) this.#joinCount = Math.min(entries.length * JOIN_GROWTH, MAX_JOINED);
      this.#waits = 0;
      await Promise.all(entries.map(({ file }) => this.#parts.folder.remove(file, 'sent')));
      for (const entry of entries) this.#dequeue(entry);
      return 'sent';
    } catch (error) {
      const refusal = error instanceof Refusal ? error : this.#diskFailed(error);
      const final = isFinal(refusal, first.file.telemetry);
      // Of several, any one may be at fault, or only their size. Sending half as many finds out.
      this.#joinCount = final ? Math.ceil(entries.length / 2) : 1;
      if (!final) return refusal;
      if (entries.length === 1) await this.#setAside(first, refusal.status);
      return 'unsent';
    }
  }

  /** `undefined` if there is nothing to send, and the entry has then left the queue. */
  async #read(entry: Entry): Promise<Export | undefined> {
    const request = (await entry.written) ? await this.#parts.folder.read(entry.file) : undefined;
    if (!request) this.#dequeue(entry);
    return request;
  }

  async #rest(entry: Entry, status: number | undefined): Promise<void> {
    if (entry.rests >= MAX_RESTS) return this.#setAside(entry, status);
    this.#dequeue(entry);
    const requeue = (): void => {
      this.#queue.push(entry);
      this.#wake();
    };
    setTimeout(requeue, backoffMs(++entry.rests, FIRST_REST_MS, Number.POSITIVE_INFINITY)).unref();
  }

  async #setAside(entry: Entry, status: number | undefined): Promise<void> {
    const { telemetry } = entry.file;
    this.#parts.log.warnOnce(
      `spool refused ${telemetry}`,
      `The upstream refuses spooled ${telemetry} with ${status}. They are set aside, and sent again at the next start.`,
    );
    await this.#parts.folder.setAside(entry.file);
    this.#dequeue(entry);
  }

  #dequeue(entry: Entry): void {
    this.#queue.splice(this.#queue.indexOf(entry), 1);
  }

  #diskFailed(error: unknown): Refusal {
    this.#parts.log.warnOnce('spool read', `Cannot read a spool file, and will try again: ${messageOf(error)}.`);
    return new Refusal(500, 'The spool cannot be read.');
  }
}

/** Whether the request itself is at fault. A key or an address can be mended, so their refusals count as an outage. */
export function isFinal({ status }: Refusal, telemetry: Telemetry): boolean {
  // Many backends, Jaeger among them, take nothing but traces.
  if ([404, 405, 501].includes(status)) return telemetry !== 'traces';
  return status < 500 && ![401, 402, 403, 407, 408, 429].includes(status);
}
