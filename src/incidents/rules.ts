import { assess, type IncidentEnding, isDown, levelNow, nextAssessmentAt, openIncident } from './assess.ts';
import { addAnswers, addFailure, addMiss, type FailedCall, type Miss } from './evidence.ts';
import { addStandIn } from './impact.ts';
import { isWorse } from './levels.ts';
import type { Answers } from './meters.ts';
import { nextReminderAt, noteSingle, type Occasion, sizeOf, speak, type Telling } from './occasions.ts';
import type { OpenIncident, RouteRecord, Trouble } from './route-record.ts';
import {
  type Adoption,
  admitSingle,
  adopt,
  allAreBack,
  clearSingles,
  type Recovery,
  recoverSingle,
} from './singles.ts';
import { type Snapshot, snapshotOf } from './snapshot.ts';
import type { Subject } from './subject.ts';
import { MINUTE, NEVER } from './time.ts';

/** Counts that have grown are passed on this often, and so a message is edited no more often. */
const SHARE_GAP_MS = MINUTE;
/** The first call after a lull this long is passed on too, so that other replicas need not look for it. */
const LULL_MS = 5 * MINUTE;

/** `routine` is a switch away from the route that is taken for the app's normal work. */
export type RouteEvent = FailedCall | Miss | Recovery | Adoption | { readonly type: 'routine' };

export interface RouteStep extends Telling {
  readonly subject?: Subject;
  readonly answers?: Answers;
  readonly event?: RouteEvent;
  /** The incident as the caller last saw it. */
  readonly seen?: Pick<Snapshot, 'id' | 'serial'>;
}

export interface Progress {
  /** There is something to pass on: a message, a change of level, or counts that have grown. */
  readonly shares: boolean;
  /** Set then, and when the caller is behind. Most events change only the counts, and are spared making one. */
  readonly snapshot?: Snapshot;
  /** Set when the incident speaks. */
  readonly occasion?: Occasion;
  /** The event's session gets a message of its own. */
  readonly single: boolean;
  /** The incident has spoken, so the chat has a message about it to keep current. */
  readonly spoke: boolean;
  /** When to look again, if no call comes first. Absent when no incident is open. */
  readonly nextAt?: number;
  /** No call has come for a while, and the next one will be passed on. */
  readonly inLull?: boolean;
}

/** The rules of an incident: edits `record` for what has happened. It touches nothing else, so it may run again on a copy. */
export function advance(record: RouteRecord, step: RouteStep): Progress {
  const { now, event, alertOn, seen } = step;
  if (step.subject && !record.trouble?.incident) record.subject = step.subject;
  const levelBefore = record.trouble?.incident?.level;
  const wasInLull = isInLull(record, now);
  const admitted = observe(record, step);
  const { trouble } = record;
  const incident = trouble?.incident;
  if (!trouble || !incident) return { shares: false, single: false, spoke: false };

  const kind = event?.type === 'miss' ? event.kind : 'recovery';
  // Sessions whose kind is left out fill the places too, and must not silence the first turn that nothing answered.
  const isFirstWord = event?.type === 'miss' && kind === 'exhausted' && event.alerts && !incident.told;
  const single = (admitted || isFirstWord) && alertOn.has(kind);
  // If the chat knows of the trouble, the incident may not end in silence.
  const recovered = event?.type === 'recovery' && (admitted || !incident.told) && allAreBack(record);
  const ending = recovered ? 'recovered' : assess(record, trouble, incident, now);
  if (ending) return close(record, incident, ending, single, step);

  if (single) {
    // The session's message says that something answers, so it is news if the route is down again.
    if (kind !== 'exhausted' && incident.level === 'down') lower(record, trouble, incident);
    noteSingle(trouble, incident, now);
  }
  const occasion = speak(record, trouble, incident, step);
  const inLull = isInLull(record, now);
  if (wasInLull && !inLull) incident.sharedSize = 0;
  const size = sizeOf(trouble.impact);
  const hasGrown = size !== incident.sharedSize && now >= incident.sharedAt + SHARE_GAP_MS;
  const shares = single || occasion !== undefined || incident.level !== levelBefore || hasGrown;
  if (shares) Object.assign(incident, { serial: incident.serial + 1, sharedAt: now, sharedSize: size });
  const times = [
    nextAssessmentAt(record, incident),
    nextReminderAt(record, trouble, incident),
    size === incident.sharedSize ? NEVER : incident.sharedAt + SHARE_GAP_MS,
  ];
  return {
    shares,
    snapshot:
      shares || seen?.id !== incident.id || seen.serial !== incident.serial ? snapshotOf(record, alertOn) : undefined,
    occasion,
    single,
    spoke: incident.told?.spoke ?? false,
    // A reminder of a kind that is not wanted stays due.
    nextAt: Math.min(...times.filter((at) => at > now)),
    inLull,
  };
}

/** Adds the step's calls to the record, and opens the incident if they call for one. True if the session is told singly. */
function observe(record: RouteRecord, { answers, event, now }: RouteStep): boolean {
  if (answers) addAnswers(record, answers, now);
  const standIns = answers?.standIns ?? [];
  let admitted = false;
  switch (event?.type) {
    case 'failure': {
      const trouble = addFailure(record, event, now);
      if (!trouble.incident && isDown(record)) openIncident(record, trouble, now);
      break;
    }
    case 'miss': {
      const trouble = addMiss(record, event, standIns, now);
      if (!trouble.incident) openIncident(record, trouble, now);
      admitted = admitSingle(record, event);
      break;
    }
    case 'recovery':
      admitted = recoverSingle(record, event);
      break;
    case 'adoption':
      adopt(record, event);
      break;
    case 'routine':
      // An outage that shows no failed call looks like routine at first, so the all-clear waits for one more answer.
      if (record.trouble && !answers?.calls) record.trouble.doubted = true;
      break;
    case undefined:
      break;
  }
  const impact = record.trouble?.impact;
  if (impact) for (const standIn of standIns) addStandIn(impact.standIns, standIn);
  return admitted;
}

function isInLull({ calledAt }: RouteRecord, now: number): boolean {
  return now - calledAt >= LULL_MS;
}

function lower(record: RouteRecord, trouble: Trouble, incident: OpenIncident): void {
  const level = levelNow(record, trouble) ?? 'degraded';
  if (!isWorse(incident.level, level)) return;
  incident.level = level;
  delete incident.betterAt.down;
}

function close(
  record: RouteRecord,
  incident: OpenIncident,
  ending: IncidentEnding,
  single: boolean,
  step: RouteStep,
): Progress {
  incident.serial += 1;
  const snapshot = snapshotOf(record, step.alertOn, ending);
  record.stoodIn = snapshot?.standIns.map(({ key }) => key);
  record.trouble = undefined;
  record.failedMs = [];
  record.exhaustedMs = [];
  clearSingles(record);
  const speaks = !single && incident.told !== undefined && step.alertOn.has('recovery');
  return {
    shares: true,
    snapshot,
    occasion: speaks ? 'resolved' : undefined,
    single,
    spoke: incident.told?.spoke ?? false,
  };
}
