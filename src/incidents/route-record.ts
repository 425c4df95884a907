import type { FailureReason } from '../model/finding.ts';
import type { TableSpec } from '../model/state.ts';
import { addImpact, type Impact } from './impact.ts';
import { isWorse, type Level, type MoveKind } from './levels.ts';
import { MAX_ROUTES } from './meters.ts';
import type { TimeSlot } from './recent-calls.ts';
import type { Subject, TraceRef } from './subject.ts';
import { DAY } from './time.ts';

// Two clocks are at work. Moments named `…Ms` are the spans' own, and put calls in order. Those named `…At` are ours, and
// time the messages. So spans that come late, or from a host whose clock is wrong, cannot cut a wait short.

/** All that is stored about one route of one service in one environment. In one process, a healthy route has none. */
export interface RouteRecord {
  subject?: Subject;
  recent: TimeSlot[];
  /** The route's latest answer. */
  answeredMs: number;
  /** The latest answer of the route or of a stand-in, and the failed calls and exhausted turns since then. */
  servedMs: number;
  failedMs: number[];
  exhaustedMs: number[];
  /** The route's own answers, for its usual call time. */
  usual: { calls: number; ms: number };
  calledAt: number;
  troubledAt: number;
  trouble?: Trouble;
  /** The keys of the routes that stood in during the last incident. */
  stoodIn?: string[];
  /** The sessions that are told one by one. */
  singles: Single[];
  /** A fourth session has been in trouble, so only the incident speaks. */
  crowded: boolean;
  /** For each level that the chat has heard the end of: when that was, and how long the good news had to hold. */
  eased: Partial<Record<Level, { at: number; holdMs: number }>>;
}

/** Counting starts at the first failed call, before anyone knows whether an incident will come of it. */
export interface Trouble {
  firstMs: number;
  lastMs: number;
  /** The route has answered since the last trouble. */
  answered: boolean;
  /** Sessions keep switching away as a matter of routine, and the route has not answered between them. */
  doubted?: boolean;
  /** A session that was last counted before this has not been counted here. */
  countsFromAt: number;
  impact: Impact;
  /** The kinds of its findings, the latest last. */
  moves: MoveKind[];
  /** The latest failure for each reason. */
  reasonMs?: Partial<Record<FailureReason, number>>;
  trace?: TraceRef;
  incident?: OpenIncident;
}

export interface OpenIncident {
  readonly id: string;
  /** It rises at once, and falls only when the good news has held. */
  level: Level;
  worstLevel: Level;
  /** For each level up to `level` that the route is better than: since when. */
  betterAt: Partial<Record<Level, number>>;
  /** Counts what has been said about it, so that news from two replicas can be put in order. */
  serial: number;
  /** When its counts were last passed on, and what they were. */
  sharedAt: number;
  sharedSize: number;
  told?: Told;
}

/** What the chat last heard of an incident. */
interface Told {
  level: Level;
  at: number;
  /** The incident itself has spoken, and not only its sessions. */
  spoke: boolean;
  reminders: number;
  /** The shutdowns that have sent its counts. */
  shutdowns?: number;
  /** The counts then, in one number. */
  size: number;
  /** The reasons that will not heal, as far as they have been told. */
  lasting: FailureReason[];
}

interface Single {
  /** A digest of the session's key. */
  session: string;
  /** Of its latest finding, by which the real session takes over from a trace that stood in for it. */
  spanId: string;
  /**
   * - `moved`: it has left the route.
   * - `stuck`: it has made further calls away from the route.
   * - `back`: it has recovered.
   * - `cleared`: the all-clear was told before it came back, so its recovery is no news.
   */
  state: 'moved' | 'stuck' | 'back' | 'cleared';
}

export const routeSpec: TableSpec<RouteRecord> = {
  name: 'route',
  limit: 2 * MAX_ROUTES,
  idleMs: 7 * DAY,
  create: () => ({
    recent: [],
    answeredMs: 0,
    servedMs: 0,
    failedMs: [],
    exhaustedMs: [],
    usual: { calls: 0, ms: 0 },
    calledAt: 0,
    troubledAt: 0,
    singles: [],
    crowded: false,
    eased: {},
  }),
  merge,
};

/** Adds what `local` has counted since `base`. Where both have an incident, they become the shared one. */
function merge(shared: RouteRecord, local: RouteRecord, base: RouteRecord): void {
  const [theirs, ours, known] = [shared.trouble, local.trouble, base.trouble];
  if (!ours?.incident) return;
  if (!theirs?.incident) {
    if (local.troubledAt > base.troubledAt) Object.assign(shared, local);
    return;
  }
  addImpact(theirs.impact, ours.impact, 1);
  if (known?.countsFromAt === ours.countsFromAt) addImpact(theirs.impact, known.impact, -1);
  theirs.reasonMs = { ...ours.reasonMs, ...theirs.reasonMs };
  theirs.firstMs = Math.min(theirs.firstMs, ours.firstMs);
  theirs.countsFromAt = Math.min(theirs.countsFromAt, ours.countsFromAt);
  if (ours.lastMs > theirs.lastMs) Object.assign(theirs, { lastMs: ours.lastMs, answered: ours.answered });
  if (isWorse(ours.incident.worstLevel, theirs.incident.worstLevel))
    theirs.incident.worstLevel = ours.incident.worstLevel;
  theirs.incident.serial = Math.max(theirs.incident.serial, ours.incident.serial);
  shared.crowded ||= local.crowded;
  shared.troubledAt = Math.max(shared.troubledAt, local.troubledAt);
}
