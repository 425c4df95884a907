import type { Log } from '../model/log.ts';
import type { RedisSettings } from '../model/settings.ts';
import type { State } from '../model/state.ts';
import { PendingUpdates } from './pending-updates.ts';
import { RedisLink } from './redis-link.ts';
import { RedisTable } from './redis-table.ts';
import { RedisWatch } from './redis-watch.ts';

/** State that replicas share. It works at once, and from this replica's own copy whenever Redis does not. */
export function createRedisState(settings: RedisSettings, log: Log): State {
  const link: RedisLink = new RedisLink(settings, log, () => void watch.poll());
  const watch = new RedisWatch(link);
  const pending = new PendingUpdates();
  let closedWhole = false;
  const isWhole = (): boolean => closedWhole || (!link.offline && pending.size === 0);

  return {
    shared: true,
    get durable() {
      return closedWhole || !link.offline;
    },
    table: (spec) => new RedisTable(spec, { link, prefix: settings.prefix, log, pending, watch }),
    settled: () => pending.settled(),
    saveAtExit: isWhole,
    async close() {
      closedWhole = isWhole();
      watch.stop();
      link.close();
    },
  };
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
