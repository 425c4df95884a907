import { detached } from '../common/detached.ts';
import type { RedisLink } from './redis-link.ts';

/** Any shorter, and an idle replica passes 100,000 commands a month. Any longer, and a dead one's alert waits over 30 s. */
const POLL_MS = 27_000;

/** Called as a read starts. What it returns is given the text that Redis held, or `''` for none. */
type Watcher = () => (held: string) => void;

/** Looks for other replicas' changes to the watched records. One command reads them all, and is all that an idle replica sends. */
export class RedisWatch {
  readonly #link: RedisLink;
  readonly #watchers: { readonly key: string; readonly watcher: Watcher }[] = [];
  readonly #timer: NodeJS.Timeout;

  constructor(link: RedisLink) {
    this.#link = link;
    this.#timer = detached(() => setInterval(() => void this.poll(), POLL_MS).unref());
  }

  add(key: string, watcher: Watcher): void {
    this.#watchers.push({ key, watcher });
  }

  async poll(): Promise<void> {
    if (this.#watchers.length === 0) return;
    const readers = this.#watchers.map(({ watcher }) => watcher());
    const texts = await this.#link.send(['MGET', ...this.#watchers.map(({ key }) => key)]);
    if (!Array.isArray(texts)) return;
    for (const [index, read] of readers.entries()) read(texts[index] ?? '');
  }

  stop(): void {
    clearInterval(this.#timer);
  }
}
