import { detached } from '../common/detached.ts';

/** The updates that were made between two calls of `settled`, with those that they led to. */
export interface Cohort {
  unfinished: number;
  onSettled?: () => void;
}

/** Counts unfinished updates in the order they came, so that a flush need not wait for those of later requests. */
export class PendingUpdates {
  #size = 0;
  /** Oldest first. Someone waits for each. */
  readonly #closed: Cohort[] = [];
  #open: Cohort = { unfinished: 0 };
  /** Set while an update's `done` callback runs. */
  #finishing: Cohort | undefined;

  get size(): number {
    return this.#size;
  }

  add(): Cohort {
    const cohort = this.#finishing ?? this.#open;
    cohort.unfinished += 1;
    this.#size += 1;
    return cohort;
  }

  /** Runs `done`, and counts the updates that it starts with the one that has finished. */
  finish(cohort: Cohort, done: () => void): void {
    const outer = this.#finishing;
    this.#finishing = cohort;
    try {
      done();
    } finally {
      this.#finishing = outer;
      cohort.unfinished -= 1;
      this.#size -= 1;
      while (this.#closed[0]?.unfinished === 0) this.#closed.shift()?.onSettled?.();
    }
  }

  async settled(): Promise<void> {
    if (this.#size === 0) return;
    const cohort = this.#open;
    this.#closed.push(cohort);
    this.#open = { unfinished: 0 };
    // The connection does not keep the process alive, so this does.
    const keepAlive = detached(() => setInterval(() => {}, 1000));
    await new Promise<void>((resolve) => {
      cohort.onSettled = resolve;
    });
    clearInterval(keepAlive);
  }
}
