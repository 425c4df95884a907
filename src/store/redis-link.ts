import { unescape as decode } from 'node:querystring';
import { backoffMs } from '../common/backoff.ts';
import { detached } from '../common/detached.ts';
import { messageOf } from '../common/text.ts';
import { untraced } from '../common/untraced.ts';
import type { Log } from '../model/log.ts';
import type { RedisSettings } from '../model/settings.ts';
import { type Client, loadRedis } from './redis-client.ts';
import { probeKey } from './redis-keys.ts';
import { swapCommand } from './redis-swap.ts';

const FIRST_RECONNECT_MS = 1000;
const LONGEST_RECONNECT_MS = 10_000;
/** Counted in ticks, not by the clock, so that a blocked event loop is not blamed on the server. */
const TICK_MS = 250;
const SLOW_TICKS = 8;
/** Replies whose own words do not say what to change. A Sentinel knows no command that touches data. */
const EXPLAINED = [
  [/^MOVED/, 'it answers MOVED: a cluster must serve all its keys behind this one address'],
  [
    /unknown command .(eval|select)/i,
    "it is a Sentinel, which is not supported, or lacks EVAL: give the primary's address",
  ],
] as const;

/** A connection that gives up quickly, and comes back by itself. It never keeps the process alive. */
export class RedisLink {
  /** Resolves when the first attempt to connect has ended. */
  readonly started: Promise<void>;
  readonly #url: string;
  readonly #probeKey: string;
  readonly #log: Log;
  readonly #onRejoin: (() => void) | undefined;
  /** `starting` lasts until the first attempt to connect has ended. */
  #phase: 'starting' | 'online' | 'offline' | 'closed' = 'starting';
  #client: Client | undefined;
  /** Ends the waits on the current client. */
  readonly #abandon = new Set<() => void>();
  #silentTicks = 0;
  #watchdog: NodeJS.Timeout | undefined;
  #reconnect: NodeJS.Timeout | undefined;
  #failures = 0;

  constructor({ url, prefix }: RedisSettings, log: Log, onRejoin?: () => void) {
    this.#url = url;
    this.#probeKey = probeKey(prefix);
    this.#log = log;
    this.#onRejoin = onRejoin;
    this.started = detached(() => this.#connect());
  }

  get offline(): boolean {
    return this.#phase === 'offline' || this.#phase === 'closed';
  }

  /** Gives the reply, or `undefined` when the server is out of reach. Never rejects. */
  async send(command: string[]): Promise<unknown> {
    if (this.#phase === 'starting') await this.started;
    const client = this.#client;
    return client && !this.offline ? this.#timed(client, () => client.sendCommand(command)) : undefined;
  }

  /** Goes on without the server until it answers again. */
  fail(why: string): void {
    if (this.#phase === 'closed') return;
    if (this.#phase !== 'offline') {
      const where = `Redis at ${new URL(this.#url).host} is out of reach (${this.#redact(why)})`;
      this.#log.warnOnce('redis', `${where}. Each replica alerts from its own state, and will rejoin by itself.`);
    }
    this.#disconnect('offline');
    const waitMs = backoffMs(++this.#failures, FIRST_RECONNECT_MS, LONGEST_RECONNECT_MS);
    this.#reconnect = detached(() => setTimeout(() => void this.#connect(), waitMs).unref());
  }

  close(): void {
    this.#disconnect('closed');
  }

  async #connect(): Promise<void> {
    const redis = await loadRedis();
    if ('problem' in redis) {
      const need = 'FALLBACK_ALERT_REDIS_URL needs version 5 or 6 of the "redis" package: run "npm install redis@6"';
      this.#log.warn(`${need}. Until then this replica keeps its own state. (${redis.problem})`);
      this.close();
      return;
    }
    if (this.#phase === 'closed') return;
    try {
      const client = redis.createClient(this.#url);
      this.#client = client;
      client.on('error', (error) => this.#failOn(client, error));
      client.unref();
      // The probe writes, so that a server that is full, read-only or off limits does not count as back.
      const ready = await this.#timed(client, async () => {
        await client.connect();
        return client.sendCommand(swapCommand({ key: this.#probeKey, expected: '', next: '1', ttlMs: 1, since: 0 }));
      });
      if (ready === undefined || client !== this.#client) return;
      const wasAway = this.#phase === 'offline';
      this.#phase = 'online';
      this.#failures = 0;
      this.#log.debug?.('Redis is connected.');
      if (wasAway) this.#onRejoin?.();
    } catch (error) {
      this.fail(messageOf(error));
    }
  }

  /** `undefined` if the command failed, or the server went silent. */
  #timed<R>(client: Client, command: () => Promise<R>): Promise<R | undefined> {
    this.#watchdog ??= detached(() => setInterval(() => this.#tick(), TICK_MS).unref());
    return new Promise((resolve) => {
      const abandon = (): void => resolve(undefined);
      this.#abandon.add(abandon);
      untraced(command).then(
        (reply) => {
          this.#abandon.delete(abandon);
          this.#silentTicks = 0;
          resolve(reply);
        },
        (error) => this.#failOn(client, error),
      );
    });
  }

  #tick(): void {
    this.#silentTicks += 1;
    if (this.#abandon.size === 0) this.#stopWatchdog();
    else if (this.#silentTicks >= SLOW_TICKS) this.fail(`no answer in ${(SLOW_TICKS * TICK_MS) / 1000} s`);
  }

  #stopWatchdog(): void {
    clearInterval(this.#watchdog);
    this.#watchdog = undefined;
    this.#silentTicks = 0;
  }

  #failOn(client: Client, error: unknown): void {
    if (client !== this.#client) return;
    const why = messageOf(error) || 'cannot connect';
    this.fail(EXPLAINED.find(([reply]) => reply.test(why))?.[1] ?? why);
  }

  #disconnect(phase: 'offline' | 'closed'): void {
    const client = this.#client;
    this.#phase = phase;
    this.#client = undefined;
    clearTimeout(this.#reconnect);
    this.#stopWatchdog();
    for (const abandon of this.#abandon) abandon();
    this.#abandon.clear();
    try {
      client?.destroy();
    } catch {
      // It throws if its socket has already closed.
    }
  }

  #redact(text: string): string {
    const { password } = new URL(this.#url);
    return password ? text.replaceAll(password, '<password>').replaceAll(decode(password), '<password>') : text;
  }
}
