/** When each item is due. Items that wait equally long come due in the order that they were set, so nothing is sorted. */
export class Deadlines<T> {
  /** By the length of their wait. */
  readonly #queues = new Map<number, Map<T, number>>();
  #size = 0;

  get size(): number {
    return this.#size;
  }

  set(item: T, nowMs: number, waitMs: number): void {
    this.delete(item);
    const queue = this.#queues.get(waitMs) ?? new Map<T, number>();
    this.#queues.set(waitMs, queue.set(item, nowMs + waitMs));
    this.#size++;
  }

  delete(item: T): void {
    for (const queue of this.#queues.values()) if (queue.delete(item)) this.#size--;
  }

  /** The item that has been due the longest. It stays until it is deleted or set again. */
  nextDue(nowMs: number): T | undefined {
    let next: [T, number] | undefined;
    for (const [first] of this.#queues.values()) if (first && first[1] <= (next?.[1] ?? nowMs)) next = first;
    return next?.[0];
  }

  oldest(): T | undefined {
    return this.nextDue(Number.POSITIVE_INFINITY);
  }
}
