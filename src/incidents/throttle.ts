import type { QuestionTopic } from '../common/question-topic.ts';
import { withoutEnvironment } from '../common/session-key.ts';
import type { FallbackKind } from '../model/finding.ts';
import type { Log } from '../model/log.ts';
import type { AlertSettings } from '../model/settings.ts';
import type { TableSpec } from '../model/state.ts';
import { DAY, HOUR } from './time.ts';

const LONGEST_GAP_MS = 4 * HOUR;
const MAX_LANES = 32;
const MAX_COUNTED = 8;

type Allowance = 'fallback' | 'exhausted' | QuestionTopic;

/** A lane's time away from its primary. */
interface Episode {
  since: number;
  /** The throttle let it through, so its recovery may be told. */
  announced: boolean;
  remindAt: number;
  gapMs: number;
  /** It began under Redis format 1, so no incident knows of it. */
  inherited?: boolean;
}

/** What one session has alerted. A session that has met no trouble has no record. */
export interface Throttle {
  alertedAt: Partial<Record<Allowance, number>>;
  /** By lane. */
  episodes: Record<string, Episode>;
  /** When each incident or summary last counted it. This is how they count each session once, and keep no list of them. */
  countedAt: Record<string, number>;
}

/** A signal, as far as the throttle cares. */
export interface Request {
  readonly type: 'found' | 'still' | 'adopted';
  readonly kind: FallbackKind;
  readonly lane: string;
  readonly at: number;
  /** False for a kind that `FALLBACK_ALERT_ON` leaves out, which must use up no allowance. */
  readonly wanted: boolean;
}

export type Admission =
  | { readonly alerts: true; readonly lastedMs?: number; readonly inherited?: boolean }
  | { readonly alerts: false; readonly why: string; readonly throttled?: true };

export const LEFT_OUT = 'FALLBACK_ALERT_ON leaves this kind out';
const THROTTLED: Admission = { alerts: false, why: 'the session is throttled', throttled: true };

export function throttleSpec({ maxSessions, throttleMs }: AlertSettings, log: Log): TableSpec<Throttle> {
  return {
    name: 'throttle',
    limit: maxSessions,
    idleMs: Math.max(DAY, 2 * throttleMs),
    create: () => ({ alertedAt: {}, episodes: {}, countedAt: {} }),
    evicted: () =>
      log.warnOnce(
        'throttles',
        `Over ${maxSessions} sessions have met trouble, so one that returns may alert or be counted again. Raise FALLBACK_ALERT_MAX_SESSIONS.`,
      ),
    format1: { table: 'throttle', keyOf: withoutEnvironment, upgrade },
  };
}

/** Decides whether the session may alert of a fallback or its end, and notes that it did. */
export function admit(throttle: Throttle, request: Request, throttleMs: number): Admission {
  const { type, kind, lane, at, wanted } = request;
  if (kind === 'recovery') {
    const episode = throttle.episodes[lane];
    delete throttle.episodes[lane];
    if (!episode?.announced) return { alerts: false, why: 'its fallback was never announced' };
    return { alerts: true, lastedMs: at - episode.since, inherited: episode.inherited };
  }
  if (!wanted) return { alerts: false, why: LEFT_OUT };

  const allowance = kind === 'exhausted' ? kind : 'fallback';
  const free = isFree(throttle, allowance, at, throttleMs);
  const episode = throttle.episodes[lane] ?? { since: at, announced: false, remindAt: at, gapMs: 0 };
  remember(throttle.episodes, lane, episode, MAX_LANES);
  // A new finding starts the gaps afresh. If it is throttled, the first call after the throttle time tells of it.
  if (type !== 'still') Object.assign(episode, { remindAt: at, gapMs: 0 });
  if (type === 'still' && (!free || at < episode.remindAt)) return { alerts: false, why: 'no reminder is due' };
  if (type === 'found' && !free) return THROTTLED;

  throttle.alertedAt[allowance] = at;
  episode.announced = true;
  episode.gapMs = Math.max(throttleMs, Math.min(2 * episode.gapMs, LONGEST_GAP_MS));
  episode.remindAt = at + episode.gapMs;
  if (type === 'adopted') return { alerts: false, why: 'it was told before its session was known' };
  return { alerts: true, lastedMs: type === 'still' && at > episode.since ? at - episode.since : undefined };
}

export function admitQuestion(throttle: Throttle, topic: QuestionTopic, at: number, throttleMs: number): Admission {
  if (!isFree(throttle, topic, at, throttleMs)) return THROTTLED;
  throttle.alertedAt[topic] = at;
  return { alerts: true };
}

/** Notes that `counter` counts the session now, and returns when it last did. */
export function markCounted(throttle: Throttle, counter: string, at: number): number | undefined {
  const before = throttle.countedAt[counter];
  remember(throttle.countedAt, counter, Math.max(at, before ?? 0), MAX_COUNTED);
  return before;
}

function isFree({ alertedAt }: Throttle, allowance: Allowance, at: number, throttleMs: number): boolean {
  return at - (alertedAt[allowance] ?? Number.NEGATIVE_INFINITY) >= throttleMs;
}

/** Sets an entry. A new one past the limit takes the place of the oldest. */
function remember<T>(entries: Record<string, T>, key: string, entry: T, limit: number): void {
  entries[key] = entry;
  for (const oldest of Object.keys(entries).slice(0, -limit)) delete entries[oldest];
}

function upgrade(record: unknown): Throttle {
  const { alertedAt = {}, episodes = {}, countedAt = {} } = record as Partial<Throttle>;
  for (const episode of Object.values(episodes)) episode.inherited = true;
  return { alertedAt, episodes, countedAt };
}
