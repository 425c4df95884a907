import { routeLabel } from '../../common/route-labels.ts';
import { totalWork } from '../../incidents/impact.ts';
import { incidentOf, isStale, type Level, levelOf, marksOf } from '../../incidents/incident.ts';
import { MINUTE, SECOND } from '../../incidents/timings.ts';
import type { Alert } from '../../model/channel.ts';
import type { FindingKind, Route } from '../../model/finding.ts';
import type { IncidentRecord } from '../../model/stored.ts';
import type { Occasion } from '../due.ts';
import type { Group } from '../groups.ts';
import {
  costLabel,
  countsLabel,
  digits,
  duration,
  type Field,
  fields,
  link,
  plural,
  routeAmong,
  serviceLabel,
  timeLabel,
} from './labels.ts';
import { stateOf, summaryOf } from './summary.ts';

const ICONS: Record<Level, string> = { degraded: '🟡', fallback: '⚠️', down: '🚨' };
/** Beside the worst, which is told in full. */
const MAX_NAMED = 5;
const MAX_ROUTE_LINES = 4;

/** The kinds of finding that an incident stands for, the most telling first. */
export function kindsOf(incident: IncidentRecord): FindingKind[] {
  if (incident.marks.down) return ['exhausted'];
  const moves = incident.kinds.filter((kind) => kind !== 'exhausted').reverse();
  const isUnanswered =
    incident.marks.failing || (moves.length === 0 && marksOf(incident).length > 0 && incident.impact.unanswered > 0);
  if (isUnanswered) return ['exhausted', ...moves];
  return moves.length > 0 ? moves : ['failover'];
}

/** The sender decides its kind, and whether it has sound. */
export function groupAlert(
  { open, ended, shown, told }: Group,
  occasion: Occasion,
  { now, jaegerUrl }: { readonly now: number; readonly jaegerUrl?: string | undefined },
): Alert {
  const [worst, ...others] = shown;
  if (!worst) throw new Error('a group with no incident has nothing to say');
  const incidents = shown.map(incidentOf);
  const counted = open.length > 0 ? open : ended.filter((one) => shown.includes(one));
  const more = counted.length > 1 ? ` (and ${plural(counted.length - 1, 'more incident')} with this provider)` : '';
  const named = others.slice(0, MAX_NAMED).map((other): Field => {
    const { subject, ending } = other;
    const state = !ending ? `Also ${stateOf(other)}` : ending.how === 'mended' ? 'Resolved' : 'Closed';
    const past = ending ? `, which was ${stateOf(other, other.worstLevel)} ${whenOf(other, now)}` : '';
    return [state, `${subject.service}: ${routeLabel(subject.route)}${past}`];
  });
  const unnamed = open.length + ended.filter((one) => shown.includes(one)).length - 1 - named.length;
  const { trace } = worst.impact;
  return {
    type: occasion === 'reminder' ? 'reminder' : shown.length > 1 ? 'summary' : 'finding',
    title: (worst.ending ? endTitle(worst, told.open === 0) : openTitle(worst, occasion, now)) + more,
    fields: fields(
      ['Service', serviceLabel(worst.subject)],
      ...(worst.ending ? endFields : openFields)(worst, now),
      ...named,
      ['Not named here', unnamed > 0 && digits(unnamed)],
    ),
    traces: trace && !worst.ending ? [link(trace, jaegerUrl)] : [],
    count: Math.max(
      1,
      counted.reduce((sum, { impact }) => sum + impact.sessions, 0),
    ),
    silent: true,
    incident: incidents[0],
    incidents,
  };
}

/** A line for the primary and one for each of its stand-ins, so that each cause stands beside the route that had it. */
export function routeFields(incident: IncidentRecord): Field[] {
  const { subject, impact, kinds } = incident;
  const { failures, standIns } = impact;
  const tried = failures.flatMap(({ standIn: key, route }) => (key === undefined ? [] : { key, route }));
  const busiest = standIns.toSorted((a, b) => b.work.calls - a.work.calls);
  const others = new Map([...busiest, ...tried].map(({ key, route }) => [key, route]));
  const line = (route: Route, key: string | undefined, answers: number): string => {
    const own = failures.filter(({ standIn }) => standIn === key).map(({ reason, calls }) => [reason, calls] as const);
    const late = key === undefined && impact.late > 0 ? [['very slow', impact.late] as const] : [];
    const counts = countsLabel([...own, ...late, ...(answers > 0 ? [['answered', answers] as const] : [])]);
    return routeAmong(route, [subject.route, ...others.values()]) + (counts && `: ${counts}`);
  };
  const lines = [...others].slice(0, MAX_ROUTE_LINES).map(([key, route]): Field => {
    const answers = standIns.find((one) => one.key === key)?.work.calls ?? 0;
    const isMove = failures.length === 0 && kinds.every((kind) => kind === 'switch');
    return [answers === 0 ? 'Also tried' : isMove ? 'Moved to' : 'Fallback', line(route, key, answers)];
  });
  return [['Primary', line(subject.route, undefined, 0)], ...lines];
}

