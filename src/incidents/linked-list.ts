/** An entry of a short list in a record. For one or two entries, a link takes far less memory than an array or a dictionary. */
export interface Link<T> {
  readonly key: string;
  next: T | undefined;
}

export function find<T extends Link<T>>(first: T | undefined, key: string): T | undefined {
  return !first || first.key === key ? first : find(first.next, key);
}

/** Takes out the entry with this key, and returns the list's first entry. */
export function without<T extends Link<T>>(first: T | undefined, key: string): T | undefined {
  if (!first || first.key === key) return first?.next;
  first.next = without(first.next, key);
  return first;
}

/** Drops the entries past the first `limit`. True if there were any. */
export function cut<T extends Link<T>>(first: T | undefined, limit: number): boolean {
  if (!first?.next) return false;
  if (limit > 1) return cut(first.next, limit - 1);
  first.next = undefined;
  return true;
}
