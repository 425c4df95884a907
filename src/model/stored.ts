// What incidents/, notify/ and status/ store: Redis format 3 and folder format 2. A change here is a new format, with a migration.
//
// A field named `at` or `…At` is a time, in milliseconds since the epoch. `rewind` moves all those when the clock is set back.
// In keys, AUDIENCE and CHANNEL come from notify/audience.ts, and SESSION from common/session-key.ts.

import type { Alert, MessageId } from './channel.ts';
import type { FailureReason, FallbackKind, Finding, Route } from './finding.ts';
import type { Incident } from './incident.ts';
import type { Fate } from './request.ts';

/** One route of one service in one environment. Its names are cut and printable. */
export interface Subject {
  /** `AUDIENCE + digest(service, environment, route key)`, of the names in full. */
  readonly id: string;
  readonly service: string;
  readonly environment?: string | undefined;
  readonly route: Route;
}

export interface TraceRef {
  readonly traceId: string;
  readonly spanId: string;
  /** Only a sampled trace is in the backend. */
  readonly sampled: boolean;
}

/** Requests by fate. A fate that is left out has none. */
export type Counts = Partial<Record<Fate, number>>;

/** The requests of the stretch of time that begins `at`. */
export interface Slot extends Counts {
  at: number;
  /** What its trouble came to, until an incident takes that over. */
  impact?: Impact | undefined;
}

/** Sums over answered calls. Not every span gives tokens or a cost, so those have their own counts of calls. */
export interface Work {
  calls: number;
  ms: number;
  callsWithTokens: number;
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
  callsWithCost: number;
  costUsd: number;
}

/** What some trouble has come to. Its size does not grow with the number of calls or sessions. */
export interface Impact {
  sessions: number;
  unanswered: number;
  late: number;
  /** `standIn` is the key of a route that failed in the primary's place. It is absent for the primary. */
  failures: { readonly standIn?: string; readonly route: Route; readonly reason: FailureReason; calls: number }[];
  /** The routes that answered in the primary's place. */
  standIns: { readonly key: string; readonly route: Route; readonly work: Work }[];
  /** The first and the last request that the route did not answer in time. */
  firstAt?: number | undefined;
  lastAt?: number | undefined;
  trace?: TraceRef | undefined;
}

/** A cause that waiting will not mend. */
export type LastingReason = Extract<FailureReason, 'auth' | 'billing' | 'not_found'>;

/** What is wrong, beyond `degraded`: a level, or a flag. `failing` says that many requests are unanswered or late. */
export type Mark = 'down' | 'fallback' | 'failing' | LastingReason;

export interface IncidentRecord {
  readonly id: string;
  readonly subject: Subject;
  readonly impact: Impact;
  /** A mark is set at once, and goes when it has been untrue for the hold, since `clearedAt`. */
  marks: Partial<Record<Mark, { clearedAt?: number }>>;
  worstLevel: Incident['level'];
  /** The kinds of its findings, the latest last. */
  kinds: FallbackKind[];
  /** The latest request with each lasting cause. */
  causes: Partial<Record<LastingReason, { at: number }>>;
  /** It has called for a sound, so its good news need not hold for long. */
  wasLoud: boolean;
  /** While at most three sessions of a small service are in trouble: `digest(SESSION, lane)` for each that is still away. */
  away?: string[] | undefined;
  /** The route's window, as last judged. With `isStalled`, the latest requests were all unanswered. */
  window: Counts;
  isStalled: boolean;
  /** The mean time of the route's own answers. */
  usualMs?: number | undefined;
  /** The route's latest request. */
  calledAt: number;
  /** Since when the route has been known to answer after the last trouble. */
  mendedAt?: number | undefined;
  /** `idle`: no request came for a day. `adopted`: the new route is taken for the primary. `lost`: its record is gone. */
  ending?: { readonly how: 'mended' | 'idle' | 'adopted' | 'lost'; at: number } | undefined;
}

/** Table `health`, by `Subject.id`. */
export interface RouteRecord {
  subject?: Subject;
  updatedAt: number;
  /** Oldest first: the window in five seconds, the last hour in five minutes, and the last day in hours. */
  window: Slot[];
  minutes: Slot[];
  hours: Slot[];
  /** The latest request arrived, by our clock. The three times after it are by the spans' own. */
  calledAt: number;
  /** The start and the end of the route's own latest answer, and the end of the latest from it or a stand-in. */
  askedAt: number;
  answeredAt: number;
  servedAt: number;
  /** The first and the latest two unanswered requests since `servedAt`, and the latest exhausted turn of a small service. */
  unanswered: { at: number }[];
  exhaustedAt: number;
  lastFailure?: { at: number; readonly reason: FailureReason };
  standsInFor: Route[];
  /** About its last 200 answers, their time, the service's answers meanwhile, and the service's count at the latest. */
  usual: { answers: number; ms: number; served: number; servedMark: number };
  /** The moves since its latest answer, while they are no trouble. */
  moves?: Slot | undefined;
  /** The keys of the routes to which a move is routine. */
  routine: string[];
  /** Another route is taken for the primary, until this one answers again. */
  isRetired: boolean;
  /** `digest(SESSION)` of the sessions in trouble since six quiet hours. `isCrowded`: a fourth came, or the service is not small. */
  troubled: { sessions: string[]; isCrowded: boolean; at: number };
  /** How long good news must last, and when some last did. */
  hold: { ms: number; easedAt: number };
  /** Its latest incident, which is open unless it has an `ending`. */
  incident?: IncidentRecord | undefined;
}

