import { detached } from '../common/detached.ts';
import type { RedisLink } from './redis-link.ts';

/** Any shorter, and an idle replica passes 100,000 commands a month. Any longer, and a dead one's alert waits over 30 s. */
const POLL_MS = 27_000;

/** Called as a read starts. What it returns is given the text that Redis held, or `''` for none. */
type Watcher = () => (held: string) => void;

interface Watched {
  readonly table: string;
  readonly key: string;
  readonly redisKey: string;
  readonly watcher: Watcher;
}

/** Looks for other replicas' changes to the watched records. One command reads them all, and is all that an idle replica sends. */
export class RedisWatch {
  readonly #link: RedisLink;
  readonly #watchers = new Set<Watched>();
  readonly #timer: NodeJS.Timeout;

  constructor(link: RedisLink) {
    this.#link = link;
    this.#timer = detached(() => setInterval(() => void this.poll(), POLL_MS).unref());
  }

  /** Returns what ends the watch. */
  add(watched: Watched): () => void {
    this.#watchers.add(watched);
    return () => this.#watchers.delete(watched);
  }

  keysIn(table: string): string[] {
    return [...this.#watchers].filter((watched) => watched.table === table).map(({ key }) => key);
  }

  async poll(): Promise<void> {
    const all = [...this.#watchers];
    if (all.length === 0) return;
    const readers = all.map(({ watcher }) => watcher());
    const texts = await this.#link.send(['MGET', ...all.map(({ redisKey }) => redisKey)]);
    if (!Array.isArray(texts)) return;
    for (const [index, read] of readers.entries()) read(texts[index] ?? '');
  }

  stop(): void {
    clearInterval(this.#timer);
  }
}
