import type { FailureReason, FindingKind } from '../model/finding.ts';
import type { TableSpec } from '../model/state.ts';
import { digest } from './digest.ts';
import { totalWork } from './impact.ts';
import type { Level } from './levels.ts';
import type { Closing } from './occasions.ts';
import { advanceRollUp, createRollUp, noteClosed, type RollUp, type RollUpProgress } from './roll-up.ts';
import { failedCallsIn, type Snapshot } from './snapshot.ts';
import type { Subject } from './subject.ts';
import { DAY, MINUTE } from './time.ts';

export const MAX_OPEN = 500;
/** Of the services that lose one route, this many are told on their own. */
const OWN_PER_CAUSE = 3;
/** Whatever their causes, this many incidents may start to be told on their own at once, and one more each minute. */
const BUDGET = 10;
/** The key of the roll-up for the incidents that the budget leaves out. */
const ANY_CAUSE = 'any cause';

/** An open incident, in brief. */
interface Listing {
  readonly id: string;
  readonly serial: number;
  readonly subject: Subject;
  readonly level: Level;
  readonly kind: FindingKind;
  readonly lasting?: FailureReason;
  readonly firstMs: number;
  readonly lastMs: number;
  readonly sessions: number;
  readonly failedCalls: number;
  readonly fallbackCalls: number;
  /** `own`, or the key of the roll-up that speaks for it. Absent until it has something to say. */
  readonly voice?: string;
}

/** The open incidents. By it a replica learns of the others' incidents, and a new process of those before its start. */
export interface Roster {
  /** By the id of the subject. */
  open: Record<string, Listing>;
  /** By cause. */
  rollUps: Record<string, RollUp>;
  /** When the budget will be whole again. */
  refilledAt: number;
}

export const rosterSpec: TableSpec<Roster> = {
  name: 'roster',
  limit: 1,
  idleMs: 7 * DAY,
  watched: true,
  create: () => ({ open: {}, rollUps: {}, refilledAt: 0 }),
  merge(shared, local, base) {
    for (const [key, listing] of Object.entries(local.open)) if (!base.open[key]) shared.open[key] ??= listing;
    for (const [key, rollUp] of Object.entries(local.rollUps)) if (!base.rollUps[key]) shared.rollUps[key] ??= rollUp;
  },
};

/** Brings an incident's listing up to date. Returns false if a roll-up speaks for it. */
export function list(roster: Roster, snapshot: Snapshot, speaks: boolean, now: number): boolean {
  const { id, serial, subject, level, kind, lasting, firstMs, lastMs, sessions, reasons, standIns, ending } = snapshot;
  const known = roster.open[subject.id];
  const voice = known?.voice ?? (speaks && !ending ? chooseVoice(roster, snapshot, now) : undefined);
  const counts = { sessions, failedCalls: failedCallsIn(reasons), fallbackCalls: totalWork(standIns).calls };
  const listing = { id, serial, subject, level, kind, lasting, firstMs, lastMs, ...counts };
  const isOld = known?.id === id && known.serial > serial;
  roster.open[subject.id] = { ...(isOld ? known : listing), voice };
  if (ending) unlist(roster, subject.id, now, ending === 'idle');
  return voice === undefined || voice === 'own';
}

export function unlist({ open, rollUps }: Roster, subjectId: string, now: number, wasIdle = false): void {
  const listing = open[subjectId];
  delete open[subjectId];
  const rollUp = listing?.voice === undefined ? undefined : rollUps[listing.voice];
  if (listing && rollUp) noteClosed(rollUp, listing, wasIdle, now);
}

export function advanceRollUps({ open, rollUps }: Roster, now: number, closing?: Closing): RollUpProgress[] {
  return Object.entries(rollUps).map(([key, rollUp]) => {
    const members = Object.values(open).filter(({ voice }) => voice === key);
    const progress = advanceRollUp(rollUp, members, { oneCause: key !== ANY_CAUSE, now, closing });
    if (progress.occasion === 'resolved') delete rollUps[key];
    return progress;
  });
}

function chooseVoice(roster: Roster, { id, subject, level, firstMs }: Snapshot, now: number): string {
  const { open, rollUps } = roster;
  const { cause } = subject;
  const alike = Object.values(open).filter((other) => other.voice === 'own' && other.subject.cause === cause);
  const isWide = rollUps[cause] !== undefined || alike.length >= OWN_PER_CAUSE;
  if (!isWide && roster.refilledAt - now <= (BUDGET - 1) * MINUTE) {
    roster.refilledAt = Math.max(roster.refilledAt, now) + MINUTE;
    return 'own';
  }
  const key = isWide ? cause : ANY_CAUSE;
  rollUps[key] ??= createRollUp(digest(id, key), subject, level, firstMs, now);
  return key;
}
