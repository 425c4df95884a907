import { detached } from '../common/detached.ts';
import { messageOf } from '../common/text.ts';
import { DAY, NEVER } from '../incidents/time.ts';
import type { Log } from '../model/log.ts';

/** One timer, set for the earliest time asked of it. It never keeps the process alive, and never throws into it. */
export class Alarm {
  readonly #log: Log;
  readonly #ring: () => void;
  #at = NEVER;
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
      this.#at = NEVER;
      try {
        this.#ring();
      } catch (error) {
        this.#log.warnOnce('alarm', `Alerting met an internal error, which is a bug: ${messageOf(error)}`);
      }
    };
    // A delay too long for a timer would make it ring at once, again and again.
    const delayMs = Math.min(Math.max(0, at - Date.now()), DAY);
    this.#timer = detached(() => setTimeout(ring, delayMs).unref());
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#timer);
  }
}
