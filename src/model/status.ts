import type { FailureReason, Finding, Route } from './finding.ts';
import type { Incident } from './incident.ts';

/** What has been seen, and what was done about it. Times are in ISO 8601. It holds no secret, and session ids are cut. */
export interface Status {
  readonly time: string;
  /** The worst first, and then by name. */
  readonly routes: readonly RouteStatus[];
  /** The open ones, the worst first, and then those of the last 30 days, the latest first. At most 200. */
  readonly incidents: readonly IncidentStatus[];
  /** Whether each of the latest 50 findings got a message of its own, and why. The latest is first. */
  readonly decisions: readonly {
    readonly time: string;
    readonly finding: Finding;
    readonly told: boolean;
    readonly why: string;
  }[];
  /** `problem` says why the latest attempt failed. */
  readonly destinations: readonly { readonly name: string; readonly lastSentAt?: string; readonly problem?: string }[];
  /** The log's latest 20 warnings, such as blind spots, each after its time. The latest is first. */
  readonly warnings: readonly string[];
  /** Sums over the incidents that were open in the last seven days. `cost` is for the `pricedCalls` among the calls. */
  readonly lastWeek?: {
    readonly incidents: number;
    readonly fallbackCalls: number;
    readonly pricedCalls: number;
    readonly cost?: Incident['cost'];
  };
  /** Whose state folders were read. Only `fallback-alert status` with no URL gives these. */
  readonly processes?: readonly ProcessStatus[];
}

/** Requests, by what became of them. A stand-in's answer counts for the route that it stood in for. */
export interface RequestCounts {
  readonly answered: number;
  readonly stoodIn: number;
  readonly moved: number;
  readonly unanswered: number;
  readonly late: number;
}

export interface RouteStatus {
  readonly service: string;
  readonly environment?: string;
  readonly route: Route;
  /** The level of its open incident. */
  readonly level?: Incident['level'];
  /** Counted in steps of five minutes, so it may reach that much further back. */
  readonly lastHour: RequestCounts;
  /** Those of the last 24 hours that had requests, the oldest first. `time` is the hour's start. */
  readonly hours?: readonly (RequestCounts & { readonly time: string })[];
  /** Its own latest answer, as a stand-in too. */
  readonly lastAnswerAt?: string;
  readonly lastFailure?: { readonly time: string; readonly reason: FailureReason };
  readonly standsInFor: readonly Route[];
}

export interface IncidentStatus extends Incident {
  /** What is wrong, or how it ended, in one line. */
  readonly summary?: string;
  /** A trace that shows the trouble. `url` opens it in Jaeger. */
  readonly trace?: { readonly id: string; readonly url?: string };
}

export interface ProcessStatus {
  /** Its script, or the command. */
  readonly program: string;
  readonly folder: string;
  readonly running: boolean;
  readonly pid?: number;
  readonly services: readonly string[];
  /** Why its folder could not be read. */
  readonly problem?: string;
}
