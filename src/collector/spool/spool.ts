import { join } from 'node:path';
import { isTemporary } from '../../channels/http.ts';
import { messageOf } from '../../common/text.ts';
import { within } from '../../common/within.ts';
import type { Log } from '../../model/log.ts';
import { type HeldFolder, holdFolder } from '../../store/folder.ts';
import { type Export, emptyResponse, type Forwarder, Refusal, type Telemetry, UpstreamRefusal } from '../exchange.ts';
import type { SpoolSettings } from '../settings.ts';
import { Backlog, type SpoolCounts } from './backlog.ts';
import { SpoolFolder } from './folder.ts';

/** An exporter sends nothing new while it waits, and its queue fills in seconds, so it is not kept waiting for longer. */
const PATIENCE_MS = 1_000;
/** Bounds the list in memory, and the time to read the folder at start. */
const MAX_REQUESTS = 250_000;
const RETRY_AFTER_SECONDS = '5';
const NOT_IMPLEMENTED = 501;

/**
 * Forwards a request at once if it can, and otherwise keeps it on disk and forwards it later. Clients therefore go on
 * sending while the upstream is down, and the stage goes on seeing their calls.
 */
export class Spool implements Forwarder {
  readonly maxBytes: number;
  readonly #upstream: Forwarder;
  readonly #stateFolder: HeldFolder;
  readonly #folder: SpoolFolder;
  readonly #log: Log;
  /** One for each signal, so that an upstream which fails for logs does not hold up traces. */
  readonly #backlogs: Readonly<Record<Telemetry, Backlog>>;

  /** Starts to send what an earlier process left. If the folder cannot be used, it warns and gives `undefined`. */
  static async open({ stateDir, maxBytes }: SpoolSettings, upstream: Forwarder, log: Log): Promise<Spool | undefined> {
    const stateFolder = holdFolder(stateDir, 'spool', log);
    if (!stateFolder) return undefined;
    const spool = new Spool(stateFolder, maxBytes, upstream, log);
    try {
      for (const file of await spool.#folder.open()) spool.#backlogs[file.telemetry].add(file);
      return spool;
    } catch (error) {
      stateFolder.release();
      log.warn(`The spool cannot be used: ${messageOf(error)}. While the upstream is down, requests will be refused.`);
      return undefined;
    }
  }

  private constructor(stateFolder: HeldFolder, maxBytes: number, upstream: Forwarder, log: Log) {
    const folder = new SpoolFolder(join(stateFolder.path, 'spool'), log);
    this.maxBytes = maxBytes;
    this.#upstream = upstream;
    this.#stateFolder = stateFolder;
    this.#folder = folder;
    this.#log = log;
    const backlog = (): Backlog => new Backlog({ folder, upstream, log });
    this.#backlogs = { traces: backlog(), metrics: backlog(), logs: backlog() };
  }

  /** The folder's path, how many requests are in it, and their room on the disk. */
  get folder(): Pick<SpoolFolder, 'path' | 'size' | 'bytes'> {
    return this.#folder;
  }

  get counts(): [Telemetry, Readonly<SpoolCounts>][] {
    return Object.entries(this.#backlogs).map(([telemetry, { counts }]) => [telemetry as Telemetry, counts]);
  }

  async send(request: Export): Promise<Buffer> {
    if (!this.#stateFolder.held) return this.#upstream.send(request);
    const backlog = this.#backlogs[request.telemetry];
    // Under steady load it would otherwise never be empty, and every request would go by way of the disk for good.
    if (backlog.nearlyEmpty) await within(PATIENCE_MS, backlog.paused());
    if (!backlog.empty) return this.#keep(request);
    const attempt = this.#upstream.send(request);
    let answer: Buffer | undefined;
    try {
      await within(
        PATIENCE_MS,
        attempt.then((body) => (answer = body)),
      );
    } catch (error) {
      if (!isOutage(error)) throw error;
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
    await this.paused();
    this.#stateFolder.release();
    const { size, path } = this.#folder;
    if (size > 0) this.#log.warn(`Requests left in ${path}, to be forwarded after the next start: ${size}.`);
  }

  /** Resolves to the response's body once the request is on disk. */
  async #keep(request: Export, attempt?: Promise<unknown>): Promise<Buffer> {
    // Only traces raise alerts, so the other signals may not crowd them out.
    const share = request.telemetry === 'traces' ? 1 : 0.5;
    const file = this.#folder.size < MAX_REQUESTS * share && this.#folder.reserve(request, this.maxBytes * share);
    if (!file) {
      const advice = 'Bring the upstream back, or raise --spool-max-mib.';
      throw this.#refuse('full', 'The spool is full.', `The spool has no room for ${request.telemetry}. ${advice}`);
    }
    const written = this.#folder.write(file, request);
    this.#backlogs[request.telemetry].add(file, written, attempt);
    try {
      await written;
      return emptyResponse(request.format);
    } catch (error) {
      const problem = `Cannot write to the spool in ${this.#folder.path}: ${messageOf(error)}.`;
      throw this.#refuse('write', 'The spool cannot be written.', problem);
    }
  }

  #refuse(topic: string, forClient: string, forLog: string): Refusal {
    this.#log.warnOnce(`spool ${topic}`, `${forLog} Meanwhile clients are told to retry, so alerts may be missed.`);
    return new UpstreamRefusal(503, `The upstream is not taking requests. ${forClient}`, RETRY_AFTER_SECONDS);
  }
}

/** Any other refusal is the client's to hear, and does not make it stop sending. */
function isOutage(error: unknown): boolean {
  return error instanceof Refusal && isTemporary(error.status) && error.status !== NOT_IMPLEMENTED;
}
