interface Entry<T> {
  readonly item: T;
  readonly dueMs: number;
  readonly queue: Queue<T>;
  earlier: Entry<T> | undefined;
  later: Entry<T> | undefined;
}

interface Queue<T> {
  readonly waitMs: number;
  first: Entry<T> | undefined;
  last: Entry<T> | undefined;
}

/**
 * When each item is due. Items that wait equally long come due in the order that they were set, so there is one linked
 * list for each length of wait, and nothing is ever sorted or searched.
 */
export class Deadlines<T> {
  readonly #queues: Queue<T>[] = [];
  readonly #entries = new Map<T, Entry<T>>();

  get size(): number {
    return this.#entries.size;
  }

  set(item: T, nowMs: number, waitMs: number): void {
    this.delete(item);
    let queue = this.#queues.find((one) => one.waitMs === waitMs);
    if (!queue) {
      queue = { waitMs, first: undefined, last: undefined };
      this.#queues.push(queue);
    }
    const entry: Entry<T> = { item, dueMs: nowMs + waitMs, queue, earlier: queue.last, later: undefined };
    if (queue.last) queue.last.later = entry;
    else queue.first = entry;
    queue.last = entry;
    this.#entries.set(item, entry);
  }

  delete(item: T): void {
    const entry = this.#entries.get(item);
    if (!entry) return;
    const { queue, earlier, later } = entry;
    if (earlier) earlier.later = later;
    else queue.first = later;
    if (later) later.earlier = earlier;
    else queue.last = earlier;
    entry.earlier = entry.later = undefined;
    this.#entries.delete(item);
  }

  /** The item that has been due the longest. It stays until it is deleted or set again. */
  nextDue(nowMs: number): T | undefined {
    let next: Entry<T> | undefined;
    for (const { first } of this.#queues) if (first && first.dueMs <= (next?.dueMs ?? nowMs)) next = first;
    return next?.item;
  }

  oldest(): T | undefined {
    return this.nextDue(Number.POSITIVE_INFINITY);
  }
}
