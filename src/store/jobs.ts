import { setImmediate as nextTurn } from 'node:timers/promises';
import { detached } from '../common/detached.ts';

/** Work that yields after each few milliseconds of it, or yields a promise to wait for. Neither may fail. */
export type Job<Result = void> = Generator<Promise<unknown> | undefined, Result>;

/** Runs jobs one after another, and lets the app's own work in between their steps. A job of one step is done at once. */
export class Jobs {
  readonly #queue: { readonly job: Job; readonly onDone: () => void }[] = [];
  #stepping = false;

  run(job: Job): Promise<void> {
    return new Promise((onDone) => {
      if (this.#queue.push({ job, onDone }) === 1) void detached(() => this.#work());
    });
  }

  /** Does all that is left without waiting for anything, as a process that exits must. */
  finish(): void {
    if (this.#stepping) return;
    for (const { job } of this.#queue) while (!this.#step(job).done);
  }

  async #work(): Promise<void> {
    for (let [first] = this.#queue; first; [first] = this.#queue) {
      const step = this.#step(first.job);
      if (step.done) this.#queue.shift()?.onDone();
      else await (step.value ?? nextTurn());
    }
  }

  #step(job: Job): ReturnType<Job['next']> {
    this.#stepping = true;
    const step = job.next();
    this.#stepping = false;
    return step;
  }
}
