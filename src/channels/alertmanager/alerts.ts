import { modelLabel } from '../../common/model-label.ts';
import { routeLabel } from '../../common/route-labels.ts';
import { sessionLabel } from '../../common/session-key.ts';
import { printable } from '../../common/text.ts';
import type { ClarifyFinding } from '../../model/finding.ts';
import type { Incident, IncidentState } from '../../model/incident.ts';

/** An alert that is not sent again ends by itself after this long, so that a process that died leaves none firing. */
export const LIFETIME_MS = 5 * 60_000;
/** A question is one event and has no end. Its alert lasts long enough to outlive a route's usual `group_interval`. */
export const QUESTION_LIFETIME_MS = 15 * 60_000;

const MAX_LABEL = 100;
const MAX_ANNOTATION = 1000;

/** `postableAlert` in Alertmanager's v2 API. Its labels are its identity. */
export interface PostableAlert {
  readonly labels: Readonly<Record<string, string>>;
  readonly annotations: Readonly<Record<string, string>>;
  readonly startsAt: string;
  readonly endsAt: string;
  readonly generatorURL?: string;
}

/** The questions that one service failed to deliver, with less than a lifetime between one and the next. */
export interface UndeliveredQuestions {
  readonly count: number;
  readonly firstAtMs: number;
  readonly lastAtMs: number;
  readonly latest: ClarifyFinding;
  readonly traceUrl: string | undefined;
}

export function incidentAlert({ incident, severity, summary, trace }: IncidentState, nowMs: number): PostableAlert {
  const { id, level, service, environment, primary, fallbacks, reasons, failures = [], startedAt } = incident;
  const causes = Object.entries(reasons).sort(([, a], [, b]) => b - a);
  const annotations = {
    summary: `${ownerOf(incident)}: ${routeLabel(primary)} is ${summary}`,
    description: impactOf(incident),
    level,
    address: primary.address,
    fallbacks: fallbacks.map(routeLabel).join(', '),
    reasons: causes.map(([reason, count]) => `${reason} ×${count}`).join(', '),
    failures: failures.map(({ route, reason, calls }) => `${routeLabel(route)}: ${reason} ×${calls}`).join(', '),
    incident_id: id,
    trace_id: trace?.id,
  };
  const route = { provider: primary.provider, model: modelLabel(primary) };
  const labels = { alertname: 'ModelIncident', severity, service, environment, ...route };
  // The start is by the spans' clock, and Alertmanager refuses an alert that ends before it starts.
  return postable(labels, annotations, [Math.min(Date.parse(startedAt), nowMs), nowMs + LIFETIME_MS], trace?.url);
}

export function questionsAlert({ count, firstAtMs, lastAtMs, latest, traceUrl }: UndeliveredQuestions): PostableAlert {
  const { service, environment, session, disposition, traceId } = latest;
  const annotations = {
    summary: `${ownerOf(latest)}: a clarifying question never reached its user`,
    description: `${counted(count, 'question')} went undelivered. The latest delivery ended as ${disposition}.`,
    session: session && sessionLabel(session),
    trace_id: traceId,
  };
  const labels = { alertname: 'QuestionUndelivered', severity: 'warning', service, environment };
  return postable(labels, annotations, [firstAtMs, lastAtMs + QUESTION_LIFETIME_MS], traceUrl);
}

export function testAlert(nowMs: number): PostableAlert {
  const labels = { alertname: 'FallbackAlertTest', severity: 'info', service: 'fallback-alert' };
  const annotations = {
    summary: 'Test alert: fallback alerts will arrive here',
    description: 'It was sent by fallback-alert test, and ends by itself.',
  };
  return postable(labels, annotations, [nowMs, nowMs + LIFETIME_MS], undefined);
}

function postable(
  labels: Record<string, string | undefined>,
  annotations: Record<string, string | undefined>,
  [startMs, endMs]: [number, number],
  traceUrl: string | undefined,
): PostableAlert {
  const generatorURL = traceUrl && new URL(traceUrl).href;
  return {
    labels: labelSet(labels, MAX_LABEL),
    annotations: labelSet({ ...annotations, trace_url: generatorURL }, MAX_ANNOTATION),
    startsAt: new Date(startMs).toISOString(),
    endsAt: new Date(endMs).toISOString(),
    generatorURL,
  };
}

function labelSet(values: Record<string, string | undefined>, limit: number): Record<string, string> {
  return Object.fromEntries(
    Object.entries(values).flatMap(([name, value]) => (value ? [[name, printable(value, limit)]] : [])),
  );
}

function impactOf({ sessions, unanswered = 0, failedCalls, fallbackCalls, tokens, cost }: Incident): string {
  const dollars = (usd: number): string => `$${usd.toFixed(2)}`;
  const against = cost?.primaryUsd === undefined ? '' : `, against ${dollars(cost.primaryUsd)} on the primary`;
  return [
    `${counted(sessions, 'session')}, ${counted(unanswered, 'unanswered request')}, ${counted(failedCalls, 'failed call')}, ${counted(fallbackCalls, 'call')} on a fallback.`,
    tokens && `Those used ${counted(tokens.input, 'input token')} and ${counted(tokens.output, 'output token')}.`,
    cost && `They cost about ${dollars(cost.fallbackUsd)}${against}.`,
  ]
    .filter(Boolean)
    .join(' ');
}

function ownerOf({ service, environment }: Pick<Incident, 'service' | 'environment'>): string {
  return printable(environment ? `${service} (${environment})` : service);
}

function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;
}
