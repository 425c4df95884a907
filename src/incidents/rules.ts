// What answers, requests and findings do to their route's record. These edit the record, and do nothing else.

import { digest } from '../common/digest.ts';
import { routeLabel } from '../common/route-labels.ts';
import type { FallbackKind, Route } from '../model/finding.ts';
import type { Request } from '../model/request.ts';
import type { FallbackSignal } from '../model/signal.ts';
import type { Impact, IncidentRecord, RouteRecord, Slot } from '../model/stored.ts';
import { countForShow, countInWindow } from './counts.ts';
import { healthOf, IN_A_ROW, isLasting } from './health.ts';
import { addImpact, impactOf, noImpact } from './impact.ts';
import { isOnlyMoves } from './incident.ts';
import { end, leadUp, openIn, raised, trouble } from './lifecycle.ts';
import { HISTORY_MS, LATELY_MS, WINDOW_MS } from './timings.ts';

export const FEW_SESSIONS = 3;
const USUAL_ANSWERS = 200;
/** A route has stopped when its service has had this many times the usual number of answers since its last. */
const STOPPED_GAPS = 20;
const MAX_OTHER_ROUTES = 16;

/** What a rule knows besides the record. */
export interface Moment {
  readonly now: number;
  readonly isSmall: boolean;
  /** All the requests of the route's service that have had an answer, and when the latest did. */
  readonly served: number;
  readonly servedAt: number;
}

/** What one process has seen a route do since it last added that to the record. */
export interface Activity {
  /** The requests that it answered, by their slots' times. */
  readonly answered: Map<number, number>;
  /** All its answers, as a stand-in too. */
  answers: number;
  ms: number;
  askedAt: number;
  answeredAt: number;
  lastFailure: RouteRecord['lastFailure'];
  standsInFor: Route | undefined;
}

/** Returns a route that sessions had moved to, if these answers show that to be routine. */
export function addActivity(record: RouteRecord, activity: Activity, { now, served }: Moment): Route | undefined {
  const { answers, lastFailure, standsInFor } = activity;
  // The clock may have been set back since these were counted.
  const [askedAt, answeredAt] = [Math.min(activity.askedAt, now), Math.min(activity.answeredAt, now)];
  for (const [time, count] of activity.answered) {
    const at = Math.min(time, now);
    countForShow(record, 'answered', count, at, now);
    if (now - at > HISTORY_MS) continue;
    countInWindow(record, 'answered', count, at);
    record.calledAt = now;
  }
  if (lastFailure && lastFailure.at >= (record.lastFailure?.at ?? 0))
    record.lastFailure = { ...lastFailure, at: Math.min(lastFailure.at, now) };
  if (standsInFor) {
    const others = record.standsInFor.filter((one) => routeLabel(one) !== routeLabel(standsInFor));
    record.standsInFor = [standsInFor, ...others].slice(0, MAX_OTHER_ROUTES);
  }
  if (answers === 0) return undefined;

  const { usual, moves } = record;
  // The answers that others give while the route is in trouble say nothing of how often it is usually asked.
  const meanwhile = openIn(record) || usual.answers === 0 ? 0 : served - usual.servedMark;
  const kept = usual.answers > USUAL_ANSWERS ? 0.5 : 1;
  record.usual = {
    answers: kept * usual.answers + answers,
    ms: kept * usual.ms + activity.ms,
    served: kept * usual.served + Math.max(answers, meanwhile),
    servedMark: served,
  };
  record.askedAt = Math.max(record.askedAt, askedAt);
  record.answeredAt = Math.max(record.answeredAt, answeredAt);
  record.servedAt = Math.max(record.servedAt, answeredAt);
  record.isRetired = false;
  if (!moves || record.askedAt <= moves.at) return undefined;
  record.moves = undefined;
  return openIn(record) ? undefined : moves.impact?.standIns[0]?.route;
}

/** A request that was not simply answered. */
export interface Setback {
  readonly request: Request;
  /** When it ended. */
  readonly at: number;
  /** When its session was last counted for this route. */
  readonly countedAt: number | undefined;
  readonly move: 'return' | 'routine' | undefined;
}

