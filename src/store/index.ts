import type { Log } from '../model/log.ts';
import type { StateSettings } from '../model/settings.ts';
import type { State } from '../model/state.ts';
import { FolderState } from './folder-state.ts';
import { memoryState } from './memory.ts';
import { createRedisState } from './redis.ts';

/** The state that the settings ask for. With both set, records go to Redis, and the folder is left to the stage's spool. */
export function createState({ redis, stateDir, ...settings }: StateSettings, log: Log): State {
  if (redis) return createRedisState(redis, log);
  return stateDir === undefined ? memoryState : new FolderState({ ...settings, stateDir }, log);
}
