import { routeLabel } from '../common/route-labels.ts';
import type { FindingKind } from '../model/finding.ts';
import { sessionsIn } from './groups.ts';
import type { Message } from './message.ts';
import type { About, Topic } from './report.ts';

const MAX_LINES = 10;

/** Alike messages that could not be delivered in time. A line with neither `about` nor `text` counts the others. */
export interface BacklogLine {
  readonly count: number;
  readonly about?: Omit<About, 'topic' | 'service'> & {
    readonly topic: Topic | FindingKind;
    readonly service?: string;
  };
  /** A line as Redis format 1 stored it. */
  readonly text?: string;
}

/** The lines of one message that stands for all of these. */
export function backlogOf(messages: readonly Message[]): BacklogLine[] {
  const byKey = new Map<string, BacklogLine>();
  for (const line of messages.flatMap(linesOf)) {
    const { topic, service, environment, from, to } = line.about ?? {};
    const key = JSON.stringify([topic, service, environment, from, to, line.text]);
    byKey.set(key, { ...line, count: line.count + (byKey.get(key)?.count ?? 0) });
  }
  // What is urgent must not end up among the others.
  const rank = ({ about, text }: BacklogLine): number => (about?.topic === 'exhausted' ? 0 : about || text ? 1 : 2);
  const lines = [...byKey.values()].sort((a, b) => rank(a) - rank(b));
  const others = lines.splice(MAX_LINES).reduce((sum, { count }) => sum + count, 0);
  return others > 0 ? [...lines, { count: others }] : lines;
}

function linesOf(message: Message): readonly BacklogLine[] {
  switch (message.type) {
    case 'report': {
      const { topic, service, environment, from, to } = message.report;
      return [{ count: 1, about: { topic, service, environment, from, to } }];
    }
    case 'summary': {
      const { about, mixed } = message.summary;
      return [{ count: sessionsIn(message.summary), about: mixed ? { topic: about.topic } : about }];
    }
    case 'incident': {
      const { kind, sessions, subject } = message.snapshot;
      const { service, environment, primary } = subject;
      return [
        { count: Math.max(1, sessions), about: { topic: kind, service, environment, from: routeLabel(primary) } },
      ];
    }
    case 'roll-up':
      return [{ count: Math.max(1, message.snapshot.totals.sessions), about: { topic: message.snapshot.kind } }];
    case 'worded':
      return [{ count: message.alert.count, about: message.alert.kind && { topic: message.alert.kind } }];
    case 'backlog':
      return message.lines;
  }
}
