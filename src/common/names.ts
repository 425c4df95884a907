import type { FindingKind } from '../model/finding.ts';

export const UNKNOWN_SERVICE = 'unknown_service';
export const MARKER_NAME = 'fallback.marker';
export const SCOPE_NAME = 'otel-fallback-alert';

/** The resource attributes that name an environment, such as `production`. The first is the current convention. */
export const ENVIRONMENT_KEYS = ['deployment.environment.name', 'deployment.environment'] as const;

export const FINDING_KINDS: readonly FindingKind[] = [
  'failover',
  'reroute',
  'switch',
  'exhausted',
  'recovery',
  'clarify',
];
