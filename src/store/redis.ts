import { detached } from '../common/detached.ts';
import type { Log } from '../model/log.ts';
import type { RedisSettings } from '../model/settings.ts';
import type { State } from '../model/state.ts';
import { PendingUpdates } from './pending-updates.ts';
import { RedisLink } from './redis-link.ts';
import type { Watched } from './redis-records.ts';
import { RedisTable } from './redis-table.ts';

/** Any shorter, and an idle replica passes 100,000 commands a month. Any longer, and a dead one's alert waits over 30 s. */
const POLL_MS = 27_000;

/** State that replicas share. It works at once, and from this replica's own copy whenever Redis does not. */
export function createRedisState(settings: RedisSettings, log: Log): State {
  const watched = new Set<Watched>();
  const link: RedisLink = new RedisLink(settings, log, () => void poll(link, [...watched]));
  const pollTimer = detached(() => setInterval(() => void poll(link, [...watched]), POLL_MS).unref());
  const pending = new PendingUpdates();
  let closedWhole = false;
  const isWhole = (): boolean => closedWhole || (!link.offline && pending.size === 0);

  return {
    shared: true,
    get durable() {
      return closedWhole || !link.offline;
    },
    table: (spec) => new RedisTable(spec, { link, prefix: settings.prefix, log, pending, watched }),
    settled: () => pending.settled(),
    saveAtExit: isWhole,
    async close() {
      closedWhole = isWhole();
      clearInterval(pollTimer);
      link.close();
    },
  };
}

/** Looks for other replicas' changes. One command reads all the records, and is all that an idle replica sends. */
async function poll(link: RedisLink, watched: readonly Watched[]): Promise<void> {
  if (watched.length === 0) return;
  const readers = watched.map(({ onRead }) => onRead());
  const texts = await link.send(['MGET', ...watched.map(({ redisKey }) => redisKey)]);
  if (Array.isArray(texts)) for (const [index, read] of readers.entries()) read(texts[index] ?? '');
}

/** Connects and writes once, as a replica does when it starts. Resolves to what went wrong, if anything did. */
export async function redisProblem(settings: RedisSettings): Promise<string | undefined> {
  let problem: string | undefined;
  const warn = (message: string): void => {
    problem ??= message;
  };
  const link = new RedisLink(settings, { warn, warnOnce: (_, message) => warn(message) });
  await link.started;
  link.close();
  return problem;
}
