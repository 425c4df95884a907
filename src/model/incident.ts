import type { FailureReason, Route } from './finding.ts';

/** Trouble with one route of one service in one environment, from its first sign until the route is well again. */
export interface Incident {
  /** The same in every message about the incident, on every replica. */
  readonly id: string;
  readonly status: 'open' | 'resolved';
  /**
   * - `down`: half of the route's recent requests got no answer, or the latest all did.
   * - `fallback`: another route answered half of them.
   * - `degraded`: any other trouble.
   */
  readonly level: 'degraded' | 'fallback' | 'down';
  readonly worstLevel: Incident['level'];
  readonly service: string;
  readonly environment?: string;
  /** The route that is in trouble. */
  readonly primary: Route;
  /** The routes that stood in for it. */
  readonly fallbacks: Route[];
  /** The first trouble, in ISO 8601. */
  readonly startedAt: string;
  /** The last trouble, once the incident is resolved. */
  readonly endedAt?: string;
  readonly sessions: number;
  /** The requests that nothing answered. */
  readonly unanswered?: number;
  readonly failedCalls: number;
  readonly fallbackCalls: number;
  readonly reasons: Partial<Record<FailureReason, number>>;
  /** The failed calls by route and reason, the most frequent first. */
  readonly failures?: { readonly route: Route; readonly reason: FailureReason; readonly calls: number }[];
  /** Of the fallback calls. `input` includes cached tokens. */
  readonly tokens?: { readonly input: number; readonly output: number };
  /** An estimate for the fallback calls, and for the same tokens on the primary. */
  readonly cost?: { readonly fallbackUsd: number; readonly primaryUsd?: number };
}

/** An incident, for those who follow it outside the chat. */
export interface IncidentState {
  readonly incident: Incident;
  readonly severity: 'critical' | 'warning' | 'info';
  /** What is wrong, in a few words that hold no text from a span. */
  readonly summary: string;
  /** A recent trace that shows the trouble and is in the backend. */
  readonly trace?: { readonly id: string; readonly url?: string };
}
