import type { QuestionTopic } from '../common/question-topic.ts';
import { withoutEnvironment } from '../common/session-key.ts';
import type { FallbackKind } from '../model/finding.ts';
import type { Log } from '../model/log.ts';
import type { AlertSettings } from '../model/settings.ts';
import type { State, Table } from '../model/state.ts';
import { cut, find, type Link, without } from './linked-list.ts';
import { DAY, HOUR } from './time.ts';

const LONGEST_GAP_MS = 4 * HOUR;
const MAX_LANES = 32;
const MAX_COUNTED = 8;
const TOO_MANY_LANES = `Over ${MAX_LANES} lanes of one session have left their primary, so the recovery of the first may not be told.`;
const TOO_MANY_COUNTS = `One session is in over ${MAX_COUNTED} incidents or summaries, so one of them may count it twice.`;

/** The kinds of alert that are throttled apart: a session may send one of each in the throttle time. */
type Allowance = 'fallback' | 'exhausted' | QuestionTopic;

/** A lane's time away from its primary. Its key is a digest of the lane's name. */
interface Episode extends Link<Episode> {
  since: number;
  /** The throttle let it through, so its recovery may be told. */
  announced: boolean;
  remindAt: number;
  gapMs: number;
  /** It began under Redis format 1, so no incident knows of it. */
  inherited?: boolean;
}

/** When the incident or summary named by the key last counted the session. */
interface Count extends Link<Count> {
  at: number;
}

/**
 * What one session has alerted. A session that has met no trouble has no record. In a mass outage every session has one,
 * so the usual case of one fallback in one lane takes no array or dictionary.
 */
interface Throttle {
  /** When it last alerted of a fallback, and of each other allowance. */
  fallbackAt: number | undefined;
  othersAt: Partial<Record<Exclude<Allowance, 'fallback'>, number>> | undefined;
  /** The newest first. */
  episode: Episode | undefined;
  /** The newest first. By these, incidents and summaries count each session once, and keep no list of sessions. */
  count: Count | undefined;
}

/** A signal, as far as the throttle cares. */
interface ThrottleRequest {
  readonly type: 'found' | 'still' | 'adopted';
  readonly kind: FallbackKind;
  readonly lane: string;
  readonly at: number;
  /** False for a kind that `FALLBACK_ALERT_ON` leaves out, which must use up no allowance. */
  readonly wanted: boolean;
  /** The route's incident has ended, so the chat takes this session to be back. */
  readonly reopens: boolean;
}

export type Admission =
  | { readonly alerts: true; readonly lastedMs?: number; readonly inherited?: boolean }
  | { readonly alerts: false; readonly why: string; readonly throttled?: true };

export const LEFT_OUT = 'FALLBACK_ALERT_ON leaves this kind out';
const THROTTLED: Admission = { alerts: false, why: 'the session is throttled', throttled: true };

export type Throttles = Pick<Table<Throttle>, 'update' | 'forget'>;

/** Opens the sessions' throttles, and keeps each within its limits. */
export function openThrottles(state: State, { maxSessions, throttleMs }: AlertSettings, log: Log): Throttles {
  const table = state.table<Throttle>({
    name: 'throttle',
    limit: maxSessions,
    idleMs: Math.max(DAY, 2 * throttleMs),
    create,
    evicted: () =>
      log.warnOnce(
        'throttles',
        `Over ${maxSessions} sessions have met trouble, so one that returns may alert or be counted again. Raise FALLBACK_ALERT_MAX_SESSIONS.`,
      ),
    format1: { table: 'throttle', keyOf: withoutEnvironment, upgrade },
  });
  return {
    forget: (key) => table.forget?.(key),
    update: (key, change, done) =>
      table.update(
        key,
        (throttle) => ({
          result: change(throttle),
          lostLane: cut(throttle.episode, MAX_LANES),
          lostCount: cut(throttle.count, MAX_COUNTED),
        }),
        ({ result, lostLane, lostCount }) => {
          if (lostLane) log.warnOnce('throttle lanes', TOO_MANY_LANES);
          if (lostCount) log.warnOnce('throttle counts', TOO_MANY_COUNTS);
          done(result);
        },
      ),
  };
}

