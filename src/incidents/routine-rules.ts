import type { TableSpec } from '../model/state.ts';
import type { Deployment } from './subject.ts';
import { DAY, MINUTE } from './time.ts';

export const FULL_ALERTS = 3;
export const MAX_WATCHED = 200;
const FORGET_MS = 7 * DAY;
/** A route must be silent for as long as it has been known to answer amid switches, within these bounds. */
const SHORTEST_SILENCE_MS = MINUTE;
const LONGEST_SILENCE_MS = 5 * MINUTE;
/** A run must beat the longest so far by this many usual runs. Chance gets that far less than once in 1,000 tries. */
const MARGIN = 10;

/**
 * A route that a service has switched to or from. A run is the answers that the service's other such routes give while
 * this one gives none. Runs are counted in answers, so an app that is idle or slow never looks like one whose route has
 * stopped.
 */
interface Watched {
  readonly key: string;
  readonly label: string;
  readonly sinceAt: number;
  seenAt: number;
  /** Switches away from it, up to three. */
  left: number;
  answers: number;
  answeredAt: number;
  /** The answers of the other routes, in the runs that have ended. */
  others: number;
  run: number;
  runSinceAt: number;
  longestRun: number;
  /** When the counts were last halved, so that they follow the app as it changes. */
  agedAt: number;
  stopped: boolean;
}

/** One service's switches. */
interface Switching {
  readonly service: string;
  environment?: string | undefined;
  /** It is from Redis format 1, which knew no environments. The first one to switch takes it over. */
  inherited?: boolean;
  /** Switches that alerted in full, up to three. */
  alerts: number;
  /** When a switch was last announced as routine. */
  noticedAt?: number;
  routes: Watched[];
}

export interface Switches {
  services: Switching[];
}

interface Switch extends Deployment {
  readonly from: Pick<Watched, 'key' | 'label'>;
  readonly to: Pick<Watched, 'key' | 'label'>;
}

/** That a switch is routine, that one of its routes has stopped answering, or that it answers again. */
export interface Notice extends Deployment {
  readonly topic: 'routine' | 'stopped' | 'resumed';
  readonly from: string;
  /** For `stopped` and `resumed`, the busiest of the other routes. */
  readonly to: string | undefined;
  readonly lastedMs?: number;
}

export function switchesSpec(keyInFormat1: string): TableSpec<Switches> {
  const format1 = { table: 'pairs', keyOf: () => keyInFormat1, upgrade };
  return { name: 'switches', limit: 1, idleMs: FORGET_MS, watched: true, create: () => ({ services: [] }), format1 };
}

export function findService({ services }: Switches, { service, environment }: Deployment): Switching | undefined {
  const named = services.filter((each) => each.service === service);
  return named.find((each) => each.environment === environment) ?? named.find(({ inherited }) => inherited);
}

/** @param hasAnswered The `from` route has given answers that the record does not hold yet. */
export function isRoutine(switching: Switching | undefined, fromKey: string, hasAnswered: boolean): boolean {
  if (!switching || switching.alerts < FULL_ALERTS) return false;
  const from = switching.routes.find(({ key }) => key === fromKey);
  // Sessions that keep leaving a route which has never answered since are an outage, until it does.
  return !from || (!from.stopped && (from.left < FULL_ALERTS || from.answers > 0 || hasAnswered));
}

export function noticeIsDue({ noticedAt }: Switching, now: number): boolean {
  return noticedAt === undefined || now - noticedAt >= DAY;
}

/** Notes a switch that alerted in full, or one that was held back as routine. */
export function noteSwitch(switches: Switches, move: Switch, held: boolean, now: number): Notice[] {
  const { service, environment } = move;
  const switching = findService(switches, move) ?? { service, alerts: 0, routes: [] };
  if (!switches.services.includes(switching)) switches.services.push(switching);
  Object.assign(switching, { environment, inherited: undefined });
  const from = watch(switching, move.from, now);
  from.left = Math.min(from.left + 1, FULL_ALERTS);
  watch(switching, move.to, now);
  const seenAt = switches.services.flatMap(({ routes }) => routes.map((route) => route.seenAt));
  if (seenAt.length > MAX_WATCHED) forget(switches, seenAt.length - MAX_WATCHED, Math.min(...seenAt));

  if (!held) switching.alerts = Math.min(switching.alerts + 1, FULL_ALERTS);
  if (!held || !noticeIsDue(switching, now)) return [];
  switching.noticedAt = now;
  return [{ topic: 'routine', service, environment, from: move.from.label, to: move.to.label }];
}

/** Adds the answers given since the last time, and reports the routes that have stopped or come back. */
export function noteAnswers(
  switches: Switches,
  answersOf: (service: Deployment, key: string) => number,
  now: number,
): Notice[] {
  forget(switches, MAX_WATCHED, now - FORGET_MS);
  const mended = new Set<Switching>();
  const notices = switches.services.flatMap((switching) => {
    const { service, environment, routes, noticedAt } = switching;
    const answers = routes.map(({ key }) => answersOf(switching, key));
    const all = answers.reduce((sum, count) => sum + count, 0);
    return routes.flatMap((route, index): Notice[] => {
      const [own = 0, wasStopped] = [answers[index], route.stopped];
      if (own > 0 && wasOutage(route, now) && routes.every((other) => other === route || other.left < FULL_ALERTS))
        mended.add(switching);
      follow(route, own, all - own, routes.length, now);
      // Until a switch has been held back, each one alerts in full.
      if (route.stopped === wasStopped || noticedAt === undefined) return [];
      const to = routes.filter((other) => other !== route).sort((a, b) => b.answeredAt - a.answeredAt)[0]?.label;
      const topic = route.stopped ? 'stopped' : 'resumed';
      return [{ topic, service, environment, from: route.label, to, lastedMs: now - route.runSinceAt }];
    });
  });
  // Those switches say nothing of the service's normal work, and the next such outage must be told as soon as this one.
  switches.services = switches.services.filter((switching) => !mended.has(switching));
  return notices;
}

