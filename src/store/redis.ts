import type { Log } from '../model/log.ts';
import type { RedisSettings } from '../model/settings.ts';
import type { State } from '../model/state.ts';
import { RedisLink } from './redis-link.ts';
import { RedisTable } from './redis-table.ts';

/** Changes only when a release can no longer read the records of the one before. */
const FORMAT = 'v1';

/** State that replicas share. It works at once, and from this replica's own copy whenever Redis does not. */
export function createRedisState(settings: RedisSettings, log: Log): State {
  const { link, prefix } = connect(settings, log);
  const tables: { readonly idle: boolean }[] = [];
  const waiters: (() => void)[] = [];
  const isIdle = (): boolean => tables.every(({ idle }) => idle);
  const onIdle = (): void => {
    if (isIdle()) for (const resolve of waiters.splice(0)) resolve();
  };

  return {
    shared: true,
    get durable() {
      return !link.offline;
    },
    saveAtExit: () => !link.offline && isIdle(),
    table(spec) {
      const table = new RedisTable(spec, { link, prefix, log, onIdle });
      tables.push(table);
      return table;
    },
    async settled() {
      if (isIdle()) return;
      // The connection does not keep the process alive, so this does.
      const keepAlive = setInterval(() => {}, 1000);
      await new Promise<void>((resolve) => waiters.push(resolve));
      clearInterval(keepAlive);
    },
    close: async () => link.close(),
  };
}

/** Connects and writes once, as a replica does when it starts. Resolves to what went wrong, if anything did. */
export async function redisProblem(settings: RedisSettings): Promise<string | undefined> {
  let problem: string | undefined;
  const warn = (message: string): void => {
    problem ??= message;
  };
  const { link } = connect(settings, { warn, warnOnce: (_, message) => warn(message) });
  await link.started;
  link.close();
  return problem;
}

function connect(settings: RedisSettings, log: Log): { link: RedisLink; prefix: string } {
  const prefix = `${settings.prefix}:${FORMAT}`;
  return { link: new RedisLink(settings.url, `${prefix}:probe`, log), prefix };
}
