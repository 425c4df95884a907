import type { Miss } from './evidence.ts';
import type { RouteRecord } from './route-record.ts';

const MAX_SINGLES = 3;

/** A session is back on the route. */
export interface Recovery {
  readonly type: 'recovery';
  readonly session: string;
  /** Its throttle knows that its fallback was let through. */
  readonly alerts: boolean;
}

/** A finding came before its session was known, and was taken for a session of its own. */
export interface Adoption {
  readonly type: 'adoption';
  readonly session: string;
  readonly spanId: string;
  /** When the real session was last counted for this route. */
  readonly countedAt: number | undefined;
}

/** Whether this session is told in a message of its own. The first one past the limit makes the route crowded. */
export function admitSingle(record: RouteRecord, { session, trace, isNew, alerts }: Miss): boolean {
  if (record.crowded) return false;
  const others = record.singles.filter((single) => single.session !== session);
  if (others.length === MAX_SINGLES) {
    Object.assign(record, { crowded: true, singles: [] });
    return false;
  }
  record.singles = [...others, { session, spanId: trace.spanId, state: isNew ? 'moved' : 'stuck' }];
  return alerts;
}

/** Whether this session's recovery is told in a message of its own. */
export function recoverSingle({ singles }: RouteRecord, { session, alerts }: Recovery): boolean {
  const single = singles.find((each) => each.session === session);
  if (!single || single.state === 'cleared') return false;
  single.state = 'back';
  return alerts;
}

export function allAreBack({ singles, crowded }: RouteRecord): boolean {
  return !crowded && singles.every(({ state }) => state === 'back' || state === 'cleared');
}

export function clearSingles({ singles }: RouteRecord): void {
  for (const single of singles) if (single.state !== 'back') single.state = 'cleared';
}

export function adopt(record: RouteRecord, { session, spanId, countedAt }: Adoption): void {
  const { trouble, singles } = record;
  if (trouble && countedAt !== undefined && countedAt >= trouble.countsFromAt)
    trouble.impact.sessions = Math.max(1, trouble.impact.sessions - 1);
  const single = singles.find((each) => each.spanId === spanId);
  if (!single) return;
  record.singles = [...singles.filter((each) => each !== single && each.session !== session), { ...single, session }];
}
