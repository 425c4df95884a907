import { messageOf } from '../common/text.ts';
import { incidentOf, type Snapshot } from '../incidents/snapshot.ts';
import type { IncidentBoard, IncidentState } from '../model/incident.ts';
import type { Log } from '../model/log.ts';
import { link } from './wording/labels.ts';

/** Shows the incidents to those who follow them outside the chat. */
export class Board implements IncidentBoard {
  readonly #snapshots: () => readonly Snapshot[];
  readonly #jaegerUrl: string | undefined;
  readonly #log: Log;
  readonly #listeners: ((state: IncidentState) => void)[] = [];

  constructor(snapshots: () => readonly Snapshot[], jaegerUrl: string | undefined, log: Log) {
    this.#snapshots = snapshots;
    this.#jaegerUrl = jaegerUrl;
    this.#log = log;
  }

  open(): IncidentState[] {
    return this.#snapshots().map((snapshot) => this.#stateOf(snapshot));
  }

  watch(listener: (state: IncidentState) => void): void {
    this.#listeners.push(listener);
  }

  changed(snapshot: Snapshot): void {
    for (const listener of this.#listeners) {
      try {
        listener(this.#stateOf(snapshot));
      } catch (error) {
        this.#log.warnOnce('board', `Following an incident met an internal error, which is a bug: ${messageOf(error)}`);
      }
    }
  }

  #stateOf(snapshot: Snapshot): IncidentState {
    const { trace } = snapshot;
    return { incident: incidentOf(snapshot), ...(trace?.sampled && { trace: link(trace, this.#jaegerUrl) }) };
  }
}
