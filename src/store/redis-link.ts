import { unescape as decode } from 'node:querystring';
import { messageOf } from '../common/text.ts';
import { untraced } from '../common/untraced.ts';
import type { Log } from '../model/log.ts';
import { type Client, type Swap, type SwapResult, swap } from './redis-swap.ts';

const RECONNECT_MS = 1000;
/** Counted in ticks, not by the clock, so that a blocked event loop is not blamed on the server. */
const TICK_MS = 250;
const SLOW_TICKS = 8;

/** A connection that gives up quickly, and comes back by itself. It never keeps the process alive. */
export class RedisLink {
  /** Resolves when the first attempt to connect has ended. */
  readonly started: Promise<void>;
  readonly #url: string;
  readonly #probeKey: string;
  readonly #log: Log;
  /** `starting` lasts until the first attempt to connect has ended. */
  #phase: 'starting' | 'online' | 'offline' | 'closed' = 'starting';
  #client: Client | undefined;
  /** Ends the waits on the current client. */
  readonly #abandon = new Set<() => void>();
  #silentTicks = 0;
  #watchdog: NodeJS.Timeout | undefined;
  #reconnect: NodeJS.Timeout | undefined;

  constructor(url: string, probeKey: string, log: Log) {
    this.#url = url;
    this.#probeKey = probeKey;
    this.#log = log;
    this.started = this.#connect();
  }

  get offline(): boolean {
    return this.#phase === 'offline' || this.#phase === 'closed';
  }

  /** `undefined` when the server is out of reach. Never rejects. */
  async swap(request: Swap): Promise<SwapResult | undefined> {
    if (this.#phase === 'starting') await this.started;
    const client = this.#client;
    return client && !this.offline ? this.#watch(client, () => swap(client, request)) : undefined;
  }

  /** Goes on without the server until it answers again. */
  fail(why: string): void {
    if (this.#phase === 'closed') return;
    if (this.#phase !== 'offline') {
      const where = `Redis at ${new URL(this.#url).host} is out of reach (${this.#redact(why)})`;
      this.#log.warnOnce('redis', `${where}. Each replica alerts from its own state, and will rejoin by itself.`);
    }
    this.#disconnect('offline');
    this.#reconnect = setTimeout(() => void this.#connect(), RECONNECT_MS).unref();
  }

  close(): void {
    this.#disconnect('closed');
  }

  async #connect(): Promise<void> {
    const redis = await import('redis').catch((error) => {
      const need = 'FALLBACK_ALERT_REDIS_URL needs the "redis" package: run "npm install redis"';
      this.#log.warn(`${need}. Until then this replica keeps its own state. (${messageOf(error)})`);
      this.close();
    });
    if (!redis || this.#phase === 'closed') return;
    try {
      // The client's own reconnect timer would keep the process alive.
      const client = redis.createClient({
        url: this.#url,
        socket: { reconnectStrategy: false },
        maintNotifications: 'disabled',
      });
      this.#client = client;
      client.on('error', (error) => this.#failOn(client, error));
      client.unref();
      // The probe writes, so that a server that is full, read-only or off limits does not count as back.
      const ready = await this.#watch(client, async () => {
        await client.connect();
        return swap(client, { key: this.#probeKey, expected: '', next: '1', ttlMs: 1, since: 0 });
      });
      if (ready === undefined || client !== this.#client) return;
      this.#phase = 'online';
      this.#log.debug?.('Redis is connected.');
    } catch (error) {
      this.fail(messageOf(error));
    }
  }

  /** `undefined` if the command failed, or the server went silent. */
  #watch<R>(client: Client, command: () => Promise<R>): Promise<R | undefined> {
    this.#watchdog ??= setInterval(() => this.#tick(), TICK_MS).unref();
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
    this.#silentTicks = this.#abandon.size > 0 ? this.#silentTicks + 1 : 0;
    if (this.#silentTicks >= SLOW_TICKS) this.fail(`no answer in ${(SLOW_TICKS * TICK_MS) / 1000} s`);
  }

  #failOn(client: Client, error: unknown): void {
    if (client === this.#client) this.fail(messageOf(error) || 'cannot connect');
  }

  #disconnect(phase: 'offline' | 'closed'): void {
    const client = this.#client;
    this.#phase = phase;
    this.#client = undefined;
    clearTimeout(this.#reconnect);
    clearInterval(this.#watchdog);
    this.#watchdog = undefined;
    this.#silentTicks = 0;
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