/** What an incident has come to, for its all-clear and for `scan`. */
export function impactFields(incident: IncidentRecord): Field[] {
  const { impact, usualMs } = incident;
  const { calls, ms } = totalWork(impact.standIns);
  const { tokens, cost } = incidentOf(incident);
  return [
    ...routeFields(incident),
    ['Sessions', impact.sessions > 0 && digits(impact.sessions)],
    ['Unanswered', impact.unanswered > 0 && plural(impact.unanswered, 'request')],
    ['Tokens', tokens && `${rounded(tokens.input)} in, ${rounded(tokens.output)} out`],
    ['Cost', cost && costLabel(cost)],
    ['Call time', ms > 0 && callTime(ms / calls) + (usualMs ? `, against ${callTime(usualMs)}` : '')],
  ];
}

function openTitle(incident: IncidentRecord, occasion: Occasion, now: number): string {
  const level = levelOf(marksOf(incident));
  const [state, icon] = [stateOf(incident), ICONS[level]];
  const { firstAt = now } = incident.impact;
  const summary = isStale(incident, now)
    ? `there has been no request since ${timeLabel(incident.calledAt, now)}`
    : summaryOf(incident);
  if (occasion === 'better') return `↘️ Better, but still ${state}: ${summary}`;
  if (incident.marks[level === 'down' ? level : 'fallback']?.clearedAt)
    return `${icon} Was ${state}, and is easing: ${summary}`;
  if (occasion === 'reminder') return `${icon} Still ${state} after ${duration(now - firstAt)}: ${summary}`;
  return `${icon} ${state.charAt(0).toUpperCase()}${state.slice(1)}: ${summary}`;
}

function openFields(incident: IncidentRecord, now: number): Field[] {
  const { firstAt = now, sessions, unanswered } = incident.impact;
  const { cost } = incidentOf(incident);
  const extent = [
    timeLabel(firstAt, now),
    sessions > 0 && plural(sessions, 'session'),
    unanswered > 0 && `${plural(unanswered, 'request')} unanswered`,
  ];
  return [
    ['Since', extent.filter(Boolean).join(', ')],
    ...routeFields(incident),
    ['Cost so far', now - firstAt >= MINUTE && cost && costLabel(cost)],
  ];
}

function endTitle({ ending, impact: { firstAt = 0, lastAt = 0 } }: IncidentRecord, isFirstWord: boolean): string {
  const after = lastAt - firstAt < SECOND ? '' : ` after ${duration(lastAt - firstAt)}`;
  switch (ending?.how) {
    case 'idle':
      return 'ℹ️ Closed: there has been no request for a day, so the primary may still be failing';
    case 'adopted':
      return 'ℹ️ Closed: the new route has done the work for a day, and is now taken for the primary';
    case 'lost':
      return 'ℹ️ Closed: its record was lost or had to make room, so the primary may still be failing';
    default:
      return isFirstWord
        ? `✅ Over${after}: there was trouble that could not be told at the time`
        : `✅ Resolved${after}: the primary answers again`;
  }
}

function endFields(incident: IncidentRecord, now: number): Field[] {
  return [
    ...impactFields(incident),
    ['At its worst', stateOf(incident, incident.worstLevel)],
    ['When', whenOf(incident, now)],
  ];
}

function whenOf({ impact }: IncidentRecord, now: number): string {
  const { firstAt = now, lastAt = firstAt } = impact;
  const [from, to] = [timeLabel(firstAt, now), timeLabel(lastAt, now)];
  return from === to ? `at ${to}` : `from ${from.replace(' UTC', '')} to ${to}`;
}

function rounded(tokens: number): string {
  if (tokens >= 999_500) return `${(tokens / 1e6).toFixed(1)} M`;
  return tokens >= 10_000 ? `${Math.round(tokens / 1000)} k` : digits(tokens);
}

function callTime(ms: number): string {
  return ms < 950 ? `${Math.max(1, Math.round(ms))} ms` : `${(ms / 1000).toFixed(1)} s`;
}