export function addSetback(record: RouteRecord, setback: Setback, moment: Moment): void {
  const { request, at, countedAt = -1 } = setback;
  const { fate, weight, failures, call, route, replaces } = request;
  const { now } = moment;
  // The counts of answered requests come with the route's activity.
  const count = fate === 'answered' && weight > 0 ? 0 : weight;
  countForShow(record, fate, count, at, now);
  const replaced = fate !== 'answered' &&
    replaces && { fate: replaces.fate, at: Math.min(Math.floor(replaces.endMs), at) };
  if (replaced) countForShow(record, replaced.fate, -weight, replaced.at, now);
  if (now - at > HISTORY_MS) return;
  if (replaced && replaced.fate !== 'moved') countInWindow(record, replaced.fate, -weight, replaced.at);
  record.calledAt = now;
  if (fate === 'late' || fate === 'stoodIn' || fate === 'moved') record.servedAt = Math.max(record.servedAt, at);
  if (fate === 'unanswered') noteUnanswered(record, at, weight);

  const impact = impactOf(request, at);
  const earlier = [openIn(record), record.moves, ...leadUp(record)].flatMap((one) => one?.impact?.firstAt ?? []);
  const hasSession = call.session !== undefined || !call.isRootless;
  impact.sessions = Number(weight > 0 && fate !== 'answered' && hasSession && countedAt < Math.min(...earlier));
  if (fate === 'moved') {
    addMove(record, setback, impact, moment);
    return;
  }

  // A request that took long to give up on still belongs to the present window.
  const slot = countInWindow(record, fate, count, Math.min(at + request.waitedMs, now));
  const causes = failures.flatMap(({ on, reason }) =>
    isLasting(reason) && (fate === 'unanswered' || (fate === 'stoodIn' && on?.key === route.key)) ? reason : [],
  );
  const isBad = fate === 'unanswered' || fate === 'late';
  const isTrouble =
    fate === 'stoodIn' || causes.length > 0 || (isBad && healthOf(record, now).marks.includes('failing'));
  if (isTrouble && weight > 0) {
    const incident = troubleOf(record, call.sessionKey, moment);
    for (const reason of causes) incident.causes[reason] = { at };
  }
  const incident = openIn(record);
  // Its end is that of its last trouble, and not of a stray failure after that.
  if (incident) addImpact(incident.impact, isTrouble ? impact : { ...impact, lastAt: undefined }, weight);
  else addImpact(impactIn(slot), impact, weight);
}

/** Keeps the first of a run, which says how long it has lasted, and the latest. */
function noteUnanswered(record: RouteRecord, at: number, weight: number): void {
  const run = record.unanswered.filter((one) => one.at > record.servedAt);
  const index = run.findIndex((one) => one.at === at);
  if (weight > 0) run.push({ at });
  else if (index >= 0) run.splice(index, 1);
  run.sort((a, b) => a.at - b.at).splice(1, Math.max(0, run.length - IN_A_ROW));
  record.unanswered = run;
}

/** Apps choose between models all day, so a move is trouble only where it is rare, or once the route has stopped. */
function addMove(record: RouteRecord, { request, at, move }: Setback, impact: Impact, moment: Moment): void {
  if (move === 'return' || record.isRetired) return;
  const { on, sessionKey } = request.call;
  record.moves ??= { at };
  record.moves.moved = (record.moves.moved ?? 0) + Number(request.replaces?.fate !== 'moved');
  addImpact(impactIn(record.moves), impact, 1);
  const isRare = moment.isSmall && !move && !record.routine.includes(on?.key ?? '');
  if (isRare || hasStopped(record, moment)) countMoves(record, moment, sessionKey);
}

/** What a route's own record says of a move to it. A session that began on its fallback took that for the primary. */
export function moveTo({ incident, routine }: Readonly<RouteRecord>, fromKey: string, now: number): Setback['move'] {
  if (routine.includes(fromKey)) return 'routine';
  if (!incident?.impact.standIns.some(({ key }) => key === fromKey)) return undefined;
  const { firstAt = now, lastAt = now } = incident.impact;
  const wasBrief = isOnlyMoves(incident) && !incident.away && lastAt - firstAt < WINDOW_MS;
  return !wasBrief && now - (incident.ending?.at ?? now) < LATELY_MS ? 'return' : undefined;
}

