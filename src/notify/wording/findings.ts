// The messages about one session, and about a service's questions.

import { sessionLabel } from '../../common/session-key.ts';
import { storedName, storedRoute, traceRef } from '../../incidents/subject.ts';
import type { Alert } from '../../model/channel.ts';
import type { FallbackKind, Route } from '../../model/finding.ts';
import type { ClarifySignal, FallbackSignal, Signal } from '../../model/signal.ts';
import type { IncidentRecord, QuestionTopic, ToldQuestions } from '../../model/stored.ts';
import { routeFields } from './incidents.ts';
import {
  countsLabel,
  duration,
  type Field,
  fields,
  link,
  plural,
  routeAmong,
  serviceLabel,
  timeLabel,
} from './labels.ts';

const TITLES: Record<FallbackKind, readonly [found: string, still: string]> = {
  failover: ['⚠️ Failover: a call failed, and another route answered', '⚠️ Still on the fallback, after a failover'],
  reroute: ['⚠️ Reroute: another model answered than the one asked for', '⚠️ Still on the fallback, after a reroute'],
  switch: [
    '⚠️ Switch: a session moved to another route, with no failure seen',
    '⚠️ Still on another route, after a switch',
  ],
  exhausted: ['🚨 Exhausted: the fallback failed too', '🚨 Still exhausted: the fallback keeps failing'],
  recovery: ['✅ Recovery: the primary answers again', ''],
};

/** `lastedMs` is how long the lane has been away from its primary. */
export function findingAlert(
  signal: FallbackSignal,
  lastedMs: number | undefined,
  incident: IncidentRecord | undefined,
  jaegerUrl: string | undefined,
): Alert {
  const { type, finding, finishReason } = signal;
  const { kind } = finding;
  const isReminder = type === 'still';
  const details: Field[] = [
    ...(kind === 'exhausted' && incident?.impact.failures.length ? routeFields(incident) : moveFields(signal)),
    ['Finish reason', kind !== 'exhausted' && finishReason && storedName(finishReason)],
    [kind === 'recovery' ? 'Fallback lasted' : 'Away from primary for', lastedMs !== undefined && duration(lastedMs)],
  ];
  const alert = sessionAlert(signal, TITLES[kind][isReminder ? 1 : 0], details, jaegerUrl);
  return { ...alert, type: isReminder ? 'reminder' : 'finding', silent: kind === 'recovery' };
}

export function questionAlert(signal: ClarifySignal, topic: QuestionTopic, jaegerUrl: string | undefined): Alert {
  const { questionKind, disposition, sendError, lateFailure } = signal.finding;
  const what = questionKind === 'approval' ? 'Approval prompt' : 'Question';
  const title =
    topic === 'undelivered'
      ? `🚨 ${what} undelivered: the user was never asked`
      : `⚠️ ${what} rescued: its card failed, so it was sent as text`;
  const details: Field[] = [
    ['Disposition', topic === 'undelivered' && disposition],
    ['Cause', sendError],
    ['Late failure', lateFailure !== undefined && (lateFailure ? 'yes, after the ack window' : 'no')],
  ];
  return sessionAlert(signal, title, details, jaegerUrl);
}

export function questionsAlert(told: ToldQuestions, now: number, jaegerUrl: string | undefined): Alert {
  const { topic, count, dispositions, firstAt, lastAt, trace } = told;
  const questions = plural(count, 'question');
  return {
    type: 'summary',
    kind: 'clarify',
    title:
      topic === 'undelivered'
        ? `🚨 ${questions} so far never reached their users`
        : `⚠️ ${questions} so far had to be sent as text`,
    fields: fields(
      ['Service', serviceLabel(told)],
      ['Dispositions', topic === 'undelivered' && countsLabel(Object.entries(dispositions))],
      ['Since', timeLabel(firstAt, now)],
      ['The latest', timeLabel(lastAt, now)],
    ),
    traces: trace ? [link(trace, jaegerUrl)] : [],
    count,
    silent: false,
  };
}

function sessionAlert(
  { finding, platform, sampled }: Signal,
  title: string,
  details: Field[],
  jaegerUrl: string | undefined,
): Alert {
  const { kind, service, environment, session } = finding;
  return {
    type: 'finding',
    kind,
    title,
    fields: fields(
      ['Service', serviceLabel({ service: storedName(service), environment: environment && storedName(environment) })],
      ['Session', session && sessionLabel(session)],
      ['Platform', platform && storedName(platform)],
      ...details,
    ),
    traces: [link(traceRef(finding, sampled), jaegerUrl)],
    count: 1,
    silent: false,
  };
}

function moveFields({ finding, primary }: FallbackSignal): Field[] {
  const routes = [primary.route, finding.from, finding.to].map(storedRoute);
  const [first, from, to] = routes.map((route: Route) => routeAmong(route, routes));
  if (finding.kind === 'recovery')
    return [
      ['Primary', to],
      ['Was on', from],
    ];
  return [
    ['Primary', first],
    ['Was on', from !== first && from],
    ['Reason', finding.reason],
    [finding.kind === 'exhausted' ? 'Last tried' : 'Current', to],
  ];
}
