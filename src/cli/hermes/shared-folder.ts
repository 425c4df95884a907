import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';

/** The stage's side of the folder that it shares with Hermes. integrations/hermes/local_stage.py gives the layout. */
export class SharedFolder {
  readonly #path: string;
  readonly #settingsId: string;

  constructor(path: string, settingsId: string) {
    this.#path = path;
    this.#settingsId = settingsId;
  }

  /** The paths of the export requests that are waiting, oldest first. */
  requests(): string[] {
    const names = this.#list('spans').filter((name) => name.endsWith('.json'));
    return names.sort().map((name) => join(this.#path, 'spans', name));
  }

  /** Whether a Hermes process with this stage's settings is alive. The files of dead ones are removed. */
  hasClient(): boolean {
    const alive = this.#list('clients').filter((name) => {
      if (isAlive(Number(name.split('-')[1]))) return true;
      rmSync(join(this.#path, 'clients', name), { force: true });
      return false;
    });
    return alive.some((name) => name.startsWith(`${this.#settingsId}-`));
  }

  #list(subfolder: string): string[] {
    try {
      return readdirSync(join(this.#path, subfolder));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ENOENT') return [];
      throw error;
    }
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
