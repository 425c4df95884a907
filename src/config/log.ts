import { printable } from '../common/text.ts';
import type { Log, Logger } from '../model/log.ts';

const REPEAT_AFTER_MS = 3_600_000;
const MAX_TOPICS = 200;
const MAX_LINE = 2_000;

/** Not OTel's `diag`, which is silent unless someone has turned it on. */
const STANDARD_ERROR: Logger = {
  warn: (message) => console.warn(message),
  debug: (message) => console.error(message),
};

export function createLog(logger: Logger | undefined, debug: boolean): Log {
  const warnedAtMs = new Map<string, number>();
  const write = (level: keyof Logger, message: string): void => {
    try {
      (logger ?? STANDARD_ERROR)[level]?.(`[fallback-alert] ${printable(message, MAX_LINE)}`);
    } catch {
      // A broken logger leaves nowhere to report it, and must not reach the app.
    }
  };
  return {
    warn: (message) => write('warn', message),
    warnOnce(topic, message) {
      if (Date.now() - (warnedAtMs.get(topic) ?? Number.NEGATIVE_INFINITY) < REPEAT_AFTER_MS) return;
      if (warnedAtMs.size >= MAX_TOPICS) warnedAtMs.clear();
      warnedAtMs.set(topic, Date.now());
      write('warn', message);
    },
    debug: debug ? (message) => write('debug', message) : undefined,
  };
}
