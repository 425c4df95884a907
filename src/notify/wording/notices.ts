import { routeLabel } from '../../common/route-labels.ts';
import { storedRoute } from '../../incidents/subject.ts';
import type { Alert } from '../../model/channel.ts';
import type { Route } from '../../model/finding.ts';
import type { FallbackSignal } from '../../model/signal.ts';
import type { LastingReason, Subject, TraceRef } from '../../model/stored.ts';
import { findingAlert } from './findings.ts';
import { CAUSES, duration, fields, link, routeAmong, serviceLabel } from './labels.ts';

/** A stand-in that failed for a lasting cause, in a request that something else then answered. */
export interface BrokenFallback {
  readonly subject: Subject;
  readonly reason: LastingReason;
  readonly answeredAt: number | undefined;
  readonly primary: Route;
  readonly answeredBy: Route | undefined;
  readonly trace: TraceRef;
}

export function brokenAlert(broken: BrokenFallback, now: number, jaegerUrl: string | undefined): Alert {
  const { subject, reason, answeredAt, primary, answeredBy, trace } = broken;
  const label = (route: Route): string => routeAmong(storedRoute(route), [subject.route, primary]);
  const last = answeredAt ? `last answered ${duration(now - answeredAt)} ago` : 'never seen to answer';
  return {
    type: 'notice',
    kind: 'failover',
    title: `⚠️ The fallback is broken: its ${CAUSES[reason]}`,
    fields: fields(
      ['Service', serviceLabel(subject)],
      ['Fallback', `${label(subject.route)}: ${reason}, ${last}`],
      ['It stands in for', label(primary)],
      ['Answered this time by', answeredBy && label(answeredBy)],
    ),
    traces: [link(trace, jaegerUrl)],
    count: 1,
    silent: false,
  };
}

export function routineAlert(subject: Subject, other: Route): Alert {
  const to = storedRoute(other);
  return {
    type: 'notice',
    kind: 'switch',
    title: 'ℹ️ Routine switch: both routes answer, so such a move is told only if the first one stops',
    fields: fields(
      ['Service', serviceLabel(subject)],
      ['From', routeAmong(subject.route, [to])],
      ['To', routeAmong(to, [subject.route])],
      ['To end its findings too, set', `FALLBACK_ALERT_EXPECTED_ROUTES=${routeLabel(to)}`],
    ),
    traces: [],
    count: 1,
    silent: true,
  };
}

export function historyAlert(signal: FallbackSignal, now: number, jaegerUrl: string | undefined): Alert {
  const alert = findingAlert(signal, undefined, undefined, jaegerUrl);
  const when = fields(['When', `${duration(now - Date.parse(signal.finding.time))} ago, by the spans' clock`]);
  const title = `ℹ️ Past ${signal.finding.kind}: spans this old open no incident, and are mentioned once a day`;
  return { ...alert, type: 'notice', title, fields: [...alert.fields, ...when], silent: true };
}
