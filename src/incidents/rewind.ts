import { CLOCK_STEP_MS } from './timings.ts';

interface Dated {
  updatedAt: number;
}

export function isFromTheFuture({ updatedAt }: Readonly<Dated>, now: number): boolean {
  return updatedAt - now > CLOCK_STEP_MS;
}

/** Dates a record that is about to change. If the clock was set back, all its times follow, so that no wait grows. */
export function rewind(record: Dated, now: number): void {
  if (isFromTheFuture(record, now)) shift(record, now - record.updatedAt);
  record.updatedAt = Math.max(record.updatedAt, now);
}

export function versionOf({ updatedAt }: Dated): number {
  return updatedAt;
}

function shift(data: object, byMs: number): void {
  for (const [name, value] of Object.entries(data)) {
    if (typeof value === 'object' && value) shift(value, byMs);
    else if (typeof value === 'number' && value > 0 && /^at$|At$/.test(name))
      Object.assign(data, { [name]: value + byMs });
  }
}