/** Table `service`, by `digest(AUDIENCE, service, environment)`. */
export interface ServiceRecord {
  updatedAt: number;
  /** All its requests that got an answer. */
  served: number;
  /** The four sessions that were answered last, the latest first. */
  sessions: { readonly id: string; at: number }[];
}

/** Table `routes`, by AUDIENCE: the `Subject.id` of each record in `health`. */
export interface RouteIndex {
  ids: string[];
}

/** Table `history`, by AUDIENCE: the incidents that have ended, the latest last. */
export interface History {
  incidents: IncidentRecord[];
}

/** Table `counted`, by SESSION: when each route's trouble last counted it, by `Subject.id`. */
export type Counted = Record<string, number>;

/** `rescued` is a question whose card failed, and that was then sent as text. */
export type QuestionTopic = 'undelivered' | 'rescued';

/** Table `allowance`, by SESSION: what a session that is told singly has alerted. */
export interface Throttle {
  updatedAt: number;
  /** A session may send one alert of each of these sorts in the throttle time. */
  alerted: Partial<Record<'fallback' | 'exhausted' | QuestionTopic, { at: number }>>;
  episodes: Episode[];
}

/** A lane's time away from its primary. */
export interface Episode {
  /** `digest(lane)`. */
  readonly lane: string;
  /** Absent until it is known. */
  incidentId?: string | undefined;
  startedAt: number;
  /** When it was first told, or will be once the throttle allows. */
  announcedAt?: number | undefined;
  remindAt: number;
  gapMs: number;
}

/** A message about one session, or a notice. It tells of a moment, so its words do not go stale. */
export interface Waiting {
  readonly id: string;
  /** It is not sent before this. */
  at: number;
  /** Without `incident`, which is added as it stands when the message is sent. */
  readonly alert: Alert;
  /** For a finding: its lane, as `digest(SESSION, lane)`, its group and incident, and the marks that it tells of. */
  readonly about?: {
    readonly lane: string;
    readonly group: string;
    readonly incidentId: string | undefined;
    readonly marks: readonly Mark[];
  };
}

/** What a channel knows of one incident. */
export interface ToldIncident {
  readonly id: string;
  readonly subject: Subject;
  startedAt: number;
  at: number;
  readonly marks: readonly Mark[];
  /**
   * - `singly`: a session's own message had it.
   * - `seen`: a message of its group had it.
   * - `counted`: it was one of the many that such a message only counted.
   * - `over`: nothing more is to be said of it.
   */
  readonly state: 'singly' | 'seen' | 'counted' | 'over';
}

/** When a channel last heard of a group, and when that was news and no reminder. */
export interface Heard {
  at: number;
  newsAt: number;
  reminders: number;
}

/** What a channel was last told of the incidents of one provider in one environment. */
export interface ToldGroup extends Heard {
  incidents: ToldIncident[];
  /** `digest(SESSION)` of the first three sessions, and when one of them last alerted. */
  singles: string[];
  singlesAt: number;
  /** The all-clear replies to this. */
  opening?: MessageId | undefined;
  /** The group's latest message, which is kept current. `gist` is a digest of its words. */
  latest?: { readonly messageId: MessageId; readonly isSilent: boolean; readonly gist: string; at: number } | undefined;
}

/** The questions of one topic in one service, since it was last quiet. */
export interface ToldQuestions extends Heard {
  readonly topic: QuestionTopic;
  readonly service: string;
  readonly environment?: string | undefined;
  count: number;
  toldCount: number;
  /** By disposition. */
  dispositions: Record<string, number>;
  firstAt: number;
  lastAt: number;
  trace?: TraceRef | undefined;
}

/** Table `told`, by CHANNEL. */
export interface ChannelLog {
  updatedAt: number;
  /** By `digest(provider, environment)`. */
  groups: Record<string, ToldGroup>;
  /** By `digest(service, environment, topic)`. */
  questions: Record<string, ToldQuestions>;
  /** Notices that are not to be given again before `at`. */
  notices: Record<string, { at: number }>;
  /** Oldest first. A message stays until its attempt has been settled. */
  queue: Waiting[];
  /** Messages dropped or refused, and not yet owned up to. */
  lost: number;
  /** The latest sends, as many as the channel's limits need. */
  sends: { at: number }[];
  /** Attempts that have failed in a row, and the end of the wait after them. With `isAsked`, the destination named it. */
  retry?: { readonly failures: number; at: number; readonly isAsked: boolean } | undefined;
  /** One process sends at a time. Its turn ends `at` this time, if it has died. */
  lease?: { readonly owner: string; at: number } | undefined;
  deliveredAt?: number | undefined;
  /** Why the latest attempt failed. */
  problem?: string | undefined;
}

/** Table `journal`, by AUDIENCE: what the status shows, and no other record has. */
export interface JournalRecord {
  /** The latest last, in both lists. A finding's names are cut, and so is its session's id. */
  decisions: { at: number; readonly finding: Finding; readonly told: boolean; readonly why: string }[];
  warnings: { at: number; readonly text: string }[];
  /** A channel has its CHANNEL, whose log has the rest. An Alertmanager has no log, so its latest post is noted here. */
  destinations: ({ readonly name: string; readonly channel?: string } & Delivery)[];
  /** Without its user and password. */
  jaegerUrl?: string | undefined;
}

export type Delivery = Pick<ChannelLog, 'deliveredAt' | 'problem'>;
