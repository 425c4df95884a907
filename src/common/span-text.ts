/** A string that was cut from a request's body keeps the whole body alive, so whatever outlives a turn holds a copy. */
export function ownCopy<T extends string | undefined>(text: T): T {
  return (text && Buffer.from(text).toString()) as T;
}

/** A server's address or URL without its `user:password@`. A password may hold any character, even a slash. */
export function withoutLogin(address: string): string {
  const start = /^[a-z][\w+.-]{0,20}:\/\//i.exec(address)?.[0].length ?? 0;
  const end = address.lastIndexOf('@');
  const isInPath = /^[^:@/]*(:\d+)?\//.test(address.slice(start, Math.max(end, start)));
  return end < start || isInPath ? address : address.slice(0, start) + address.slice(end + 1);
}
