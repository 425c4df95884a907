// How often one session that is told singly may alert. These edit its record, and do nothing else.

import { REMINDERS_MS } from '../incidents/timings.ts';
import type { FallbackKind } from '../model/finding.ts';
import type { Episode, QuestionTopic, Throttle } from '../model/stored.ts';

/** Past this many lanes on a fallback, the recovery of the first is not told. */
const MAX_EPISODES = 32;

export interface Attempt {
  readonly kind: FallbackKind;
  /** False for one more call on the fallback. */
  readonly isNew: boolean;
  readonly lane: string;
  readonly incidentId: string | undefined;
  readonly now: number;
}

/** `at` is when it may be sent, and `lastedMs` how long the lane has been away. */
export type Admission =
  | { readonly alerts: true; readonly at: number; readonly lastedMs?: number; readonly incidentId?: string | undefined }
  | { readonly alerts: false; readonly why: string };

export const THROTTLED = 'the session is throttled';

export function admit(throttle: Throttle, attempt: Attempt, throttleMs: number): Admission {
  const { kind, isNew, lane, incidentId, now } = attempt;
  const known = throttle.episodes.find((one) => one.lane === lane);
  // An alert that was held back has gone by now.
  const heldAt = known?.announcedAt ?? Number.POSITIVE_INFINITY;
  if (heldAt <= now && heldAt > (throttle.alerted.fallback?.at ?? 0) && heldAt > (throttle.alerted.exhausted?.at ?? 0))
    throttle.alerted.fallback = { at: heldAt };
  throttle.episodes = throttle.episodes.filter((one) => one !== known);
  if (kind === 'recovery') {
    if (!known) return { alerts: false, why: 'its fallback was never announced' };
    return { alerts: true, at: now, lastedMs: now - known.startedAt, incidentId: known.incidentId };
  }

  const episode: Episode = known ?? { lane, startedAt: now, remindAt: now, gapMs: 0 };
  throttle.episodes = [...throttle.episodes, episode].slice(-MAX_EPISODES);
  // The last word on this lane was good news: a recovery, or the all-clear of an earlier incident.
  const isUntold = heldAt > now || (episode.incidentId ?? incidentId) !== incidentId;
  episode.incidentId = incidentId;
  if (isNew) episode.gapMs = 0;
  if (isNew || isUntold) episode.remindAt = now;
  const sort = kind === 'exhausted' ? kind : 'fallback';
  const at = Math.max(now, (throttle.alerted[sort]?.at ?? Number.NEGATIVE_INFINITY) + throttleMs);
  if (now < episode.remindAt || (at > now && !isUntold))
    return { alerts: false, why: isNew ? THROTTLED : 'no reminder is due' };
  if (at > now && known?.announcedAt === at) return { alerts: false, why: THROTTLED };

  if (at === now) throttle.alerted[sort] = { at };
  if (isUntold) episode.announcedAt = at;
  episode.gapMs = Math.max(throttleMs, Math.min(2 * episode.gapMs, Math.max(...REMINDERS_MS)));
  episode.remindAt = at + episode.gapMs;
  return { alerts: true, at, lastedMs: !isNew && now > episode.startedAt ? now - episode.startedAt : undefined };
}

export function admitQuestion({ alerted }: Throttle, topic: QuestionTopic, now: number, throttleMs: number): Admission {
  if (now - (alerted[topic]?.at ?? Number.NEGATIVE_INFINITY) < throttleMs) return { alerts: false, why: THROTTLED };
  alerted[topic] = { at: now };
  return { alerts: true, at: now };
}
