// What earlier releases stored, as far as it is carried over. Release 0.1.0 wrote Redis format 1. Release 0.2.0 wrote the
// same records as Redis format 2 and as folder format 1, and they are called format 2 here.

import type { Alert, MessageId } from '../model/channel.ts';
import type { FailureReason, FallbackKind, FindingKind, Route } from '../model/finding.ts';
import type { Incident } from '../model/incident.ts';
import type { QuestionTopic, Subject, TraceRef, Work } from '../model/stored.ts';

export type Level = Incident['level'];
type Reasons = Partial<Record<FailureReason, number>>;
type OldSubject = Omit<Subject, 'route'> & { readonly primary: Route };

/** An incident at one moment, as a waiting message holds it. */
export interface Snapshot {
  readonly id: string;
  readonly subject: OldSubject;
  readonly level: Level;
  readonly worstLevel: Level;
  readonly ending?: 'well' | 'recovered' | 'idle';
  readonly firstMs: number;
  readonly lastMs: number;
  readonly sessions: number;
  readonly reasons: Reasons;
  readonly standIns: readonly { readonly key: string; readonly route?: Route; readonly work: Work }[];
  readonly trace?: TraceRef;
}

/** Table `route`, by the key that `health` has now. */
export interface OldRoute {
  readonly subject?: OldSubject;
  /** The newest first. */
  readonly recent: readonly (readonly [at: number, answered: number, missed: number, failed: number])[];
  readonly answeredMs: number;
  readonly servedMs: number;
  readonly failedMs: readonly number[];
  readonly exhaustedMs: readonly number[];
  readonly usual: { readonly calls: number; readonly ms: number };
  readonly calledAt: number;
  readonly troubledAt: number;
  readonly singles: readonly { readonly session: string; readonly state: 'moved' | 'stuck' | 'back' | 'cleared' }[];
  readonly crowded: boolean;
  readonly trouble?: Pick<Snapshot, 'firstMs' | 'lastMs' | 'trace'> & {
    readonly answered: boolean;
    readonly moves: readonly FallbackKind[];
    readonly reasonMs?: Reasons;
    /** `blamed` are the reasons that findings gave, which are all there is where a library hides the failed call. */
    readonly impact: Pick<Snapshot, 'sessions' | 'standIns'> & { readonly failures: Reasons; readonly blamed: Reasons };
    readonly incident?: Pick<Snapshot, 'id' | 'level' | 'worstLevel'> & { readonly told?: OldTold };
  };
}

/** What had been queued for all channels about an incident. */
interface OldTold {
  readonly level: Level;
  readonly at: number;
  /** The incident itself had spoken, and not only its sessions. */
  readonly spoke: boolean;
  readonly reminders: number;
  readonly lasting: readonly FailureReason[];
}

/** Table `roster`, by audience. `voice` is `own`, or the key of the roll-up that spoke for the incident. */
export interface Roster {
  readonly open: Readonly<Record<string, { readonly voice?: string }>>;
  readonly rollUps: Readonly<Record<string, { readonly id: string; readonly told?: Omit<OldTold, 'spoke'> }>>;
}

/** Table `switches`, by audience. After three alerts a service's switches were routine. */
export interface Switches {
  readonly services: readonly {
    readonly service: string;
    readonly environment?: string;
    readonly alerts: number;
    readonly noticedAt?: number;
    readonly routes: readonly { readonly key: string; readonly left: number }[];
  }[];
}

/** Format 1's table `pairs`. */
export interface Pairs {
  readonly list: readonly (Omit<Switches['services'][number], 'routes'> & Record<'fromKey' | 'toKey', string>)[];
}

interface OldEpisode {
  readonly since: number;
  readonly announced: boolean;
  readonly remindAt: number;
  readonly gapMs: number;
}

export type Linked<T> = T & { readonly key: string; readonly next?: Linked<T> };
type AlertedAt = Readonly<Partial<Record<'fallback' | 'exhausted' | QuestionTopic, number>>>;

/** Table `throttle`, by session. */
export interface OldThrottle {
  readonly fallbackAt?: number;
  readonly othersAt?: AlertedAt;
  /** By the digest of the lane. */
  readonly episode?: Linked<OldEpisode>;
  /** By the id of the subject, or of the group, that counted the session. */
  readonly count?: Linked<{ readonly at: number }>;
}

export interface Format1Throttle {
  readonly alertedAt?: AlertedAt;
  readonly episodes?: Readonly<Record<string, OldEpisode>>;
}

export interface About {
  readonly topic: FindingKind | QuestionTopic | 'routine' | 'stopped' | 'resumed';
  readonly service?: string;
  readonly environment?: string;
  readonly from?: string;
  readonly to?: string;
}

export interface Report extends About {
  readonly reminder?: boolean;
  readonly session?: string;
  readonly platform?: string;
  readonly primary?: string;
  readonly reason?: string;
  readonly trace?: TraceRef;
}

export interface Summary {
  readonly about: About;
  /** It took the reports of its topic from any service. */
  readonly mixed: boolean;
  readonly counts: { readonly reports: number; readonly reasons: Reasons; readonly traces: readonly TraceRef[] };
}

/** Table `groups`, by audience: reports that waited for a summary. Format 1 had `subject` and `tally`. */
export interface Groups {
  readonly open: Record<string, Partial<Summary> & { subject?: About; tally?: Summary['counts']; lastAt: number }>;
}

type Occasion = 'opened' | 'worse' | 'lasting' | 'better' | 'reminder' | 'counts' | 'resolved';
type RollUp = { readonly id: string; readonly totals: { readonly incidents: number; readonly sessions: number } };

/** News with no occasion was an edit. */
export type Message =
  | { readonly type: 'incident'; readonly snapshot: Snapshot; readonly occasion?: Occasion }
  | { readonly type: 'roll-up'; readonly snapshot: RollUp; readonly occasion?: Occasion }
  | { readonly type: 'report'; readonly report: Report; readonly snapshot?: Snapshot }
  | { readonly type: 'summary'; readonly summary: Summary }
  | { readonly type: 'backlog'; readonly lines: readonly { count: number; about?: About; text?: string }[] }
  | { readonly type: 'worded'; readonly alert: Alert };

export interface Queued {
  readonly id: string;
  readonly at: number;
  readonly message: Message;
}

/** Table `outbox`, by channel. */
export interface Outbox {
  readonly queue: readonly Queued[];
  readonly threads?: readonly { id: string; opening?: MessageId; latest?: { readonly messageId: MessageId } }[];
  readonly lost: number;
  readonly sentAt: readonly number[];
  readonly failures: number;
  readonly retryAt: number;
  readonly heldUntil: number;
}

export interface Format1Outbox extends Omit<Outbox, 'queue'> {
  readonly queue: readonly (Omit<Queued, 'message'> &
    ({ alert: Alert } | { backlog: [text: string, count: number][] }))[];
}
