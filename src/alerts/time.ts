import { messageOf } from '../common/text.ts';
import type { Log } from '../model/log.ts';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** One timer, set for the earliest time asked of it. It never keeps the process alive, and never throws into it. */
export class Alarm {
  readonly #log: Log;
  readonly #ring: () => void;
  #at = Number.POSITIVE_INFINITY;
  #timer: NodeJS.Timeout | undefined;
  #stopped = false;

  constructor(log: Log, ring: () => void) {
    this.#log = log;
    this.#ring = ring;
  }

  setFor(at: number): void {
    if (at >= this.#at || this.#stopped) return;
    clearTimeout(this.#timer);
    this.#at = at;
    const ring = (): void => {
      this.#at = Number.POSITIVE_INFINITY;
      try {
        this.#ring();
      } catch (error) {
        this.#log.warnOnce('alarm', `Alerting met an internal error, which is a bug: ${messageOf(error)}`);
      }
    };
    this.#timer = setTimeout(ring, Math.max(0, at - Date.now())).unref();
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#timer);
  }
}

export function duration(ms: number): string {
  if (ms < MINUTE) return `${Math.max(0, Math.round(ms / SECOND))} s`;
  const minutes = Math.round(ms / MINUTE);
  if (minutes < 60) return `${minutes} min`;
  return `${Math.floor(minutes / 60)} h${minutes % 60 === 0 ? '' : ` ${minutes % 60} min`}`;
}
