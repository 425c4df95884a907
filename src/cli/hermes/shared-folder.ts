// The stage's side of the folder that it shares with Hermes. integrations/hermes/local_stage.py gives the layout.
import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';

/** The paths of the export requests that are waiting, oldest first. */
export function requestsIn(folder: string): string[] {
  const names = namesIn(join(folder, 'spans')).filter((name) => name.endsWith('.json'));
  return names.sort().map((name) => join(folder, 'spans', name));
}

/** Whether a Hermes process with these settings is alive. The files of dead ones are removed. */
export function hasClient(folder: string, settingsId: string): boolean {
  const alive = namesIn(join(folder, 'clients')).filter((name) => {
    if (isAlive(Number(name.split('-')[1]))) return true;
    rmSync(join(folder, 'clients', name), { force: true });
    return false;
  });
  return alive.some((name) => name.startsWith(`${settingsId}-`));
}

function namesIn(path: string): string[] {
  try {
    return readdirSync(path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return [];
    throw error;
  }
}

/** Signal 0 only asks. A process that may not be signalled is another user's, which has taken the id over. */
function isAlive(pid: number): boolean {
  try {
    return pid > 0 && process.kill(pid, 0);
  } catch {
    return false;
  }
}
