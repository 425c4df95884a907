import type { Deployment } from '../../common/by-route.ts';
import { isoTime } from '../../common/plain-data.ts';
import { routeLabel } from '../../common/route-labels.ts';
import { printable } from '../../common/text.ts';
import { DAY, MINUTE, SECOND } from '../../incidents/timings.ts';
import type { Alert } from '../../model/channel.ts';
import type { Route } from '../../model/finding.ts';
import type { Incident } from '../../model/incident.ts';
import type { LastingReason, TraceRef } from '../../model/stored.ts';

export type Field = readonly [label: string, value: string | undefined | false];

/** Follows a possessive, such as "the primary's". */
export const CAUSES: Record<LastingReason, string> = {
  auth: 'key is refused',
  billing: 'account is out of credit',
  not_found: 'model is not found',
};

/** Leaves out the fields that have no value. */
export function fields(...candidates: Field[]): Alert['fields'] {
  return candidates.flatMap(([label, value]) => (value ? [{ label, value: printable(value, 400) }] : []));
}

export function link({ traceId, spanId, sampled }: TraceRef, jaegerUrl: string | undefined): Alert['traces'][number] {
  if (!jaegerUrl || !sampled) return { id: traceId };
  return { id: traceId, url: `${jaegerUrl}/trace/${encodeURIComponent(traceId)}?uiFind=${encodeURIComponent(spanId)}` };
}

export function serviceLabel({ service, environment }: Deployment): string {
  return environment ? `${service} (${environment})` : service;
}

/** It shows the address where nothing else tells the route from one of `others`. */
export function routeAmong(route: Route, others: readonly Route[]): string {
  const label = routeLabel(route);
  const hasTwin = others.some((other) => routeLabel(other) === label && other.address !== route.address);
  return hasTwin && route.address ? `${label} at ${route.address}` : label;
}

/** Such as `rate_limit ×57, timeout ×2`. */
export function countsLabel(counts: readonly (readonly [name: string, count: number])[]): string {
  return counts
    .toSorted(([, a], [, b]) => b - a)
    .map(([name, count]) => `${name} ×${digits(count)}`)
    .join(', ');
}

export function costLabel({ fallbackUsd, primaryUsd }: NonNullable<Incident['cost']>): string {
  return `about ${dollars(fallbackUsd)}${primaryUsd ? `, against ${dollars(primaryUsd)} on the primary` : ''}`;
}

export function dollars(usd: number): string {
  if (usd >= 1000) return `$${digits(Math.round(usd))}`;
  // Two digits that are not zero, however small the sum.
  return `$${usd.toFixed(usd > 0 ? Math.min(20, Math.max(2, 1 - Math.floor(Math.log10(usd)))) : 2)}`;
}

export function duration(ms: number): string {
  if (ms < MINUTE) return `${Math.max(0, Math.round(ms / SECOND))} s`;
  if (ms >= 2 * DAY) return `${Math.round(ms / DAY)} days`;
  const minutes = Math.round(ms / MINUTE);
  if (minutes < 60) return `${minutes} min`;
  return `${Math.floor(minutes / 60)} h${minutes % 60 === 0 ? '' : ` ${minutes % 60} min`}`;
}

/** Such as `14:02 UTC`, with the date before it unless that is today's. */
export function timeLabel(ms: number, now: number): string {
  const [then, today] = [isoTime(ms), isoTime(now)];
  return `${then.slice(0, 10) === today.slice(0, 10) ? '' : `${then.slice(0, 10)} `}${then.slice(11, 16)} UTC`;
}

export function plural(count: number, noun: string): string {
  return `${digits(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** The first use of `toLocaleString` would hold up the host for milliseconds. */
export function digits(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ',');
}
