import type { Interest } from '../model/span.ts';
import { TextSet } from './strings.ts';

/** The engine's `Interest`, in a form that bytes can be matched against. */
export interface Wanted {
  readonly keys: TextSet;
  readonly names: TextSet;
  readonly interest: Interest;
}

export function wantedBy(interest: Interest): Wanted {
  return { keys: new TextSet(interest.keys), names: new TextSet(interest.names), interest };
}
