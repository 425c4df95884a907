/** Whose calls these are. With no session, `traceId` stands in for it, and an empty one for all of a service's. */
export interface SessionName {
  readonly service: string;
  readonly environment?: string | undefined;
  readonly session: string | undefined;
  readonly traceId: string;
}

/** Names one session. Names may hold anything, so each but the last has its length before it. */
export function sessionKeyOf({ service, environment, session, traceId }: SessionName): string {
  const place = environment === undefined ? '' : `@${environment.length}:${environment}`;
  return `${place}${service.length}:${service}${session === undefined ? `#${traceId}` : `:${session}`}`;
}

/** The key that the session had in Redis format 1, which knew no environments. */
export function withoutEnvironment(sessionKey: string): string {
  const [prefix, length] = /^@(\d+):/.exec(sessionKey) ?? [];
  return prefix ? sessionKey.slice(prefix.length + Number(length)) : sessionKey;
}
