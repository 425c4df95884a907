import { join } from 'node:path';
import { messageOf } from '../../common/text.ts';
import { within } from '../../common/within.ts';
import type { Log } from '../../model/log.ts';
import { type FolderLock, holderOf, waitForLock } from '../../store/folder-lock.ts';
import { type Export, emptyResponse, type Forwarder, Refusal, type Telemetry, UpstreamRefusal } from '../exchange.ts';
import { Backlog, isFinal } from './backlog.ts';
import { countRequests, SpoolFolder } from './folder.ts';

/** An exporter sends nothing new while it waits, and its queue fills in seconds, so it is not kept waiting for longer. */
const PATIENCE_MS = 1_000;
const RETRY_AFTER_SECONDS = '5';
/** How long a start waits for the spool. It goes on opening after that, while requests go straight to the upstream. */
const OPENING_MS = 5_000;
const FOLDER_NAME = 'spool';
const LOCK_NAME = 'spool.lock';
const WITHOUT_SPOOL = 'While the upstream is down, requests will be refused.';

/**
 * Forwards a request at once if it can, and otherwise keeps it on disk and forwards it later. Clients therefore go on
 * sending while the upstream is down, and the stage goes on seeing their calls.
 */
export class Spool implements Forwarder {
  readonly folder: SpoolFolder;
  readonly #upstream: Forwarder;
  readonly #log: Log;
  /** One for each signal, so that an upstream which fails for logs does not hold up traces. */
  readonly #backlogs: Readonly<Record<Telemetry, Backlog>>;
  /** Set once the folder has been read. */
  #lock: FolderLock | undefined;
  readonly #closing = new AbortController();
  readonly #opening: Promise<void>;

  /** Starts to send what an earlier process left, also when `maxBytes` is 0. */
  static async open(stateDir: string, maxBytes: number, upstream: Forwarder, log: Log): Promise<Spool> {
    const taken = isTaken(stateDir);
    const spool = new Spool(stateDir, maxBytes, upstream, log);
    if (!taken) await within(OPENING_MS, spool.#opening);
    else log.warn(`The spool in ${stateDir} is in use by another process, and is taken over when that ends.`);
    return spool;
  }

  private constructor(stateDir: string, maxBytes: number, upstream: Forwarder, log: Log) {
    const folder = new SpoolFolder(join(stateDir, FOLDER_NAME), maxBytes, log);
    this.folder = folder;
    this.#upstream = upstream;
    this.#log = log;
    const backlog = (): Backlog => new Backlog({ folder, upstream, log });
    this.#backlogs = { traces: backlog(), metrics: backlog(), logs: backlog() };
    this.#opening = this.#open(join(stateDir, LOCK_NAME));
  }

  /** Whether a new request can be kept. */
  get usable(): boolean {
    return this.#lock?.held === true && this.folder.maxBytes > 0;
  }

  async send(request: Export): Promise<Buffer> {
    if (this.#lock?.held === false) {
      this.#log.warnOnce('spool lock', `The spool's lock was taken away. ${WITHOUT_SPOOL} A restart mends that.`);
    }
    if (!this.usable) return this.#upstream.send(request);
    const backlog = this.#backlogs[request.telemetry];
    // Under steady load it would otherwise never be empty, and every request would go by way of the disk for good.
    if (backlog.nearlyEmpty) await within(PATIENCE_MS, backlog.paused());
    if (!backlog.empty) return this.#keep(request);
    const attempt = this.#upstream.send(request);
    let answer: Buffer | undefined;
    const answered = attempt.then((body) => (answer = body));
    try {
      await within(PATIENCE_MS, answered);
    } catch (error) {
      // A request's own fault is the client's to hear, and does not make it stop sending.
      if (!(error instanceof Refusal) || isFinal(error, request.telemetry)) throw error;
      return this.#keep(request, attempt);
    }
    // Without room on the disk, a slow upstream is still worth waiting for.
    return answer ?? this.#keep(request, attempt).catch(() => attempt);
  }

  /** Resolves when all is sent, or the upstream has failed again. */
  async paused(): Promise<void> {
    await Promise.all(Object.values(this.#backlogs).map((backlog) => backlog.paused()));
  }

  /** Starts no more sends, and resolves when the last one has ended. What is left stays on disk. */
  async close(): Promise<void> {
    for (const backlog of Object.values(this.#backlogs)) backlog.stop();
    this.#closing.abort();
    await this.#opening;
    await this.paused();
    this.#lock?.release();
    const { size, path } = this.folder;
    if (size > 0) this.#log.warn(`Requests left in ${path}, to be forwarded after the next start: ${size}.`);
  }

  async #open(lockPath: string): Promise<void> {
    const { signal } = this.#closing;
    let lock: FolderLock | undefined;
    try {
      lock = await waitForLock(lockPath, signal);
      for (const file of await this.folder.open()) this.#backlogs[file.telemetry].add(file);
      this.#lock = lock;
    } catch (error) {
      lock?.release();
      if (!signal.aborted) this.#log.warn(`The spool cannot be used: ${messageOf(error)}. ${WITHOUT_SPOOL}`);
    }
  }

  /** Resolves to the response's body once the request is on disk. */
  async #keep(request: Export, attempt?: Promise<unknown>): Promise<Buffer> {
    const file = this.folder.reserve(request);
    if (!file) {
      const restart = this.folder.setAsideCount > 0 ? ' and restart the stage' : '';
      const advice = `Bring the upstream back${restart}, or raise --spool-max-mib.`;
      throw this.#refuse('full', 'The spool is full.', `The spool has no room for ${request.telemetry}. ${advice}`);
    }
    const written = this.folder.write(file, request);
    this.#backlogs[request.telemetry].add(file, written, attempt);
    try {
      await written;
      return emptyResponse(request.format);
    } catch (error) {
      const problem = `Cannot write to the spool in ${this.folder.path}: ${messageOf(error)}.`;
      throw this.#refuse('write', 'The spool cannot be written.', problem);
    }
  }

  #refuse(topic: string, forClient: string, forLog: string): Refusal {
    this.#log.warnOnce(`spool ${topic}`, `${forLog} Meanwhile clients are told to retry, so alerts may be missed.`);
    return new UpstreamRefusal(503, `The upstream is not taking requests. ${forClient}`, RETRY_AFTER_SECONDS);
  }
}

/** Tells of requests in a state folder whose spool neither this process nor another is going to send. */
export async function warnOfStranded(stateDir: string, log: Log): Promise<void> {
  const path = join(stateDir, FOLDER_NAME);
  const count = await countRequests(path);
  if (count === 0 || isTaken(stateDir)) return;
  const advice = `To send them, run serve with --forward and --state-dir ${stateDir}. Or delete them.`;
  log.warn(`Requests wait in ${path}: ${count}. ${advice}`);
}

function isTaken(stateDir: string): boolean {
  try {
    return holderOf(join(stateDir, LOCK_NAME)).status === 'running';
  } catch {
    // Whoever goes on to use the folder finds what is wrong with it.
    return false;
  }
}
