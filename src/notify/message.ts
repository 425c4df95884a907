import type { Occasion } from '../incidents/occasions.ts';
import type { News } from '../incidents/open-incidents.ts';
import type { Snapshot } from '../incidents/snapshot.ts';
import type { Alert } from '../model/channel.ts';
import type { FindingKind } from '../model/finding.ts';
import type { BacklogLine } from './backlog.ts';
import type { Summary } from './groups.ts';
import type { Report } from './report.ts';
import { WORDS } from './wording/topics.ts';

/** What waits in an outbox. It is data, and gets its words only when it is sent. */
export type Message =
  | News
  | { readonly type: 'report'; readonly report: Report; readonly snapshot?: Snapshot }
  | { readonly type: 'summary'; readonly summary: Summary; readonly at: number }
  | { readonly type: 'backlog'; readonly lines: readonly BacklogLine[] }
  /** Redis format 1 stored its messages in words. */
  | { readonly type: 'worded'; readonly alert: Alert };

export function isNews(message: Message): message is News {
  return message.type === 'incident' || message.type === 'roll-up';
}

/** Newer counts for a message that the chat already has. */
export function isEdit(message: Message): boolean {
  return isNews(message) && message.occasion === undefined;
}

export function isBadNews(occasion: Occasion | undefined): boolean {
  return occasion === 'opened' || occasion === 'worse' || occasion === 'lasting';
}

/** `undefined` for a backlog, which may stand for any. */
export function kindOfMessage(message: Message): FindingKind | undefined {
  switch (message.type) {
    case 'incident':
    case 'roll-up':
      return message.snapshot.kind;
    case 'report':
      return WORDS[message.report.topic].kind;
    case 'summary':
      return WORDS[message.summary.about.topic].kind;
    case 'worded':
      return message.alert.kind;
    case 'backlog':
      return undefined;
  }
}

/** The incident, or the roll-up, that a message is about or belongs to. */
export function snapshotIn(message: Message): News['snapshot'] | undefined {
  return 'snapshot' in message ? message.snapshot : undefined;
}
