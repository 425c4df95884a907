// How a conversion finds the old records that it needs. What format 1 stored is given the shape of format 2 here.

import { digest } from '../common/digest.ts';
import type { Format1Outbox, Groups, OldRoute, Outbox, Pairs, Roster, Switches } from './released.ts';

/** Where an old record may be. */
export interface Source {
  readonly format: 1 | 2;
  readonly table: string;
  readonly key: string;
}

/** Yields the records that it wants, and is given them, so that one conversion serves both Redis and a folder. */
export type Reading<T> = Generator<readonly Source[], T, readonly (object | undefined)[]>;

/** The keys of a set of channels, and of each. Format 2 had the same. */
export interface Audience {
  readonly key: string;
  readonly channels: readonly string[];
}

/** Gives a record of format 2, or else its forerunner. */
export function* readEither<Second, First>(
  [table, key]: readonly [string, string],
  [firstTable, firstKey]: readonly [string, string],
): Reading<{ readonly second?: Second; readonly first?: First }> {
  const [second, first] = yield [
    { format: 2, table, key },
    { format: 1, table: firstTable, key: firstKey },
  ];
  if (second) return { second: second as Second };
  // Release 0.2.0 marked the records that it had taken over.
  return first && !Object.keys(first).some((name) => name.startsWith('opened as')) ? { first: first as First } : {};
}

export function* readRoutes({ key }: Audience, subjectIds: readonly string[]): Reading<(OldRoute | undefined)[]> {
  if (subjectIds.length === 0) return [];
  return (yield subjectIds.map((id) => ({ format: 2, table: 'route', key: key + id }))) as (OldRoute | undefined)[];
}

export function* readRoster({ key }: Audience): Reading<Roster> {
  const [roster] = yield [{ format: 2, table: 'roster', key }];
  return { open: {}, rollUps: {}, ...roster };
}

export function* readOutbox(channel: string): Reading<Outbox | undefined> {
  const { second, first } = yield* readEither<Outbox, Format1Outbox>(
    ['outbox', channel],
    ['outbox', withoutAccount(channel)],
  );
  if (!first) return second;
  const queue = first.queue.map(({ id, at, ...said }) => {
    if ('alert' in said) return { id, at, message: { type: 'worded', alert: said.alert } } as const;
    const lines = said.backlog.map(([text, count]) => ({ text, count }));
    return { id, at, message: { type: 'backlog', lines } } as const;
  });
  return { ...first, queue };
}

export function* readGroups(audience: Audience): Reading<Groups> {
  const { second, first } = yield* readEither<Groups, Groups>(
    ['groups', audience.key],
    ['groups', firstKeyOf(audience)],
  );
  return second ?? first ?? { open: {} };
}

export function* readSwitches(audience: Audience): Reading<Switches['services']> {
  const { second, first } = yield* readEither<Switches, Pairs>(
    ['switches', audience.key],
    ['pairs', firstKeyOf(audience)],
  );
  // A route's key had one more part then, before its last.
  const route = (key: string, left: number) => ({ key: key.replace(/\|[^|]*(?=\|[^|]*$)/, ''), left });
  const pairs = first?.list.map((pair) => ({ ...pair, routes: [route(pair.fromKey, 1), route(pair.toKey, 0)] }));
  return second?.services ?? pairs ?? [];
}

/** Format 1 knew a channel by its name and number, and not by the bot that writes to it. */
function withoutAccount(channel: string): string {
  return channel.replace(/(#\d+) [0-9a-f]{12}$/, '$1');
}

function firstKeyOf({ channels }: Audience): string {
  return digest(...channels.map((channel) => withoutAccount(channel).replace(/#\d+$/, '')).sort());
}
