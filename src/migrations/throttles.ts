import type { Counted, Throttle } from '../model/stored.ts';
import { type OldRecords, readFormat1, readRoute } from './old-records.ts';
import type { Format1Throttle, Linked, OldThrottle } from './released.ts';

export function inheritThrottle(old: OldRecords, session: string): Throttle | undefined {
  const second = old.get(2, 'throttle', session) as OldThrottle | undefined;
  const first = second ? undefined : readFormat1<Format1Throttle>(old, 'throttle', withoutEnvironment(session));
  if (!second && !first) return undefined;
  const alertedAt = first?.alertedAt ?? { ...second?.othersAt, fallback: second?.fallbackAt };
  const alerted = Object.entries(alertedAt).flatMap(([sort, at]) => (at === undefined ? [] : [[sort, { at }]]));
  const episodes = first
    ? Object.entries(first.episodes ?? {}).map(([key, episode]) => ({ ...episode, key }))
    : listOf(second?.episode).reverse();

  // An episode did not name its incident, but the session's record says which routes counted it.
  const routes = listOf(second?.count).flatMap(({ key }) => readRoute(old, key) ?? []);
  const open = routes.flatMap(({ trouble }) => trouble?.incident?.id ?? []);
  const hadAllClear = routes.length > 0 && open.length === 0;
  return {
    updatedAt: 0,
    alerted: Object.fromEntries(alerted),
    episodes: episodes
      .filter(({ announced }) => announced && !hadAllClear)
      .map(({ key, since, remindAt, gapMs }) => ({
        lane: key,
        incidentId: open.length === 1 ? open[0] : undefined,
        startedAt: since,
        announcedAt: since,
        remindAt,
        gapMs,
      })),
  };
}

export function inheritCounted(old: OldRecords, session: string): Counted | undefined {
  const counts = listOf((old.get(2, 'throttle', session) as OldThrottle | undefined)?.count).reverse();
  return counts.length > 0 ? Object.fromEntries(counts.map(({ key, at }) => [old.audience + key, at])) : undefined;
}

/** Format 1 knew no environments, so its keys lack the part that names one. */
function withoutEnvironment(session: string): string {
  const [prefix, length] = /^@(\d+):/.exec(session) ?? [];
  return prefix ? session.slice(prefix.length + Number(length)) : session;
}

function listOf<T>(link: Linked<T> | undefined): Linked<T>[] {
  return link ? [link, ...listOf(link.next)] : [];
}
