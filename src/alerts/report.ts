import { hash } from 'node:crypto';
import { isUndelivered } from '../common/clarify-names.ts';
import { moveLabels, routeLabel } from '../common/route-labels.ts';
import { printable } from '../common/text.ts';
import type { FallbackKind } from '../model/finding.ts';
import type { FallbackSignal, Signal } from '../model/signal.ts';

const VALUE_LENGTH = 120;
const SESSION_LENGTH = 24;

/** What a session's alert is about. */
export type SessionTopic = FallbackKind | 'undelivered' | 'rescued';
/** News of a routine switch: that it is one, that its `from` route stopped answering, or that it answers again. */
export type PairTopic = 'routine' | 'stopped' | 'resumed';
export type Topic = SessionTopic | PairTopic;

export interface Trace {
  readonly traceId: string;
  readonly spanId: string;
  readonly sampled: boolean;
}

/** What the reports of one group have in common. */
export interface Subject {
  readonly topic: Topic;
  readonly service: string;
  readonly from?: string;
  readonly to?: string;
}

/** One thing to tell the operator. All its text is already cut and printable. */
export interface Report extends Subject {
  readonly groupId: string;
  readonly at: number;
  readonly reminder?: boolean;
  readonly session?: string;
  readonly platform?: string;
  readonly primary?: string;
  readonly reason?: string;
  readonly finishReason?: string;
  readonly lateFailure?: boolean;
  readonly trace?: Trace;
  /** How long the lane has been away from its primary, or the route silent. */
  readonly lastedMs?: number;
  /** When this session last reported to this group, so that a summary counts it once. */
  readonly countedAt?: number;
}

/** A short stand-in for outside text of any length, safe to use as a property name. */
export function digest(...parts: string[]): string {
  return hash('sha256', JSON.stringify(parts), 'base64url').slice(0, 12);
}

/** `undefined` for a question that reached its user the usual way. */
export function topicOf({ finding }: Signal): SessionTopic | undefined {
  if (finding.kind !== 'clarify') return finding.kind;
  const { outcome, disposition, fallback } = finding;
  // An agent may wait for the answer to a question that never arrived, and call that a time-out.
  if (outcome === 'undelivered' || (outcome !== 'answered' && isUndelivered(disposition))) return 'undelivered';
  return fallback && disposition === 'sent' ? 'rescued' : undefined;
}

export function groupIdOf(signal: Signal, topic: Topic): string {
  const routes = signal.type === 'clarify' ? [] : [signal.fromKey, signal.toKey];
  return digest(signal.finding.service, topic, ...routes);
}

export function moveOf({ finding }: FallbackSignal): { from: string; to: string } {
  const [from, to] = moveLabels(finding.from, finding.to);
  return { from: value(from), to: value(to) };
}

export function reportOf(signal: Signal, topic: SessionTopic, at: number): Report {
  const { service, session, traceId, spanId } = signal.finding;
  const common = {
    topic,
    at,
    groupId: groupIdOf(signal, topic),
    service: value(service),
    session: session && printable(session.length > SESSION_LENGTH ? `${session}…` : session, SESSION_LENGTH + 1),
    platform: signal.platform && value(signal.platform),
    trace: { traceId: printable(traceId, 32), spanId: printable(spanId, 16), sampled: signal.sampled },
  };
  if (signal.type === 'clarify') {
    const { disposition, lateFailure } = signal.finding;
    return { ...common, lateFailure, reason: topic === 'undelivered' ? disposition : undefined };
  }
  const move = moveOf(signal);
  const primary = value(routeLabel(signal.primary));
  return {
    ...common,
    ...move,
    // `from` may carry the address that tells it from `to`.
    primary: primary === value(routeLabel(signal.finding.from)) && topic !== 'recovery' ? move.from : primary,
    reminder: signal.type === 'still',
    reason: signal.finding.reason,
    finishReason: signal.finishReason && value(signal.finishReason),
  };
}

export function value(text: string): string {
  return printable(text, VALUE_LENGTH);
}
