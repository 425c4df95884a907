import { routeLabel } from '../../common/route-labels.ts';
import { totalWork } from '../../incidents/impact.ts';
import type { Level } from '../../incidents/levels.ts';
import type { Occasion } from '../../incidents/occasions.ts';
import type { RollUpSnapshot } from '../../incidents/roll-up.ts';
import { failedCallsIn, incidentOf, type Snapshot } from '../../incidents/snapshot.ts';
import { MINUTE } from '../../incidents/time.ts';
import type { Alert } from '../../model/channel.ts';
import type { FailureReason, Route } from '../../model/finding.ts';
import type { Incident } from '../../model/incident.ts';
import { isBadNews } from '../message.ts';
import { digits, duration, type Field, fields, link, plural, reasonsLabel, serviceLabel, timeLabel } from './labels.ts';

const ICONS: Record<Level, string> = { degraded: '🟡', fallback: '⚠️', down: '🚨' };
export const STATES: Record<Level, string> = { degraded: 'degraded', fallback: 'on the fallback', down: 'down' };
const LASTING: Partial<Record<FailureReason, string>> = {
  auth: 'a key is refused',
  billing: 'an account is out of credit',
  not_found: 'a model is not found',
};

export function incidentAlert(snapshot: Snapshot, occasion: Occasion, now: number, jaegerUrl?: string): Alert {
  const { kind, level, sessions, trace, ending } = snapshot;
  return {
    type: occasion === 'reminder' ? 'reminder' : occasion === 'counts' ? 'summary' : 'finding',
    kind,
    title: ending ? endTitle(snapshot) : openTitle(snapshot, occasion, now),
    fields: fields(['Service', serviceLabel(snapshot.subject)], ...(ending ? endFields : openFields)(snapshot, now)),
    traces: trace && !ending ? [link(trace, jaegerUrl)] : [],
    count: Math.max(1, sessions),
    silent: isSilent(occasion, level),
    incident: incidentOf(snapshot),
  };
}

export function rollUpAlert(snapshot: RollUpSnapshot, occasion: Occasion, now: number): Alert {
  const { id, subject, oneCause, kind, level, worstLevel, open, named, totals, firstMs, lastMs } = snapshot;
  const { sessions, failedCalls, fallbackCalls } = totals;
  const resolved = totals.incidents - open - (snapshot.idle ?? 0);
  const members = named.map((member): Field => {
    const route = oneCause ? '' : `: ${routeLabel(member.subject.primary)}`;
    return [capital(STATES[member.level]), serviceLabel(member.subject) + route];
  });
  const services = [...new Set(named.map((member) => member.subject.service))];
  return {
    type: occasion === 'reminder' ? 'reminder' : 'summary',
    kind,
    title: rollUpTitle(snapshot, occasion),
    fields: fields(
      ['Primary', oneCause && routeLabel(subject.primary)],
      ['Environment', oneCause && subject.environment],
      ...members,
      ['Not named here', open > named.length && digits(open - named.length)],
      ['Resolved so far', open > 0 && resolved > 0 && digits(resolved)],
      ['Since', timeLabel(firstMs, now)],
      ['Sessions', sessionsLabel(sessions, fallbackCalls)],
      ['Failed calls', failedCalls > 0 && digits(failedCalls)],
    ),
    traces: [],
    count: Math.max(1, sessions),
    silent: isSilent(occasion, level),
    incident: {
      id,
      status: open === 0 ? 'resolved' : 'open',
      level,
      worstLevel,
      service: services.join(', ') || subject.service,
      ...(oneCause && subject.environment !== undefined && { environment: subject.environment }),
      primary: { ...subject.primary },
      fallbacks: [],
      startedAt: new Date(firstMs).toISOString(),
      ...(open === 0 && { endedAt: new Date(lastMs).toISOString() }),
      sessions,
      failedCalls,
      fallbackCalls,
      reasons: {},
    },
  };
}

/** What an incident has come to, for its all-clear and for `scan`. */
export function impactFields(snapshot: Snapshot): Field[] {
  const { sessions, reasons, standIns, usualMs } = snapshot;
  const { calls, ms } = totalWork(standIns);
  const { tokens, cost } = incidentOf(snapshot);
  const failedCalls = failedCallsIn(reasons);
  const [primary, ...fallbacks] = routeLabels(snapshot);
  return [
    ['Primary', primary],
    ['Fallback', fallbacks.join(', ')],
    ['Sessions', sessions > 0 && sessionsLabel(sessions, calls)],
    ['Failed calls', failedCalls > 0 && `${digits(failedCalls)} (${reasonsLabel(reasons)})`],
    ['Tokens', tokens && `${rounded(tokens.input)} in, ${rounded(tokens.output)} out`],
    ['Cost', cost && costLabel(cost)],
    ['Call time', ms > 0 && callTime(ms / calls) + (usualMs ? `, against ${callTime(usualMs)}` : '')],
  ];
}

function rollUpTitle(snapshot: RollUpSnapshot, occasion: Occasion): string {
  const { oneCause, level, open, down, idle, lasting, totals, firstMs, lastMs } = snapshot;
  const noun = oneCause ? 'more service' : 'more route';
  if (open === 0) {
    const all = plural(totals.incidents, noun);
    return idle
      ? `ℹ️ Closed for ${all}: ${digits(idle)} had no call for a day, so the primary may still be failing`
      : `✅ Resolved for ${all}, after ${duration(lastMs - firstMs)}`;
  }
  const lead = occasion === 'better' ? 'Better, but still' : isBadNews(occasion) ? undefined : 'Still';
  const state = lead ? `${lead} ${STATES[level]}` : capital(STATES[level]);
  return [
    `${ICONS[level]} ${state}: trouble ${oneCause ? 'with the same primary in' : 'on'} ${plural(open, noun)}`,
    down && down < open && `${digits(down)} of them down`,
    lasting && `and ${causeLabel(lasting)}`,
  ]
    .filter(Boolean)
    .join(', ');
}

