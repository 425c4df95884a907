import type { Counted, Throttle } from '../model/stored.ts';
import type { Format1Throttle, Linked, OldThrottle } from './released.ts';
import { type Audience, type Reading, readEither, readRoutes } from './sources.ts';

export function* inheritThrottle(session: string, audience: Audience): Reading<Throttle | undefined> {
  const { second, first } = yield* readThrottle(session);
  if (!second && !first) return undefined;
  const alertedAt = first?.alertedAt ?? { ...second?.othersAt, fallback: second?.fallbackAt };
  const alerted = Object.entries(alertedAt).flatMap(([sort, at]) => (at === undefined ? [] : [[sort, { at }]]));
  const episodes = first
    ? Object.entries(first.episodes ?? {}).map(([key, episode]) => ({ ...episode, key }))
    : listOf(second?.episode).reverse();

  // An episode did not name its incident, but the session's record says which routes counted it.
  const counters = listOf(second?.count).map(({ key }) => key);
  const routes = (yield* readRoutes(audience, counters)).filter((route) => route !== undefined);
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

export function* inheritCounted(session: string, audience: Audience): Reading<Counted | undefined> {
  const counts = listOf((yield* readThrottle(session)).second?.count).reverse();
  return counts.length > 0 ? Object.fromEntries(counts.map(({ key, at }) => [audience.key + key, at])) : undefined;
}

function readThrottle(session: string) {
  // Format 1 knew no environments, so its keys lack the part that names one.
  const [prefix, length] = /^@(\d+):/.exec(session) ?? [];
  const firstKey = prefix ? session.slice(prefix.length + Number(length)) : session;
  return readEither<OldThrottle, Format1Throttle>(['throttle', session], ['throttle', firstKey]);
}

function listOf<T>(link: Linked<T> | undefined): Linked<T>[] {
  return link ? [link, ...listOf(link.next)] : [];
}
