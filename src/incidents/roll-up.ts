import type { FailureReason, FindingKind } from '../model/finding.ts';
import { isWorse, LEVELS, type Level, reminderGapMs, worstOf } from './levels.ts';
import { type Closing, type Occasion, tellsCounts } from './occasions.ts';
import type { Subject } from './subject.ts';
import { MINUTE, NEVER, SECOND } from './time.ts';

/** The first services have already been told, so the rest get a moment to gather. */
const GATHER_MS = 30 * SECOND;
const GAP_MS = MINUTE;
const HOLD_MS = 2 * MINUTE;
/** An outage that has spread to this many times the services is news. */
const SPREAD = 3;
const MAX_NAMED = 5;

interface Totals {
  incidents: number;
  sessions: number;
  failedCalls: number;
  fallbackCalls: number;
}

/** One of the incidents that a roll-up speaks for. */
interface RollUpMember extends Omit<Totals, 'incidents'> {
  readonly subject: Subject;
  readonly level: Level;
  readonly kind: FindingKind;
  readonly lastMs: number;
  readonly lasting?: FailureReason;
}

/** Incidents that are told together, in one message that counts them. */
export interface RollUp {
  readonly id: string;
  /** That of its first member. */
  readonly subject: Subject;
  readonly firstMs: number;
  lastMs: number;
  worstLevel: Level;
  serial: number;
  /** The members that have been resolved, and when the last one was. */
  closed: Totals;
  closedAt: number;
  /** Those of them that closed for want of calls, and so may not be well. */
  idle?: number;
  /** Nothing but a rise in level is said before this. */
  quietUntilAt: number;
  sharedSize: number;
  told?: RollUpTold;
}

/** What the chat last heard of a roll-up. */
interface RollUpTold {
  level: Level;
  at: number;
  open: number;
  down?: number;
  incidents: number;
  /** The reasons that will not heal, as far as they have been told. */
  lasting?: FailureReason[];
  reminders: number;
  shutdowns?: number;
  size: number;
}

/** A roll-up at one moment. */
export interface RollUpSnapshot
  extends Pick<RollUp, 'id' | 'subject' | 'firstMs' | 'lastMs' | 'worstLevel' | 'serial' | 'idle'> {
  /** Its members have one route in common. */
  readonly oneCause: boolean;
  readonly level: Level;
  readonly kind: FindingKind;
  /** The members that are open, of which the worst few are named. None once it is resolved. */
  readonly open: number;
  readonly named: readonly Pick<RollUpMember, 'subject' | 'level'>[];
  readonly down?: number;
  /** A member's present cause that will not heal. */
  readonly lasting?: FailureReason;
  readonly totals: Totals;
}

export interface RollUpProgress {
  readonly snapshot?: RollUpSnapshot;
  /** Absent when only the counts have changed. */
  readonly occasion?: Occasion;
  readonly nextAt: number;
}

export function createRollUp(id: string, subject: Subject, level: Level, firstMs: number, now: number): RollUp {
  const closed = { incidents: 0, sessions: 0, failedCalls: 0, fallbackCalls: 0 };
  const times = { firstMs, lastMs: firstMs, closedAt: 0, quietUntilAt: now + GATHER_MS };
  return { id, subject, worstLevel: level, serial: 0, sharedSize: 0, closed, ...times };
}

export function noteClosed(rollUp: RollUp, member: RollUpMember, wasIdle: boolean, now: number): void {
  if (wasIdle) rollUp.idle = (rollUp.idle ?? 0) + 1;
  rollUp.closed = totalsOf(rollUp, [member]);
  rollUp.closedAt = now;
  rollUp.lastMs = Math.max(rollUp.lastMs, member.lastMs);
}

