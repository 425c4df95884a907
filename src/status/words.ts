// The sentences that the terminal and the page share. They are plain text, and may hold names from spans.

import { moveLabels, routeLabel } from '../common/route-labels.ts';
import { FATES, sumOf, totalOf } from '../incidents/counts.ts';
import { SECOND } from '../incidents/timings.ts';
import type { Finding } from '../model/finding.ts';
import type { Fate } from '../model/request.ts';
import type { IncidentStatus, RequestCounts, RouteStatus, Status } from '../model/status.ts';
import { costLabel, countsLabel, digits, duration, plural, serviceLabel, timeLabel } from '../notify/wording/labels.ts';
import { hasJustFailed } from './status.ts';

export const FATE_WORDS: Record<Fate, string> = {
  answered: 'answered',
  stoodIn: 'on a fallback',
  moved: 'moved',
  unanswered: 'unanswered',
  late: 'late',
};

export const NO_CALLS = [
  "Make one call to a model. It shows here a few seconds after its turn's last span has arrived.",
  "If it does not, turn on your library's telemetry: docs/instrumentations.md says how.",
  'Check that the processor is in your tracer provider, or that your exporter sends to `fallback-alert serve`.',
];
export const NO_DECISIONS = 'None: there has been no finding to alert on.';
export const NO_DESTINATIONS = 'None is set, so no alert can be sent. `fallback-alert test` says what to set.';

/** Puts a time in words. */
export type When = (time: string) => string;

/** Such as `3 min ago`. */
export function ago({ time: now }: Status): When {
  return (time) => {
    const ms = Date.parse(now) - Date.parse(time);
    return ms < SECOND ? 'just now' : `${duration(ms)} ago`;
  };
}

/** Such as `14:02 UTC`, for a page that may be read much later. */
export function onTheClock({ time: now }: Status): When {
  return (time) => timeLabel(Date.parse(time), Date.parse(now));
}

export function openIncidents({ incidents }: Status): IncidentStatus[] {
  return incidents.filter(({ status }) => status === 'open');
}

/** How things stand, in one line. */
export function headline({ routes }: Status): string {
  if (routes.length === 0) return 'No model call has been seen';
  const parts = Object.entries({ down: 'down', fallback: 'on a fallback', degraded: 'degraded' }).flatMap(
    ([level, words]) => {
      const count = routes.filter((route) => route.level === level).length;
      return count > 0 ? `${plural(count, 'route')} ${count === 1 ? 'is' : 'are'} ${words}` : [];
    },
  );
  return parts.join(', ') || 'Nothing is down or on a fallback';
}

/** The answers that need no table. */
export function overview(
  { routes, lastWeek, destinations }: Status,
  when: When,
): (readonly [label: string, answer: string])[] {
  if (routes.length === 0) return [];
  const standIns = routes.filter(({ standsInFor }) => standsInFor.length > 0);
  const broken = standIns.filter(hasJustFailed).map((one) => `${routeLabel(one.route)} in ${serviceLabel(one)}`);
  const failing = destinations.filter(({ problem }) => problem).map(({ name }) => name);
  const [answerer] = lastToAnswer(routes);
  const [standIn] = lastToAnswer(standIns);
  const name = standIn && (broken.length === 1 && hasJustFailed(standIn) ? 'it' : routeLabel(standIn.route));
  const fallbacks = [
    broken.length > 0 && `${firstOf(broken)} failed when last called`,
    standIn?.lastAnswerAt && `${name} last answered ${when(standIn.lastAnswerAt)}`,
  ];
  const total = totalOf(sumOf(routes.map(({ lastHour }) => lastHour)));
  const latest = answerer?.lastAnswerAt
    ? `the latest answer was ${when(answerer.lastAnswerAt)}`
    : 'none has been answered';
  return [
    ['Calls', `${plural(total, 'request')} in the last hour; ${latest}`],
    ['Fallbacks', fallbacks.filter(Boolean).join('; ') || 'None has been called, so it is not known whether they work'],
    ['Last 7 days', weekText(lastWeek)],
    ...(failing.length > 0 ? [['Alerts', `They do not reach ${firstOf(failing)}`] as const] : []),
  ];
}

/** A route's state in a word. `failed` is about its latest call, and `stand-in` is a fallback with no requests of its own. */
export function stateWord(route: RouteStatus): string {
  if (route.level) return route.level;
  if (hasJustFailed(route)) return 'failed';
  if (totalOf(route.lastHour) > 0) return 'ok';
  return route.standsInFor.length > 0 ? 'stand-in' : 'idle';
}

/** Such as `1,204 answered, 3 on a fallback`. */
export function countsText(counts: RequestCounts): string {
  return FATES.flatMap((fate) => (counts[fate] > 0 ? `${digits(counts[fate])} ${FATE_WORDS[fate]}` : [])).join(', ');
}

