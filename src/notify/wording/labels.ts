import type { Deployment, TraceRef } from '../../incidents/subject.ts';
import { MINUTE, SECOND } from '../../incidents/time.ts';
import type { Alert } from '../../model/channel.ts';

export type Field = readonly [label: string, value: string | undefined | false];

/** Leaves out the fields that have no value. */
export function fields(...candidates: Field[]): Alert['fields'] {
  return candidates.flatMap(([label, value]) => (value ? [{ label, value }] : []));
}

export function link({ traceId, spanId, sampled }: TraceRef, jaegerUrl: string | undefined): Alert['traces'][number] {
  if (!jaegerUrl || !sampled) return { id: traceId };
  return { id: traceId, url: `${jaegerUrl}/trace/${encodeURIComponent(traceId)}?uiFind=${encodeURIComponent(spanId)}` };
}

export function serviceLabel({ service, environment }: Deployment): string {
  return environment ? `${service} (${environment})` : service;
}

export function moveLabel(
  move: Deployment & { readonly from?: string | undefined; readonly to?: string | undefined },
): string {
  const routes = [move.from, move.to].filter(Boolean).join(' → ');
  return routes ? `${serviceLabel(move)}: ${routes}` : serviceLabel(move);
}

/** Such as `rate_limit ×57, timeout ×2`. */
export function reasonsLabel(reasons: Readonly<Record<string, number>>): string {
  const ranked = Object.entries(reasons).sort(([, a], [, b]) => b - a);
  return ranked.map(([reason, times]) => `${reason} ×${digits(times)}`).join(', ');
}

export function duration(ms: number): string {
  if (ms < MINUTE) return `${Math.max(0, Math.round(ms / SECOND))} s`;
  const minutes = Math.round(ms / MINUTE);
  if (minutes < 60) return `${minutes} min`;
  return `${Math.floor(minutes / 60)} h${minutes % 60 === 0 ? '' : ` ${minutes % 60} min`}`;
}

/** Such as `14:02 UTC`, with the date before it unless that is today's. */
export function timeLabel(ms: number, now: number): string {
  const [then, today] = [new Date(ms).toISOString(), new Date(now).toISOString()];
  return `${then.slice(0, 10) === today.slice(0, 10) ? '' : `${then.slice(0, 10)} `}${then.slice(11, 16)} UTC`;
}

export function plural(count: number, noun: string): string {
  return `${digits(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** The first use of `toLocaleString` would hold up the host for milliseconds. */
export function digits(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ',');
}
