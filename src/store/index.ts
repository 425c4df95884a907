import type { Log } from '../model/log.ts';
import type { StateSettings } from '../model/settings.ts';
import type { State } from '../model/state.ts';
import { memoryState } from './memory.ts';
import { createRedisState } from './redis.ts';

/** The state that the settings ask for. */
export function createState({ redis }: StateSettings, log: Log): State {
  return redis ? createRedisState(redis, log) : memoryState;
}
