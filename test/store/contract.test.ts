import { describe } from 'vitest';
import { memoryState } from '../../src/store/memory.ts';
import { stateContract } from '../support/state-contract.ts';
import { openFolder } from '../support/state-folder.ts';

describe('in memory', () => stateContract(() => memoryState));
describe('in a folder', () => stateContract(() => openFolder().state));
