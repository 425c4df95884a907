import { incidentOf, type Snapshot } from '../../incidents/snapshot.ts';
import type { Alert } from '../../model/channel.ts';
import { type Summary, sessionsIn } from '../groups.ts';
import { isNotice, type Report } from '../report.ts';
import { duration, type Field, fields, link, plural, reasonsLabel, serviceLabel } from './labels.ts';
import { WORDS } from './topics.ts';

export function reportAlert(report: Report, snapshot: Snapshot | undefined, jaegerUrl: string | undefined): Alert {
  const { topic, reminder, lastedMs, lateFailure, trace } = report;
  const { kind, icon, title, lasted = 'Away from primary for', silent = false } = WORDS[topic];
  const still =
    topic === 'exhausted' ? 'Still exhausted: the fallback keeps failing' : `Still on the fallback, after a ${kind}`;
  return {
    type: isNotice(topic) ? 'notice' : reminder ? 'reminder' : 'finding',
    kind,
    title: `${icon} ${reminder ? still : title}`,
    fields: fields(
      ['Service', serviceLabel(report)],
      ['Session', report.session],
      ['Platform', report.platform],
      ...routeFields(report),
      [kind === 'clarify' ? 'Disposition' : 'Reason', report.reason],
      ['Finish reason', report.finishReason],
      ['Late failure', lateFailure !== undefined && (lateFailure ? 'yes, after the ack window' : 'no')],
      [lasted, lastedMs !== undefined && duration(lastedMs)],
      ['Since then', snapshot?.ending && topic !== 'recovery' && (snapshot.ending === 'idle' ? 'closed' : 'resolved')],
      ['To silence it, set', topic === 'routine' && `FALLBACK_ALERT_EXPECTED_ROUTES=${report.to?.split(' at ')[0]}`],
    ),
    traces: trace ? [link(trace, jaegerUrl)] : [],
    count: 1,
    silent,
    ...(snapshot && { incident: incidentOf(snapshot) }),
  };
}

export function summaryAlert(summary: Summary, now: number, jaegerUrl: string | undefined): Alert {
  const { about, mixed, counts } = summary;
  const count = sessionsIn(summary);
  const { kind, icon, lasted = 'Away from primary for', silent = false } = WORDS[about.topic];
  const where: Field[] = mixed
    ? counts.moves.map((move) => ['Among them', move])
    : [
        ['Service', serviceLabel(about)],
        ['From', about.from],
        ['To', about.to],
      ];
  return {
    type: 'summary',
    kind,
    title: `${icon} ${summaryTitle(summary, count)}`,
    fields: fields(
      ...where,
      [kind === 'clarify' ? 'Dispositions' : 'Reasons', reasonsLabel(counts.reasons)],
      ['Late failures', counts.late > 0 && String(counts.late)],
      [lasted, [...new Set(counts.lastedMs?.map(duration))].join(' to ')],
      ['In the last', duration(now - counts.since)],
    ),
    traces: counts.traces.map((trace) => link(trace, jaegerUrl)),
    count,
    silent,
  };
}

function summaryTitle({ about: { topic }, mixed, counts }: Summary, count: number): string {
  const { did } = WORDS[topic];
  if (isNotice(topic)) return `${plural(count, 'more notice')} ${did}`;
  if (mixed) return `${plural(count, 'more alert')} from other services or routes, where sessions ${did}`;
  if (!counts.reminders) return `${plural(count, 'more session')} ${did}`;
  const still = topic === 'exhausted' ? 'still exhausted' : 'still on the fallback';
  return `${plural(count, 'session')} ${counts.reminders < counts.reports ? `newly or ${still}` : still}`;
}

function routeFields({ topic, primary, from, to }: Report): Field[] {
  switch (topic) {
    case 'routine':
      return [
        ['From', from],
        ['To', to],
      ];
    case 'stopped':
    case 'resumed':
      return [
        ['Route', from],
        ['Other route', to],
      ];
    case 'recovery':
      return [
        ['Primary', to],
        ['Was on', from],
      ];
    case 'exhausted':
      return [
        ['Primary', primary],
        ['Last tried', to],
      ];
    default:
      return [
        ['Primary', primary],
        ['Was on', from !== primary && from],
        ['Current', to],
      ];
  }
}
