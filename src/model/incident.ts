import type { FailureReason, Route } from './finding.ts';

/** Trouble with one route of one service in one environment, from its first sign until the route is well again. */
export interface Incident {
  /** The same in every message about the incident, on every replica. */
  readonly id: string;
  readonly status: 'open' | 'resolved';
  /**
   * - `degraded`: another route does some of this route's work.
   * - `fallback`: another route does most of it.
   * - `down`: nothing answers for this route.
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
  readonly failedCalls: number;
  readonly fallbackCalls: number;
  readonly reasons: Partial<Record<FailureReason, number>>;
  /** Of the fallback calls. `input` includes cached tokens. */
  readonly tokens?: { readonly input: number; readonly output: number };
  /** An estimate for the fallback calls, and for the same tokens on the primary. */
  readonly cost?: { readonly fallbackUsd: number; readonly primaryUsd?: number };
}

/** An incident, for those who follow it outside the chat. */
export interface IncidentState {
  readonly incident: Incident;
  /** A recent trace that shows the trouble and is in the backend. */
  readonly trace?: { readonly id: string; readonly url?: string };
}

/** The incidents as they stand, whatever the chat has been told: no throttle or roll-up applies here. */
export interface IncidentBoard {
  /** The open incidents as this process last saw them, with those from before a restart and those of other replicas. */
  open(): readonly IncidentState[];
  /** `listener` is called when an incident opens, changes its level or is resolved. It may run inside a span hook. */
  watch(listener: (state: IncidentState) => void): void;
}
