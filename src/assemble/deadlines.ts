/**
 * When each item is due. Items that wait equally long come due in the order that they were set, so there is one queue
 * for each length of wait, and nothing is ever sorted or searched.
 */
export class Deadlines<T> {
  readonly #queues = new Map<number, Map<T, number>>();
  #size = 0;

  get size(): number {
    return this.#size;
  }

  set(item: T, nowMs: number, waitMs: number): void {
    this.delete(item);
    let queue = this.#queues.get(waitMs);
    if (!queue) {
      queue = new Map();
      this.#queues.set(waitMs, queue);
    }
    queue.set(item, nowMs + waitMs);
    this.#size++;
  }

  delete(item: T): void {
    for (const queue of this.#queues.values()) if (queue.delete(item)) this.#size--;
  }

  /** The item that has been due the longest. It stays until it is deleted or set again. */
  nextDue(nowMs: number): T | undefined {
    let next: T | undefined;
    let earliestMs = nowMs;
    for (const queue of this.#queues.values()) {
      const [item, dueMs = Number.NaN] = queue.entries().next().value ?? [];
      if (dueMs <= earliestMs) [next, earliestMs] = [item, dueMs];
    }
    return next;
  }

  oldest(): T | undefined {
    return this.nextDue(Number.POSITIVE_INFINITY);
  }
}