function causeLabel(lasting: FailureReason): string {
  return `${LASTING[lasting]}, which will not heal by itself`;
}

function openTitle(snapshot: Snapshot, occasion: Occasion, now: number): string {
  const { level, lasting, firstMs, share } = snapshot;
  const state = STATES[level];
  const cause = lasting && causeLabel(lasting);
  // The level stays until good news has held, though none of the recent calls may have met trouble.
  const isMending = share === 0 && !isBadNews(occasion);
  const seen = isMending ? 'the primary answers again, but not yet for long' : symptom(snapshot);
  if (occasion === 'better') return `↘️ Better, but still ${state}: ${seen}`;
  if (occasion === 'lasting' && cause) return `${ICONS[level]} ${capital(state)}: ${cause}`;
  const lead = isBadNews(occasion) ? capital(state) : `Still ${state} after ${duration(now - firstMs)}`;
  return `${ICONS[level]} ${lead}: ${seen}${cause && !isMending ? `, and ${cause}` : ''}`;
}

function symptom({ level, kind, standIns, reasons, share: failing, avoided }: Snapshot): string {
  const isAnswered = standIns.some(({ work }) => work.calls > 0);
  if (level === 'down') {
    return standIns.length > 0
      ? 'the primary and its fallback both fail'
      : 'the primary fails, and nothing answers in its place';
  }
  const share = level === 'fallback' || (kind === 'exhausted' && failing >= 0.5) ? 'most' : 'some';
  if (kind === 'exhausted') return `${share} calls to the primary fail, and nothing answers in its place`;
  if (kind === 'reroute') return `another model answers ${share} calls to the primary`;
  if (kind === 'switch' && failedCallsIn(reasons) === 0)
    return `${share} calls go to another route, with no failure seen`;
  if (avoided && isAnswered) return `${share} calls go to a fallback, in the primary's place`;
  return `${share} calls to the primary fail${level === 'degraded' && isAnswered ? ', and a fallback answers' : ''}`;
}

function openFields(snapshot: Snapshot, now: number): Field[] {
  const { level, firstMs, sessions, share, reasons } = snapshot;
  const [primary, ...fallbacks] = routeLabels(snapshot);
  const { cost } = incidentOf(snapshot);
  // While the route is down, the last minute's share would only understate it.
  const percent = level !== 'down' && share > 0 && `${Math.max(1, Math.round(100 * share))}% of calls`;
  const extent = [timeLabel(firstMs, now), sessions > 0 && plural(sessions, 'session'), percent];
  return [
    ['Primary', primary],
    [level === 'down' ? 'Also tried' : 'Current', fallbacks.join(', ')],
    ['Since', extent.filter(Boolean).join(', ')],
    ['Reasons', reasonsLabel(reasons)],
    ['Cost so far', now - firstMs >= MINUTE && cost && costLabel(cost)],
  ];
}

function endTitle({ ending, firstMs, lastMs }: Snapshot): string {
  if (ending === 'idle') return 'ℹ️ Closed: there has been no call for a day, so the primary may still be failing';
  return lastMs - firstMs < 1000
    ? '✅ Resolved: the primary answers again'
    : `✅ Resolved after ${duration(lastMs - firstMs)}`;
}

function endFields(snapshot: Snapshot, now: number): Field[] {
  const { worstLevel, firstMs, lastMs } = snapshot;
  const [from, to] = [timeLabel(firstMs, now), timeLabel(lastMs, now)];
  const when = from === to ? `at ${to}` : `${from.replace(' UTC', '')} to ${to}`;
  return [...impactFields(snapshot), ['At its worst', STATES[worstLevel]], ['When', when]];
}

/** The primary, then its stand-ins. They show their addresses where nothing else tells two of them apart. */
function routeLabels({ subject, standIns }: Snapshot): string[] {
  const busiest = standIns.toSorted((a, b) => b.work.calls - a.work.calls);
  const routes: Route[] = [subject.primary, ...busiest.flatMap(({ route }) => route ?? [])];
  const labels = routes.map(routeLabel);
  return routes.map((route) => {
    const label = routeLabel(route);
    return route.address && labels.indexOf(label) !== labels.lastIndexOf(label)
      ? `${label} at ${route.address}`
      : label;
  });
}

function isSilent(occasion: Occasion, level: Level): boolean {
  return !isBadNews(occasion) && (occasion !== 'reminder' || level === 'degraded');
}

function sessionsLabel(sessions: number, fallbackCalls: number): string {
  return digits(sessions) + (fallbackCalls > 0 ? `, with ${plural(fallbackCalls, 'call')} on the fallback` : '');
}

function costLabel({ fallbackUsd, primaryUsd }: NonNullable<Incident['cost']>): string {
  return `about ${dollars(fallbackUsd)}${primaryUsd ? `, against ${dollars(primaryUsd)} on the primary` : ''}`;
}

function dollars(usd: number): string {
  if (usd >= 1000) return `$${digits(Math.round(usd))}`;
  // Two digits that are not zero, however small the sum.
  return `$${usd.toFixed(Math.min(20, Math.max(2, 1 - Math.floor(Math.log10(usd)))))}`;
}

function rounded(tokens: number): string {
  if (tokens >= 999_500) return `${(tokens / 1e6).toFixed(1)} M`;
  return tokens >= 10_000 ? `${Math.round(tokens / 1000)} k` : digits(tokens);
}

function callTime(ms: number): string {
  return ms < 950 ? `${Math.max(1, Math.round(ms))} ms` : `${(ms / 1000).toFixed(1)} s`;
}

function capital(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