/** Decides whether the roll-up speaks now. After `resolved`, the caller drops it. */
export function advanceRollUp(
  rollUp: RollUp,
  members: readonly RollUpMember[],
  { oneCause, now, closing }: { oneCause: boolean; now: number; closing?: Closing },
): RollUpProgress {
  const { told } = rollUp;
  const level = worstOf(members.map((member) => member.level));
  if (isWorse(level, rollUp.worstLevel)) rollUp.worstLevel = level;
  const totals = totalsOf(rollUp, members);
  const size = Object.values(totals).reduce((sum, count) => sum + count, 0);
  // A member's end is worth an edit, but it is no sign that the trouble goes on, so it brings no reminder.
  const sharedSize = size + rollUp.closed.incidents;
  const open = members.length;
  const down = members.filter((member) => member.level === 'down').length;
  const causes = [...new Set(members.flatMap((member) => member.lasting ?? []))];
  if (told?.lasting) told.lasting = told.lasting.filter((reason) => causes.includes(reason));
  const newCause = causes.find((reason) => !told?.lasting?.includes(reason));

  let [occasion, dueAt]: [Occasion | undefined, number] = [undefined, rollUp.quietUntilAt];
  const remindAt = told && size !== told.size ? told.at + reminderGapMs(level, told.reminders) : NEVER;
  if (open === 0) [occasion, dueAt] = ['resolved', rollUp.closedAt + HOLD_MS];
  else if (!told) occasion = 'opened';
  else if (isWorse(level, told.level)) [occasion, dueAt] = ['worse', now];
  // Each new member of a roll-up without one cause may be an outage that nobody has heard of.
  else if (oneCause ? open >= SPREAD * told.open : totals.incidents > told.incidents) occasion = 'worse';
  else if (isDownSpreading(down, told.down)) occasion = 'worse';
  else if (newCause) occasion = 'lasting';
  else if (isWorse(told.level, level)) [occasion, dueAt] = ['better', Math.max(dueAt, told.at + HOLD_MS)];
  else if (now >= remindAt) occasion = 'reminder';
  else if (tellsCounts(closing, told.shutdowns) && size !== told.size) occasion = 'counts';
  else if (sharedSize === rollUp.sharedSize) dueAt = NEVER;
  if (now < dueAt && !(closing && occasion)) return { nextAt: Math.min(dueAt, remindAt > now ? remindAt : NEVER) };

  Object.assign(rollUp, { serial: rollUp.serial + 1, sharedSize, quietUntilAt: now + GAP_MS });
  if (occasion) {
    const isNewLevel = !told || isWorse(level, told.level);
    const reminders = isNewLevel ? 0 : told.reminders + Number(occasion === 'reminder');
    rollUp.told = {
      level,
      at: occasion === 'counts' && told ? told.at : now,
      shutdowns: occasion === 'counts' ? (told?.shutdowns ?? 0) + 1 : told?.shutdowns,
      open,
      down,
      lasting: causes,
      incidents: totals.incidents,
      reminders,
      size,
    };
  }
  const lasting = newCause ?? causes[0];
  const rank = (member: RollUpMember): number =>
    2 * LEVELS.indexOf(member.level) + Number(lasting !== undefined && member.lasting === lasting);
  // The newest first among equals, since the chat has heard of the others.
  const ranked = members.toReversed().sort((a, b) => rank(b) - rank(a));
  const named = ranked.slice(0, MAX_NAMED).map((member) => ({ subject: member.subject, level: member.level }));
  const { id, subject, firstMs, lastMs, worstLevel, serial, idle } = rollUp;
  const kind = ranked[0]?.kind ?? 'recovery';
  const state = { oneCause, level, kind, open, down, lasting, named, totals };
  const snapshot = { id, subject, firstMs, lastMs, worstLevel, serial, idle, ...state };
  return { snapshot, occasion, nextAt: occasion ? NEVER : remindAt };
}

/** Each of the first few members to go down is news, and after them each time that their number has grown manyfold. */
function isDownSpreading(down: number, toldDown = 0): boolean {
  return toldDown < SPREAD ? down > toldDown : down >= SPREAD * toldDown;
}

function totalsOf({ closed }: RollUp, members: readonly RollUpMember[]): Totals {
  const totals = { ...closed, incidents: closed.incidents + members.length };
  for (const count of ['sessions', 'failedCalls', 'fallbackCalls'] as const) {
    for (const member of members) totals[count] += member[count];
  }
  return totals;
}