/** Sessions left the route, it never answered amid their switches, and it has been silent since while others answered. */
function wasOutage({ left, sinceAt, answeredAt, run, runSinceAt }: Watched, now: number): boolean {
  const answeredAmidSwitches = answeredAt - sinceAt >= SHORTEST_SILENCE_MS;
  return left === FULL_ALERTS && !answeredAmidSwitches && run >= MARGIN && now - runSinceAt >= SHORTEST_SILENCE_MS;
}

function follow(route: Watched, own: number, others: number, routeCount: number, now: number): void {
  const tooLong = route.longestRun + MARGIN * usualRun(route, routeCount);
  if (own === 0) {
    if (others === 0) return;
    if (route.run === 0) route.runSinceAt = now;
    route.run += others;
    const knownMs = route.answers > 0 ? route.answeredAt - route.sinceAt : LONGEST_SILENCE_MS;
    const silenceMs = Math.min(Math.max(knownMs, SHORTEST_SILENCE_MS), LONGEST_SILENCE_MS);
    // A route that sessions only ever switch to is a fallback, and its silence is good news.
    route.stopped ||= route.left > 0 && route.run >= tooLong && now - route.runSinceAt >= silenceMs;
    return;
  }
  // An outage must not become the measure of a healthy run, or the next one would go unseen.
  const run = route.left > 0 ? Math.min(route.run, tooLong) : route.run;
  route.longestRun = Math.max(route.longestRun, run);
  route.answers += own;
  route.answeredAt = now;
  route.others += others + run;
  route.run = 0;
  route.stopped = false;
  if (now - route.agedAt < DAY) return;
  route.agedAt = now;
  for (const count of ['answers', 'others', 'longestRun'] as const) route[count] /= 2;
}

/** The mean run, and more while few runs have been seen, as the true mean may then be far higher. */
function usualRun({ answers, others, sinceAt, answeredAt }: Watched, routeCount: number): number {
  const ifEven = Math.max(1, routeCount - 1);
  // Answers just after the first switch may be of calls that were in flight as an outage began.
  if (answers === 0 || answeredAt - sinceAt < SHORTEST_SILENCE_MS) return ifEven;
  return Math.max(ifEven, others / answers) * (1 + MARGIN / answers);
}

function watch({ routes }: Switching, { key, label }: Switch['from'], now: number): Watched {
  const counts = { left: 0, answers: 0, others: 0, run: 0, longestRun: 0, stopped: false };
  const times = { sinceAt: now, seenAt: now, answeredAt: 0, runSinceAt: now, agedAt: now };
  const route = routes.find((each) => each.key === key) ?? { key, label, ...counts, ...times };
  if (!routes.includes(route)) routes.push(route);
  route.seenAt = now;
  return route;
}

/** Drops up to `most` of the routes that no switch has named since `at`. */
function forget(switches: Switches, most: number, at: number): void {
  let left = most;
  for (const switching of switches.services) {
    switching.routes = switching.routes.filter(({ seenAt }) => seenAt > at || left-- <= 0);
  }
  switches.services = switches.services.filter(({ routes }) => routes.length > 0);
}

/** Format 1 kept these counts for each pair of routes. */
function upgrade(record: unknown): Switches {
  type Pair = Record<'service' | 'fromKey' | 'toKey' | 'from' | 'to', string> &
    Record<'alerts' | 'fromAnswers' | 'toAnswers' | 'run' | 'runSince' | 'longestRun' | 'seenAt', number> &
    Pick<Watched, 'stopped'> &
    Pick<Switching, 'noticedAt'>;
  const switches: Switches = { services: [] };
  for (const pair of (record as { list: Pair[] }).list) {
    const { service, alerts, fromAnswers, toAnswers, run, longestRun, seenAt, stopped } = pair;
    const switching = findService(switches, { service }) ?? { service, inherited: true, alerts: 0, routes: [] };
    if (!switches.services.includes(switching)) switches.services.push(switching);
    switching.alerts = Math.min(switching.alerts + alerts, FULL_ALERTS);
    switching.noticedAt ??= pair.noticedAt;
    const to = watch(switching, { key: pair.toKey, label: pair.to }, seenAt);
    if (to.left === 0) Object.assign(to, { answers: toAnswers, others: fromAnswers });
    const counts = { left: FULL_ALERTS, answers: fromAnswers, others: toAnswers, run, longestRun, stopped };
    const times = { sinceAt: 0, answeredAt: seenAt, runSinceAt: pair.runSince };
    Object.assign(watch(switching, { key: pair.fromKey, label: pair.from }, seenAt), counts, times);
  }
  return switches;
}