/** Decides whether the session may alert of a fallback or its end, and notes that it did. */
export function admit(throttle: Throttle, request: ThrottleRequest, throttleMs: number): Admission {
  const { type, kind, lane, at, wanted, reopens } = request;
  if (kind === 'recovery') {
    const episode = find(throttle.episode, lane);
    throttle.episode = without(throttle.episode, lane);
    if (!episode?.announced) return { alerts: false, why: 'its fallback was never announced' };
    return { alerts: true, lastedMs: at - episode.since, inherited: episode.inherited };
  }
  if (!wanted) return { alerts: false, why: LEFT_OUT };

  const allowance = kind === 'exhausted' ? kind : 'fallback';
  const free = isFree(throttle, allowance, at, throttleMs);
  const known = find(throttle.episode, lane);
  const episode = known ?? startEpisode(lane, at, throttle.episode);
  if (!known) throttle.episode = episode;
  // A new finding starts the gaps afresh. If it is throttled, the first call after the throttle time tells of it.
  if (type !== 'still') Object.assign(episode, { remindAt: at, gapMs: 0 });
  else if (reopens) episode.remindAt = at;
  if (type === 'still' && (!free || at < episode.remindAt)) return { alerts: false, why: 'no reminder is due' };
  if (type === 'found' && !free) return THROTTLED;

  useUp(throttle, allowance, at);
  episode.announced = true;
  episode.gapMs = Math.max(throttleMs, Math.min(2 * episode.gapMs, LONGEST_GAP_MS));
  episode.remindAt = at + episode.gapMs;
  if (type === 'adopted') return { alerts: false, why: 'it was told before its session was known' };
  return { alerts: true, lastedMs: type === 'still' && at > episode.since ? at - episode.since : undefined };
}

export function admitQuestion(throttle: Throttle, topic: QuestionTopic, at: number, throttleMs: number): Admission {
  if (!isFree(throttle, topic, at, throttleMs)) return THROTTLED;
  useUp(throttle, topic, at);
  return { alerts: true };
}

/** Notes that `counter` counts the session now, and returns when it last did. */
export function markCounted(throttle: Throttle, counter: string, at: number): number | undefined {
  const count = find(throttle.count, counter);
  const before = count?.at;
  if (count) count.at = Math.max(at, count.at);
  else throttle.count = { key: counter, at, next: throttle.count };
  return before;
}

function isFree(throttle: Throttle, allowance: Allowance, at: number, throttleMs: number): boolean {
  const alertedAt = allowance === 'fallback' ? throttle.fallbackAt : throttle.othersAt?.[allowance];
  return at - (alertedAt ?? Number.NEGATIVE_INFINITY) >= throttleMs;
}

function useUp(throttle: Throttle, allowance: Allowance, at: number): void {
  if (allowance === 'fallback') throttle.fallbackAt = at;
  else throttle.othersAt = { ...throttle.othersAt, [allowance]: at };
}

function create(): Throttle {
  return { fallbackAt: undefined, othersAt: undefined, episode: undefined, count: undefined };
}

function startEpisode(key: string, at: number, next: Episode | undefined): Episode {
  return { key, since: at, announced: false, remindAt: at, gapMs: 0, next };
}

/** Format 1 kept a dictionary for each of the three. */
function upgrade(record: unknown): Throttle {
  const old = record as {
    alertedAt?: Partial<Record<Allowance, number>>;
    episodes?: Record<string, Omit<Episode, 'key' | 'next'>>;
    countedAt?: Record<string, number>;
  };
  const { fallback, ...othersAt } = old.alertedAt ?? {};
  const throttle: Throttle = { ...create(), fallbackAt: fallback, othersAt };
  for (const [key, episode] of Object.entries(old.episodes ?? {}))
    throttle.episode = { ...episode, key, inherited: true, next: throttle.episode };
  for (const [key, at] of Object.entries(old.countedAt ?? {})) markCounted(throttle, key, at);
  return throttle;
}
