// How a conversion finds the old records that it needs. What format 1 stored is given the shape of format 2 here.

import { digest } from '../common/digest.ts';
import type { Format1Outbox, Groups, OldRoute, Outbox, Pairs, Roster, Switches } from './released.ts';

/** What earlier releases left in Redis or in a folder. */
export interface OldRecords {
  /** The keys of this process's set of channels, and of each. Format 2 had the same. */
  readonly audience: string;
  readonly channels: readonly string[];
  get(format: 1 | 2, table: string, key: string): object | undefined;
}

export function readFormat1<T>(old: OldRecords, table: string, key: string): T | undefined {
  const record = old.get(1, table, key);
  // Release 0.2.0 marked the records that it had taken over.
  return Object.keys(record ?? {}).some((name) => name.startsWith('opened as')) ? undefined : (record as T | undefined);
}

export function readRoute(old: OldRecords, subjectId: string): OldRoute | undefined {
  return old.get(2, 'route', old.audience + subjectId) as OldRoute | undefined;
}

export function readRoster(old: OldRecords): Roster {
  return { open: {}, rollUps: {}, ...old.get(2, 'roster', old.audience) };
}

export function readOutbox(old: OldRecords, channel: string): Outbox | undefined {
  const outbox = old.get(2, 'outbox', channel) as Outbox | undefined;
  if (outbox) return outbox;
  const first = readFormat1<Format1Outbox>(old, 'outbox', withoutAccount(channel));
  if (!first) return undefined;
  const queue = first.queue.map(({ id, at, ...said }) => {
    if ('alert' in said) return { id, at, message: { type: 'worded', alert: said.alert } } as const;
    const lines = said.backlog.map(([text, count]) => ({ text, count }));
    return { id, at, message: { type: 'backlog', lines } } as const;
  });
  return { ...first, queue };
}

export function readGroups(old: OldRecords): Groups {
  return (old.get(2, 'groups', old.audience) ?? readFormat1(old, 'groups', firstKeyOf(old)) ?? { open: {} }) as Groups;
}

export function readSwitches(old: OldRecords): Switches['services'] {
  const switches = old.get(2, 'switches', old.audience) as Partial<Switches> | undefined;
  if (switches) return switches.services ?? [];
  // A route's key had one more part then, before its last.
  const route = (key: string, left: number) => ({ key: key.replace(/\|[^|]*(?=\|[^|]*$)/, ''), left });
  const pairs = readFormat1<Pairs>(old, 'pairs', firstKeyOf(old))?.list ?? [];
  return pairs.map((pair) => ({ ...pair, routes: [route(pair.fromKey, 1), route(pair.toKey, 0)] }));
}

/** Format 1 knew a channel by its name and number, and not by the bot that writes to it. */
function withoutAccount(channel: string): string {
  return channel.replace(/(#\d+) [0-9a-f]{12}$/, '$1');
}

function firstKeyOf({ channels }: OldRecords): string {
  return digest(...channels.map((channel) => withoutAccount(channel).replace(/#\d+$/, '')).sort());
}
