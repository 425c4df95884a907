import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { createLog } from '../../src/config/log.ts';
import { createState } from '../../src/store/index.ts';

/** The path of a state folder that does not exist yet. */
export function newFolder() {
  const parent = mkdtempSync(join(tmpdir(), 'state-'));
  onTestFinished(() => rmSync(parent, { recursive: true, force: true }));
  return join(parent, 'state');
}

export function folderWith(records) {
  const stateDir = newFolder();
  mkdirSync(stateDir);
  writeFileSync(join(stateDir, 'records.jsonl'), records);
  return stateDir;
}

/** A copy of the folder as `kill -9` would leave it at this moment, without its lock. */
export function killedCopy(stateDir) {
  const copy = newFolder();
  cpSync(stateDir, copy, { recursive: true, filter: (path) => !path.endsWith('lock') });
  return copy;
}

export function recordingLog() {
  const warnings = [];
  return { warnings, log: createLog({ warn: (line) => warnings.push(line) }, false) };
}

export function openFolder(stateDir = newFolder(), settings = {}) {
  const { log, warnings } = recordingLog();
  const state = createState({ stateDir, program: 'test', ...settings }, log);
  onTestFinished(() => state.close());
  return { state, stateDir, warnings, file: join(stateDir, 'records.jsonl') };
}
