import { createHash } from 'node:crypto';
import { ownCopy, withoutLogin } from '../common/span-text.ts';

const MAX_NAME = 200;

/** Cuts a name that is too long to keep. The digest keeps two such names apart. */
export function bounded(name: string | undefined): string | undefined {
  if (typeof name !== 'string') return undefined;
  if (name.length <= MAX_NAME) return name;
  const digest = createHash('sha256').update(name).digest('hex').slice(0, 16);
  // The cut could take away the `@` that shows a password for what it is.
  return ownCopy(`${withoutLogin(name).slice(0, MAX_NAME - 17)}…${digest}`);
}