export function routeNotes({ lastAnswerAt, lastFailure, standsInFor }: RouteStatus, when: When): string[] {
  return [
    lastAnswerAt ? `last answered ${when(lastAnswerAt)}` : 'has not answered',
    ...(lastFailure ? [`last failed ${when(lastFailure.time)} (${lastFailure.reason})`] : []),
    ...(standsInFor.length > 0 ? [`stands in for ${standsInFor.map(routeLabel).join(', ')}`] : []),
  ];
}

/** Each route's name, with its address where nothing else tells it from another of its service. */
export function routeNames({ routes }: Status): string[] {
  const plain = routes.map((one) => `${serviceLabel(one)}\n${routeLabel(one.route)}`);
  const twins = new Set(plain.filter((name, index) => plain.indexOf(name) !== index));
  return routes.map(
    ({ route }, index) =>
      routeLabel(route) + (route.address && twins.has(plain[index] ?? '') ? ` at ${route.address}` : ''),
  );
}

export function incidentTitle(incident: IncidentStatus): string {
  const { primary, summary, status, level } = incident;
  return `${serviceLabel(incident)}: ${routeLabel(primary)} ${status === 'open' ? 'is ' : ''}${summary ?? level}`;
}

export function incidentFacts(incident: IncidentStatus, status: Status): string[] {
  const { startedAt, endedAt, sessions, unanswered = 0, failures = [], fallbacks, fallbackCalls, cost } = incident;
  const lastedMs = Date.parse(endedAt ?? status.time) - Date.parse(startedAt);
  const start = onTheClock(status)(startedAt);
  const extent = [
    lastedMs < SECOND ? `At ${start}` : `${endedAt ? 'From' : 'Since'} ${start}, for ${duration(lastedMs)}`,
    sessions > 0 && plural(sessions, 'session'),
    unanswered > 0 && `${plural(unanswered, 'request')} unanswered`,
  ];
  const failed = failures.map(({ route, reason, calls }) => [`${routeLabel(route)} ${reason}`, calls] as const);
  const standIns = `${plural(fallbackCalls, 'answer')} from ${fallbacks.map(routeLabel).join(' or ')}`;
  return [
    extent.filter(Boolean).join('; '),
    ...(failed.length > 0 ? [`Failed: ${countsLabel(failed)}`] : []),
    ...(fallbackCalls > 0 ? [cost ? `${standIns}, for ${costLabel(cost)}` : standIns] : []),
  ];
}

/** The decisions, with each run of like ones as one: in an outage, all 50 may differ only in their session. */
export function decisionRuns({ decisions }: Status, when: When): { told: boolean; what: string; verdict: string }[] {
  const runs: { first: Status['decisions'][number]; key: string; more: number }[] = [];
  for (const decision of decisions) {
    const key = findingText(decision.finding) + decision.why;
    const run = runs.at(-1);
    if (run?.key === key) run.more++;
    else runs.push({ first: decision, key, more: 0 });
  }
  return runs.map(({ first: { time, finding, told, why }, more }) => {
    const occasion = [
      when(time),
      finding.session && `session ${finding.session}`,
      more > 0 && `and ${more} more like it`,
    ];
    const verdict = `${told ? 'alerts' : 'no alert of its own'}, as ${why}`;
    return { told, what: findingText(finding), verdict: `${occasion.filter(Boolean).join(', ')}: ${verdict}` };
  });
}

export function deliveryText({ lastSentAt, problem }: Status['destinations'][number], when: When): string {
  const sent = lastSentAt ? `last sent ${when(lastSentAt)}` : 'nothing sent yet';
  return problem ? `failing (${sent}): ${problem}` : sent;
}

function weekText(week: Status['lastWeek']): string {
  if (!week?.incidents) return 'No incident, so fallbacks cost nothing';
  const { incidents, fallbackCalls, pricedCalls, cost } = week;
  const counts = `${plural(incidents, 'incident')} and ${plural(fallbackCalls, 'fallback call')}`;
  if (!cost) return fallbackCalls > 0 ? `${counts}, whose cost is not known` : counts;
  const part = pricedCalls < fallbackCalls ? `; the ${digits(pricedCalls)} with a known price` : ', which';
  return `${counts}${part} cost ${costLabel(cost)}`;
}

function findingText(finding: Finding): string {
  if (finding.kind === 'clarify')
    return `question in ${serviceLabel(finding)}: ${finding.disposition}, ${finding.outcome}`;
  const { kind, from, to, reason } = finding;
  return `${kind} in ${serviceLabel(finding)}: ${moveLabels(from, to).join(' → ')}${reason ? ` (${reason})` : ''}`;
}

function firstOf([first, ...others]: readonly string[]): string {
  return `${first}${others.length > 0 ? ` and ${digits(others.length)} more` : ''}`;
}

function lastToAnswer(routes: readonly RouteStatus[]): RouteStatus[] {
  const timeOf = ({ lastAnswerAt }: RouteStatus): number => (lastAnswerAt ? Date.parse(lastAnswerAt) : 0);
  return routes.toSorted((a, b) => timeOf(b) - timeOf(a));
}
