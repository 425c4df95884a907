import { inheritHistory, inheritIndex, inheritRoute } from './incidents.ts';
import { sessionFromFormat1, sessionFromFormat2 } from './lanes.ts';
import { type Audience, type Reading, readEither } from './sources.ts';
import { inheritCounted, inheritThrottle } from './throttles.ts';
import { inheritLog } from './told.ts';

/** Makes the record for a key from what earlier releases stored, if anything. Fields that it leaves out get their defaults. */
type Inherit = (key: string, audience: Audience) => Reading<object | undefined>;

/** By today's tables. */
export const INHERITS: Readonly<Partial<Record<string, Inherit>>> = {
  lane: inheritSession,
  allowance: inheritThrottle,
  counted: inheritCounted,
  health: inheritRoute,
  routes: inheritIndex,
  history: inheritHistory,
  told: inheritLog,
};

function* inheritSession(session: string): Reading<object | undefined> {
  const { second, first } = yield* readEither(['lane', session], ['lane', session]);
  return second ? sessionFromFormat2(second) : first ? sessionFromFormat1(first) : undefined;
}
