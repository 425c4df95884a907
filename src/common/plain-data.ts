/** The largest time that a `Date` can hold. */
const MAX_TIME_MS = 8.64e15;

/** What users receive has no keys that hold nothing. */
export function withoutUndefined<T extends object>(fields: T): T {
  const kept: Partial<T> = {};
  for (const key in fields) if (fields[key] !== undefined) kept[key] = fields[key];
  return kept as T;
}

/** A span's time in ISO 8601. A time that makes no sense reads as the start of 1970. */
export function isoTime(ms: number): string {
  return new Date(Math.abs(ms) <= MAX_TIME_MS ? ms : 0).toISOString();
}