/** Whether sessions have left the route, and it has since been silent for far longer than chance would explain. */
export function hasStopped({ moves, usual, answeredAt }: Readonly<RouteRecord>, { served, servedAt }: Moment): boolean {
  // The ten more are for a route whose few answers so far came close together by chance.
  const usualGap = usual.answers > 0 ? (usual.served + 10) / usual.answers : 1;
  return (
    !!moves && servedAt - (answeredAt || moves.at) >= WINDOW_MS && served - usual.servedMark >= STOPPED_GAPS * usualGap
  );
}

/** Makes trouble of the moves since the route's latest answer. */
export function countMoves(record: RouteRecord, moment: Moment, sessionKey?: string): void {
  const { moves } = record;
  if (!moves) return;
  const incident = sessionKey === undefined ? trouble(record, moment.now) : troubleOf(record, sessionKey, moment);
  Object.assign(record, { moves: undefined, calledAt: moment.now });
  countInWindow(record, 'moved', moves.moved ?? 0, moves.impact?.lastAt ?? moves.at);
  addImpact(incident.impact, impactIn(moves), 1);
  noteKind(incident, 'switch');
}

/** Returns whether the finding belongs to the route's latest incident. `at` is when its span ended. */
export function addFinding(record: RouteRecord, signal: FallbackSignal, at: number, moment: Moment): boolean {
  const { finding, sessionKey, isNamed, fromKey } = signal;
  if (finding.kind === 'exhausted') {
    const { impact } = troubleOf(record, sessionKey, moment);
    addImpact(impact, { ...noImpact(), firstAt: at, lastAt: at, trace: impact.trace }, 1);
    record.calledAt = moment.now;
    if (moment.isSmall) record.exhaustedAt = Math.max(record.exhaustedAt, at);
  }
  const incident = openIn(record);
  if (!incident) return false;
  // Only a small service's incident lists the lanes that are away.
  const lane = incident.away ? digest(sessionKey) + digest(signal.lane) : '';
  const others = incident.away?.filter((one) => !lane.startsWith(one));
  if (finding.kind !== 'recovery') {
    if (finding.kind === 'switch' && (record.moves || !incident.kinds.includes('switch'))) return false;
    noteKind(incident, finding.kind);
    incident.away = others && [...others, lane].slice(-MAX_OTHER_ROUTES);
    return true;
  }
  // The sessions of a small service say for themselves when it is over.
  const isLast = others?.length === 0 && incident.away?.length === 1;
  incident.away = others;
  if (isLast && isOnlyMoves(incident) && !isNamed)
    record.routine = [fromKey, ...record.routine].slice(0, MAX_OTHER_ROUTES);
  if (isLast) end(record, 'mended', moment.now);
  return true;
}

/** The incident, with one more session in trouble. */
function troubleOf(record: RouteRecord, sessionKey: string, { now, isSmall }: Moment): IncidentRecord {
  const incident = trouble(record, now);
  if (now - record.troubled.at > LATELY_MS) record.troubled = { sessions: [], isCrowded: false, at: now };
  const { troubled } = record;
  if (!troubled.isCrowded) troubled.sessions = [...new Set([...troubled.sessions, digest(sessionKey)])];
  troubled.isCrowded ||= !isSmall || troubled.sessions.length > FEW_SESSIONS;
  troubled.at = now;
  incident.away = troubled.isCrowded ? undefined : (incident.away ?? []);
  if (incident.away && !incident.wasLoud) raised(record, incident, now);
  return incident;
}

function noteKind(incident: IncidentRecord, kind: FallbackKind): void {
  incident.kinds = [...incident.kinds.filter((one) => one !== kind), kind];
}

function impactIn(slot: Slot): Impact {
  slot.impact ??= noImpact();
  return slot.impact;
}
