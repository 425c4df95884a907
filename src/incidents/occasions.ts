import type { FailureReason, FindingKind } from '../model/finding.ts';
import { levelNow } from './assess.ts';
import type { Impact } from './impact.ts';
import { isWorse, kindOf, type Level, reminderGapMs } from './levels.ts';
import type { OpenIncident, RouteRecord, Trouble } from './route-record.ts';
import { MINUTE, NEVER } from './time.ts';

/** Waiting mends none of these. */
const LASTING_REASONS: readonly FailureReason[] = ['auth', 'billing', 'not_found'];
/** A reason is no longer a cause once calls have failed for this long with only other reasons. */
const DISPLACED_MS = 10 * MINUTE;
/** A job that is a new process on every run shuts down all day, so only this many shutdowns in an incident are told. */
const SHUTDOWNS_TOLD = 3;

/** A shutdown. After a `pause`, the next process carries on from the stored records. */
export type Closing = 'pause' | 'end';

/** Why an incident speaks. `counts` are those that the chat has not heard, at a shutdown. */
export type Occasion = 'opened' | 'worse' | 'lasting' | 'better' | 'reminder' | 'counts' | 'resolved';

export interface Telling {
  readonly now: number;
  readonly alertOn: ReadonlySet<FindingKind>;
  readonly closing?: Closing;
}

/** Decides whether an open incident speaks now, and notes what the chat then knows. */
export function speak(
  record: RouteRecord,
  trouble: Trouble,
  incident: OpenIncident,
  telling: Telling,
): Occasion | undefined {
  const { told, level } = incident;
  // A cause that has gone is news if it returns, even if no message was due in between.
  if (told?.lasting.length) told.lasting = lastingIn(trouble).filter((reason) => told.lasting.includes(reason));
  const isWanted = telling.alertOn.has(kindToTell(level, trouble, telling.alertOn));
  // Even unheard, a fall is noted, so that the next rise is news again.
  const eased = told && isWorse(told.level, level);
  if (eased) told.level = level;
  if (!isWanted) return undefined;
  const occasion = eased && told.spoke ? 'better' : occasionOf(record, trouble, incident, telling);
  if (!occasion) return undefined;

  const isBadNews = occasion === 'opened' || occasion === 'worse';
  incident.told = {
    level,
    at: occasion === 'counts' && told ? told.at : telling.now,
    spoke: true,
    reminders: isBadNews || !told ? 0 : told.reminders + Number(occasion === 'reminder'),
    shutdowns: occasion === 'counts' ? (told?.shutdowns ?? 0) + 1 : told?.shutdowns,
    size: sizeOf(trouble.impact),
    // A muted message wakes nobody, so it does not count as having told them.
    lasting: lastingIn(trouble).filter(
      (reason) => isBadNews || occasion === 'lasting' || told?.lasting.includes(reason),
    ),
  };
  return occasion;
}

/** Notes a session's own message, which tells the chat the incident's level too. */
export function noteSingle(trouble: Trouble, incident: OpenIncident, now: number): void {
  const untold = { spoke: false, reminders: 0, size: 0 };
  incident.told = { ...untold, ...incident.told, level: incident.level, at: now, lasting: lastingIn(trouble) };
}

/** A reminder is only of trouble that has gone on since the last message, and is as bad as it was. */
export function nextReminderAt(record: RouteRecord, trouble: Trouble, { told, level }: OpenIncident): number {
  if (!told?.spoke || told.size === sizeOf(trouble.impact) || isWorse(level, levelNow(record, trouble))) return NEVER;
  return told.at + reminderGapMs(level, told.reminders);
}

/** Whether a shutdown sends the counts that were not yet told. Those that outlive it can wait for a later message. */
export function tellsCounts(closing: Closing | undefined, shutdownsTold = 0): boolean {
  return closing === 'end' || (closing === 'pause' && shutdownsTold < SHUTDOWNS_TOLD);
}

/** Of the kinds that the incident has shown, the latest that is wanted. */
export function kindToTell(level: Level, { moves }: Trouble, alertOn: ReadonlySet<FindingKind>): FindingKind {
  return kindOf(level, moves.findLast((move) => alertOn.has(move)) ?? moves.at(-1));
}

/** A number that grows whenever any count does. */
export function sizeOf({ sessions, failures, blamed, standIns }: Impact): number {
  let size = sessions;
  for (const reason in failures) size += failures[reason as FailureReason] ?? 0;
  for (const reason in blamed) size += blamed[reason as FailureReason] ?? 0;
  for (const { work } of standIns) size += work.calls;
  return size;
}

function occasionOf(
  record: RouteRecord,
  trouble: Trouble,
  incident: OpenIncident,
  { now, closing }: Telling,
): Occasion | undefined {
  const { told, level } = incident;
  if (!told?.spoke) {
    const isNewlyDown = level === 'down' && told?.level !== 'down';
    return record.crowded || isNewlyDown ? 'opened' : undefined;
  }
  if (isWorse(level, told.level)) return 'worse';
  if (lastingIn(trouble).some((reason) => !told.lasting.includes(reason))) return 'lasting';
  if (now >= nextReminderAt(record, trouble, incident)) return 'reminder';
  return tellsCounts(closing, told.shutdowns) && told.size !== sizeOf(trouble.impact) ? 'counts' : undefined;
}

/** The present causes that will not heal. */
export function lastingIn({ reasonMs = {} }: Trouble): FailureReason[] {
  const seen = LASTING_REASONS.filter((reason) => reason in reasonMs);
  return seen.filter((reason) => Math.max(...Object.values(reasonMs)) - (reasonMs[reason] ?? 0) < DISPLACED_MS);
}
