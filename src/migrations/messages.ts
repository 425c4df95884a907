// Words for the messages that waited as data. Today's queue holds them in words.

import { sessionLabel } from '../common/session-key.ts';
import type { Alert } from '../model/channel.ts';
import type { About, Message, Report, Summary } from './released.ts';

const HEADLINES: Record<About['topic'], readonly [icon: string, name: string, meaning: string]> = {
  failover: ['⚠️', 'Failover', 'a call failed, and another route answered'],
  reroute: ['⚠️', 'Reroute', 'another model answered than the one asked for'],
  switch: ['⚠️', 'Switch', 'a session moved to another route, with no failure seen'],
  exhausted: ['🚨', 'Exhausted', 'the fallback failed too'],
  recovery: ['✅', 'Recovery', 'the primary answers again'],
  clarify: ['⚠️', 'Question', 'it did not reach its user the usual way'],
  undelivered: ['🚨', 'Question undelivered', 'the user was never asked'],
  rescued: ['⚠️', 'Question rescued', 'its card failed, so it was sent as text'],
  routine: ['ℹ️', 'Routine switch', 'both routes answer'],
  stopped: ['⚠️', 'Route stopped answering', 'the other carries on'],
  resumed: ['✅', 'Route answers again', 'it had stopped'],
};

/** `undefined` for news of incidents that are still on record, which is worded from their present state. */
export function alertOf(message: Message): Alert | undefined {
  switch (message.type) {
    case 'report':
      return reportAlert(message.report);
    case 'summary':
      return summaryAlert(message.summary);
    case 'worded': {
      // A link may hold the login of the Jaeger URL.
      const traces = message.alert.traces.map(({ id, url }) => ({ id, url: url?.replace(/(?<=\/\/)[^/]*@/, '') }));
      const said = message.alert.fields.map(({ label, value }) => [label, value] as const);
      return { ...message.alert, fields: fields(...said), traces };
    }
    case 'backlog': {
      const lines = message.lines.map(({ count, about, text }) => [`×${count}`, text ?? gistOf(about)] as const);
      const count = message.lines.reduce((sum, line) => sum + line.count, 0);
      const title = '🕓 Alerts that could not be delivered in time';
      return { type: 'backlog', title, fields: fields(...lines), traces: [], count, silent: false };
    }
    case 'roll-up': {
      if (message.occasion !== 'resolved') return undefined;
      const { incidents, sessions } = message.snapshot.totals;
      const title = '✅ Resolved: the incidents that were told together have ended';
      const counts = fields(['Incidents', String(incidents)], ['Sessions', String(sessions)]);
      return { type: 'summary', kind: 'recovery', title, fields: counts, traces: [], count: sessions, silent: true };
    }
    case 'incident':
      return undefined;
  }
}

function reportAlert(report: Report): Alert {
  const { topic, reminder, session, platform, primary, from, to, reason, trace } = report;
  const [icon, name, meaning] = HEADLINES[topic];
  const isNotice = topic === 'routine' || topic === 'stopped' || topic === 'resumed';
  const isBack = topic === 'recovery';
  return {
    ...toneOf(topic),
    type: isNotice ? 'notice' : reminder ? 'reminder' : 'finding',
    title: `${icon} ${name}${reminder ? ', still' : ''}: ${meaning}`,
    fields: fields(
      ['Service', serviceOf(report)],
      ['Session', session],
      ['Platform', platform],
      ['Primary', isBack ? to : primary],
      [topic === 'undelivered' ? 'Disposition' : 'Reason', reason],
      [isNotice ? 'Route' : 'Was on', isBack || from !== primary ? from : undefined],
      [isNotice ? 'Other route' : topic === 'exhausted' ? 'Last tried' : 'Current', isBack ? undefined : to],
    ),
    traces: trace ? [{ id: trace.traceId }] : [],
    count: 1,
  };
}

function summaryAlert({ about, mixed, counts }: Summary): Alert {
  const [icon, name] = HEADLINES[about.topic];
  const where: Partial<About> = mixed ? {} : about;
  const reasons = Object.entries(counts.reasons).map(([reason, count]) => `${reason} ×${count}`);
  return {
    ...toneOf(about.topic),
    type: 'summary',
    title: `${icon} ${name}: ${counts.reports} more`,
    fields: fields(
      ['Service', serviceOf(where)],
      ['From', where.from],
      ['To', where.to],
      ['Reasons', reasons.join(', ')],
    ),
    traces: counts.traces.map(({ traceId }) => ({ id: traceId })),
    count: counts.reports,
  };
}

function toneOf(topic: About['topic']): Pick<Alert, 'kind' | 'silent'> {
  if (topic === 'undelivered' || topic === 'rescued') return { kind: 'clarify', silent: false };
  if (topic === 'routine' || topic === 'stopped' || topic === 'resumed')
    return { kind: 'switch', silent: topic !== 'stopped' };
  return { kind: topic, silent: topic === 'recovery' };
}

function gistOf(about: About | undefined): string {
  if (!about) return 'others';
  const move = [about.from, about.to].filter(Boolean).join(' → ');
  return [HEADLINES[about.topic][1], serviceOf(about), move].filter(Boolean).join(', ');
}

function serviceOf({ service, environment }: Partial<About>): string | undefined {
  return environment ? `${service} (${environment})` : service;
}

function fields(...all: (readonly [label: string, value: string | undefined])[]): Alert['fields'] {
  return all.flatMap(([label, value]) =>
    value ? { label, value: label === 'Session' ? sessionLabel(value) : value } : [],
  );
}
