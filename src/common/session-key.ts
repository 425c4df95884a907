import { printable } from './text.ts';

const LABEL_LENGTH = 24;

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

/** A session's id as people see it. Ids often hold a phone number, so a long one is cut and a long number is hidden. */
export function sessionLabel(session: string): string {
  const hidden = session
    .slice(0, 2 * LABEL_LENGTH)
    .replace(/\d{10,}/g, (number) => number.slice(-4).padStart(number.length, '•'));
  return printable(hidden.length > LABEL_LENGTH ? `${hidden}…` : hidden, LABEL_LENGTH + 1);
}
