/**
 * A compare-and-set that is fair. Whoever has tried the longest reserves the next turn at the key, or else a replica
 * that is busier or nearer to the server would win every race. A turn that is not used lapses after half a second.
 */
const SCRIPT = `
local expected, next, ttl, since = unpack(ARGV)
local held = redis.call('GET', KEYS[1]) or ''
local turn = redis.call('GET', KEYS[2])
local mine = not turn or tonumber(since) <= tonumber(turn)
if held ~= expected then
  if mine then redis.call('SET', KEYS[2], since, 'PX', 500) end
  return held
end
if not mine then return 0 end
if next == '' then redis.call('PEXPIRE', KEYS[1], ttl) else redis.call('SET', KEYS[1], next, 'PX', ttl) end
if turn then redis.call('DEL', KEYS[2]) end
return 1`;

interface Swap {
  readonly key: string;
  /** `''` is absence. */
  readonly expected: string;
  /** `''` only renews the expiry. */
  readonly next: string;
  readonly ttlMs: number;
  /** When the caller first tried. */
  readonly since: number;
}

/** The reply when the record was stored. Otherwise the reply is the text that Redis holds instead, or 0 for "not your turn". */
export const SWAPPED = 1;

export function swapCommand({ key, expected, next, ttlMs, since }: Swap): string[] {
  return ['EVAL', SCRIPT, '2', key, `${key}:turn`, expected, next, String(Math.ceil(ttlMs)), String(since)];
}
