import type { Call } from '../assemble/call.ts';
import type { FailureReason, FallbackKind } from '../model/finding.ts';
import type { LaneSettings } from '../model/settings.ts';
import type { KnownRoute } from '../routes/routes.ts';
import type { CallNote, Lane, SessionRecord } from './record.ts';
import { sameLane } from './usual.ts';

/** A finding, or with `still` the repeat of one, in a lane's own terms. */
export interface Change {
  readonly type: 'found' | 'still';
  readonly kind: FallbackKind;
  readonly lane: Lane;
  readonly from: KnownRoute;
  readonly to: KnownRoute;
  /** The usual route that this is about. */
  readonly primary: KnownRoute;
  readonly reason: FailureReason | undefined;
  readonly about: CallNote & Partial<Pick<Call, 'finishReason' | 'duplicates'>>;
  /** For a switch found at the end of a turn: the calls that prove to have stood in. */
  standIns?: readonly Call[];
}

/** What the rules work on. They edit `session` and add to `changes`, and do nothing else, so they may run again on a copy. */
export interface Judging {
  readonly session: SessionRecord;
  readonly settings: LaneSettings;
  readonly nowMs: number;
  changes: readonly Change[];
}

/** The call that is being judged. */
export interface JudgingCall extends Judging {
  readonly call: Call;
  readonly lane: Lane;
  /** The earlier calls of its turn, in any lane. */
  readonly turn: readonly Call[];
}

/** What the rules make of one call. */
export interface Ruling {
  /** For the debug log. */
  readonly why: string;
  /** The primary in whose place the call was made. */
  readonly standsInFor?: KnownRoute | undefined;
  /** Its stand-in came of a switch. */
  readonly isMove?: boolean;
  /** The route that a failure is taken to be on, where its span names none. */
  readonly due?: KnownRoute | undefined;
  readonly isSideCall?: boolean;
}

/** The earlier calls of its turn in its lane. */
export function earlierOf({ call, turn }: JudgingCall): Call[] {
  return turn.filter((other) => other.session === call.session && sameLane(other, call));
}
