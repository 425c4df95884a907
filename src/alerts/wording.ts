import { printable } from '../common/text.ts';
import type { Alert } from '../model/channel.ts';
import type { Summary } from './groups.ts';
import type { Report, Topic, Trace } from './report.ts';
import { duration } from './time.ts';
import { WORDS } from './topics.ts';

type Field = readonly [label: string, value: string | undefined | false];

export function reportAlert(report: Report, jaegerUrl: string | undefined): Alert {
  const { topic, reminder, lastedMs, lateFailure, trace } = report;
  const { kind, icon, title, lasted = 'Away from primary for', silent = false } = WORDS[topic];
  const still =
    topic === 'exhausted' ? 'Still exhausted: the fallback keeps failing' : `Still on the fallback, after a ${kind}`;
  return {
    type: isNotice(topic) ? 'notice' : reminder ? 'reminder' : 'finding',
    kind,
    title: `${icon} ${reminder ? still : title}`,
    fields: fields(
      ['Service', report.service],
      ['Session', report.session],
      ['Platform', report.platform],
      ...routeFields(report),
      [kind === 'clarify' ? 'Disposition' : 'Reason', report.reason],
      ['Finish reason', report.finishReason],
      ['Late failure', lateFailure !== undefined && (lateFailure ? 'yes, after the ack window' : 'no')],
      [lasted, lastedMs !== undefined && duration(lastedMs)],
      ['To silence it, set', topic === 'routine' && `FALLBACK_ALERT_EXPECTED_ROUTES=${report.to?.split(' at ')[0]}`],
    ),
    traces: trace ? [link(trace, jaegerUrl)] : [],
    count: 1,
    silent,
  };
}

export function summaryAlert({ subject, mixed, tally }: Summary, now: number, jaegerUrl: string | undefined): Alert {
  const { kind, icon, lasted = 'Away from primary for', silent = false } = WORDS[subject.topic];
  // A session's record knows when it was counted in its own group, but not in a mixed one.
  const count = mixed || isNotice(subject.topic) ? tally.reports : tally.sessions;
  const reasons = Object.entries(tally.reasons).sort(([, a], [, b]) => b - a);
  const about: Field[] = mixed
    ? tally.moves.map((move) => ['Among them', move])
    : [
        ['Service', subject.service],
        ['From', subject.from],
        ['To', subject.to],
      ];
  return {
    type: 'summary',
    kind,
    title: `${icon} ${summaryTitle({ subject, mixed, tally }, count)}`,
    fields: fields(
      ...about,
      [
        kind === 'clarify' ? 'Dispositions' : 'Reasons',
        reasons.map(([reason, times]) => `${reason} ×${times}`).join(', '),
      ],
      ['Late failures', tally.late > 0 && String(tally.late)],
      [lasted, [...new Set(tally.lastedMs?.map(duration))].join(' to ')],
      ['In the last', duration(now - tally.since)],
    ),
    traces: tally.traces.map((trace) => link(trace, jaegerUrl)),
    count,
    silent,
  };
}

/** One line that stands for an alert in a backlog. */
export function gistOf(alert: Alert): string {
  const valueFor = (...labels: string[]): string[] =>
    alert.fields.filter(({ label }) => labels.includes(label)).map(({ value }) => value);
  const words = Object.values(WORDS).find(({ title, did }) => alert.title.endsWith(title) || alert.title.endsWith(did));
  const what = words?.gist ?? alert.kind;
  const routes = valueFor('Primary', 'From', 'Route', 'Current', 'To', 'Last tried');
  const move = routes.length > 0 ? `: ${routes.join(' → ')}` : '';
  return printable(`${[what, ...valueFor('Service')].join(' in ')}${move}`, 250);
}

export function backlogAlert(lines: readonly (readonly [gist: string, count: number])[], waitedMs: number): Alert {
  const count = lines.reduce((sum, [, times]) => sum + times, 0);
  return {
    type: 'backlog',
    title: `⏳ ${plural(count, 'alert')} could not be delivered in time`,
    fields: fields(
      ['The oldest waited', duration(waitedMs)],
      ...lines.map(([gist, times]): Field => [`${times} ×`, gist]),
    ),
    traces: [],
    count,
    silent: false,
  };
}

/** Adds what only the outbox knows. */
export function withDelivery(alert: Alert, delayedMs: number | undefined, lost: number): Alert {
  const notes = fields(
    ['Delayed by', delayedMs !== undefined && duration(delayedMs)],
    ['Lost before this one', lost > 0 && plural(lost, 'message')],
  );
  return { ...alert, fields: [...alert.fields, ...notes] };
}

function summaryTitle({ subject: { topic }, mixed, tally }: Summary, count: number): string {
  const { did } = WORDS[topic];
  if (isNotice(topic)) return `${plural(count, 'more notice')} ${did}`;
  if (mixed) return `${plural(count, 'more alert')} from other services or routes, where sessions ${did}`;
  if (tally.reminders === 0) return `${plural(count, 'more session')} ${did}`;
  const still = topic === 'exhausted' ? 'still exhausted' : 'still on the fallback';
  return `${plural(count, 'session')} ${tally.reminders < tally.reports ? `newly or ${still}` : still}`;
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

function isNotice(topic: Topic): boolean {
  return topic === 'routine' || topic === 'stopped' || topic === 'resumed';
}

function link({ traceId, spanId, sampled }: Trace, jaegerUrl: string | undefined): Alert['traces'][number] {
  if (!jaegerUrl || !sampled) return { id: traceId };
  return { id: traceId, url: `${jaegerUrl}/trace/${encodeURIComponent(traceId)}?uiFind=${encodeURIComponent(spanId)}` };
}

function fields(...candidates: Field[]): Alert['fields'] {
  return candidates.flatMap(([label, value]) => (value ? [{ label, value }] : []));
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}
