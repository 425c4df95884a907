import { LRUCache } from 'lru-cache';
import { printable } from '../common/text.ts';
import type { Log, Logger } from '../model/log.ts';

const REPEAT_AFTER_MS = 3_600_000;
const MAX_TOPICS = 200;
const MAX_LINE = 2_000;
const MAX_EARLY = 20;

/** A log whose warnings the status can show too. */
export interface FollowedLog extends Log {
  /** Gives `follower` the first warnings, if nobody has had them yet, and each later one. It replaces any earlier follower. */
  follow(follower: (warning: string) => void): void;
}

/** Not OTel's `diag`, which is silent unless someone has turned it on. */
const STANDARD_ERROR: Logger = {
  warn: (message) => console.warn(message),
  debug: (message) => console.error(message),
};

export function createLog(logger: Logger | undefined, debug: boolean): FollowedLog {
  const warnedAtMs = new LRUCache<string, number>({ max: MAX_TOPICS });
  const early: string[] = [];
  let tell = (warning: string): void => {
    if (early.length < MAX_EARLY) early.push(warning);
  };
  const write = (level: keyof Logger, message: string): void => {
    try {
      (logger ?? STANDARD_ERROR)[level]?.(`[fallback-alert] ${printable(message, MAX_LINE)}`);
    } catch {
      // A broken logger leaves nowhere to report it, and must not reach the app.
    }
  };
  const warn = (message: string): void => {
    write('warn', message);
    tell(printable(message, MAX_LINE));
  };
  return {
    warn,
    warnOnce(topic, message) {
      if (Date.now() - (warnedAtMs.get(topic) ?? Number.NEGATIVE_INFINITY) < REPEAT_AFTER_MS) return;
      warnedAtMs.set(topic, Date.now());
      warn(message);
    },
    follow(follower) {
      tell = follower;
      for (const warning of early.splice(0)) follower(warning);
    },
    debug: debug ? (message) => write('debug', message) : undefined,
  };
}
