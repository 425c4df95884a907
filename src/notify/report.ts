import type { QuestionTopic } from '../common/question-topic.ts';
import { moveLabels, routeLabel } from '../common/route-labels.ts';
import { printable } from '../common/text.ts';
import { digest } from '../incidents/digest.ts';
import type { Notice } from '../incidents/routine-rules.ts';
import { storedName, type TraceRef, traceRef } from '../incidents/subject.ts';
import type { FallbackKind } from '../model/finding.ts';
import type { ClarifySignal, FallbackSignal, Signal } from '../model/signal.ts';

const SESSION_LENGTH = 24;

export type Topic = FallbackKind | QuestionTopic | Notice['topic'];

/** What the reports of one group have in common. */
export interface About {
  readonly topic: Topic;
  readonly service: string;
  readonly environment?: string;
  readonly from?: string;
  readonly to?: string;
}

/** One session's finding, or a notice about a routine switch. All its text is already cut and printable. */
export interface Report extends About {
  readonly groupId: string;
  readonly at: number;
  readonly reminder?: boolean;
  readonly session?: string;
  readonly platform?: string;
  readonly primary?: string;
  readonly reason?: string;
  readonly finishReason?: string;
  readonly lateFailure?: boolean;
  readonly trace?: TraceRef;
  /** How long the lane has been away from its primary, or the route silent. */
  readonly lastedMs?: number;
  /** When this session last reported to this group, so that a summary counts it once. */
  readonly countedAt?: number;
}

export function isNotice(topic: Topic): boolean {
  return topic === 'routine' || topic === 'stopped' || topic === 'resumed';
}

export function questionReport(signal: ClarifySignal, topic: QuestionTopic, at: number): Report {
  const { disposition, lateFailure } = signal.finding;
  return {
    ...sessionReport(signal, topic, at, []),
    lateFailure,
    reason: topic === 'undelivered' ? disposition : undefined,
  };
}

export function fallbackReport(signal: FallbackSignal, at: number): Report {
  const { finding, fromKey, toKey, finishReason } = signal;
  const [from, to] = moveLabels(finding.from, finding.to).map(storedName);
  const primary = routeLabel(signal.primary.route);
  return {
    ...sessionReport(signal, finding.kind, at, [fromKey, toKey]),
    from,
    to,
    // `from` may carry the address that tells it from `to`.
    primary: primary === routeLabel(finding.from) && finding.kind !== 'recovery' ? from : storedName(primary),
    reminder: signal.type === 'still',
    reason: finding.reason,
    finishReason: finishReason && storedName(finishReason),
  };
}

export function noticeReport({ topic, from, to, lastedMs, ...place }: Notice, at: number): Report {
  return { ...placed(place, topic, [from]), at, from, to, lastedMs };
}

function sessionReport({ finding, platform, sampled }: Signal, topic: Topic, at: number, routeKeys: string[]): Report {
  const { session } = finding;
  return {
    ...placed(finding, topic, routeKeys),
    at,
    session: session && printable(session.length > SESSION_LENGTH ? `${session}…` : session, SESSION_LENGTH + 1),
    platform: platform && storedName(platform),
    trace: traceRef(finding, sampled),
  };
}

function placed(
  { service, environment }: Pick<Notice, 'service' | 'environment'>,
  topic: Topic,
  routes: string[],
): About & Pick<Report, 'groupId'> {
  const groupId = digest(service, topic, ...routes, ...(environment ? [environment] : []));
  return { topic, groupId, service: storedName(service), environment: environment && storedName(environment) };
}
