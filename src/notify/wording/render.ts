import { printable } from '../../common/text.ts';
import { MINUTE } from '../../incidents/time.ts';
import type { Alert } from '../../model/channel.ts';
import type { BacklogLine } from '../backlog.ts';
import type { Message } from '../message.ts';
import { incidentAlert, rollUpAlert } from './incidents.ts';
import { digits, duration, type Field, fields, moveLabel, plural } from './labels.ts';
import { reportAlert, summaryAlert } from './reports.ts';
import { WORDS } from './topics.ts';

/** What is known only when a message is sent. */
interface RenderContext {
  readonly now: number;
  readonly waitedMs: number;
  /** Messages that were dropped or refused before this one. */
  readonly lost: number;
  readonly jaegerUrl: string | undefined;
}

/** Puts a message into words. This is the last step: nothing reads the words back. */
export function render(message: Message, delivery: RenderContext): Alert {
  const { waitedMs, lost } = delivery;
  const alert = alertOf(message, delivery);
  const notes = fields(
    ['Delayed by', waitedMs >= MINUTE && message.type !== 'backlog' && duration(waitedMs)],
    ['Lost before this one', lost > 0 && plural(lost, 'message')],
  );
  return { ...alert, fields: [...alert.fields, ...notes] };
}

function alertOf(message: Message, { now, waitedMs, jaegerUrl }: RenderContext): Alert {
  switch (message.type) {
    case 'incident':
      return incidentAlert(message.snapshot, message.occasion ?? 'counts', now, jaegerUrl);
    case 'roll-up':
      return rollUpAlert(message.snapshot, message.occasion ?? 'counts', now);
    case 'report':
      return reportAlert(message.report, message.snapshot, jaegerUrl);
    case 'summary':
      return summaryAlert(message.summary, message.at, jaegerUrl);
    case 'backlog':
      return backlogAlert(message.lines, waitedMs);
    case 'worded':
      return message.alert;
  }
}

function backlogAlert(lines: readonly BacklogLine[], waitedMs: number): Alert {
  const count = lines.reduce((sum, line) => sum + line.count, 0);
  return {
    type: 'backlog',
    title: `⏳ ${plural(count, 'alert')} could not be delivered in time`,
    fields: fields(
      ['The oldest waited', duration(waitedMs)],
      ...lines.map((line): Field => [`${digits(line.count)} ×`, printable(gistOf(line), 250)]),
    ),
    traces: [],
    count,
    silent: false,
  };
}

function gistOf({ about, text = 'others' }: BacklogLine): string {
  if (!about) return text;
  const { topic, service } = about;
  const what = topic === 'clarify' ? 'question' : (WORDS[topic].gist ?? topic);
  return service === undefined ? what : `${what} in ${moveLabel({ ...about, service })}`;
}
