import type { Log } from '../model/log.ts';
import type { State, Table } from '../model/state.ts';
import type { History, IncidentRecord, RouteIndex, RouteRecord, Subject } from '../model/stored.ts';
import { marksOf, rankOf } from './incident.ts';
import { createRoute, isWaiting, mergeRoutes, openIn, review } from './lifecycle.ts';
import { isFromTheFuture, rewind, versionOf } from './rewind.ts';
import { KEPT_MS } from './timings.ts';

const MAX_ROUTES = 1000;
/** Making room means ranking them all, so room is made for many at once. */
const ROUTES_AFTER_ROOM = 900;
const MAX_ENDED = 200;

export interface BoardParts {
  readonly state: State;
  /** Names who hears of these incidents. Apps that share a store but alert elsewhere keep theirs apart. */
  readonly audience: string;
  readonly log: Log;
  readonly now: () => number;
  /** An incident has opened, changed its marks or ended, or another process may have changed one. */
  changed(ended?: IncidentRecord): void;
}

/** The records of all routes and the incidents that have ended, as this process last saw them. */
export class Board {
  readonly #parts: BoardParts;
  readonly #routes: Table<RouteRecord>;
  readonly #index: Table<RouteIndex>;
  readonly #history: Table<History>;
  /** The routes in the index, each with what ends its watch. */
  readonly #watched = new Map<string, () => void>();

  constructor(parts: BoardParts) {
    const { state, audience } = parts;
    const spec = { idleMs: KEPT_MS, watched: true, limit: 16 };
    this.#parts = parts;
    this.#routes = state.table<RouteRecord>({
      ...spec,
      name: 'health',
      limit: 2 * MAX_ROUTES,
      create: createRoute,
      merge: mergeRoutes,
      versionOf,
    });
    this.#index = state.table<RouteIndex>({
      ...spec,
      name: 'routes',
      create: () => ({ ids: [] }),
      merge: (shared, local) => Object.assign(shared, { ids: [...new Set([...shared.ids, ...local.ids])] }),
    });
    this.#history = state.table<History>({
      ...spec,
      name: 'history',
      create: () => ({ incidents: [] }),
      merge: (shared, local) => keep(shared, local.incidents, parts.now()),
    });
    this.#index.watch(audience, () => {
      this.#follow();
      parts.changed();
    });
    this.#history.watch(audience, () => parts.changed());
  }

  route(id: string): Readonly<RouteRecord> | undefined {
    return this.#routes.peek(id);
  }

  routes(): Readonly<RouteRecord>[] {
    return [...this.#watched.keys()].map((id) => this.#routes.peek(id)).filter((record) => record !== undefined);
  }

  open(): IncidentRecord[] {
    return this.routes()
      .map(openIn)
      .filter((incident) => incident !== undefined);
  }

  /** The open incidents and those that have ended. A route keeps its latest, so none is ever in neither place. */
  incidents(): IncidentRecord[] {
    const ended = this.#history.peek(this.#parts.audience)?.incidents ?? [];
    const all = [...ended, ...this.routes().flatMap(({ incident }) => incident ?? [])];
    return [...new Map(all.map((incident) => [incident.id, incident])).values()];
  }

  /** Runs a rule on a route's record, and then reviews its incident. */
  change<R>(subject: Subject, rule: (record: RouteRecord) => R, done?: (result: R, record: RouteRecord) => void): void {
    const now = this.#parts.now();
    this.#enter(subject.id);
    this.#routes.update(
      subject.id,
      (record) => {
        const before = standingOf(record);
        rewind(record, now);
        record.subject ??= subject;
        const result = rule(record);
        review(record, now);
        return { result, record, isNews: standingOf(record) !== before };
      },
      ({ result, record, isNews }) => {
        const ended = isNews && record.incident?.ending ? structuredClone(record.incident) : undefined;
        if (ended) this.#history.update(this.#parts.audience, (history) => keep(history, [ended], now), ignore);
        done?.(result, record);
        if (isNews) this.#parts.changed(ended);
      },
    );
  }

  /** Does what has come due. Returns whether anything still waits on the clock. */
  tick(): boolean {
    const now = this.#parts.now();
    const waiting = this.routes().filter((record) => isWaiting(record, now));
    for (const record of waiting) {
      // Tried on a copy first, since an update costs a round trip to Redis or a line in a file.
      const incident = record.incident && { ...record.incident, marks: { ...record.incident.marks } };
      const copy = { ...record, incident, hold: { ...record.hold } };
      if (openIn(record)) review(copy, now);
      const isDue = !openIn(record) || isFromTheFuture(record, now) || standingOf(copy) !== standingOf(record);
      if (record.subject && isDue) this.change(record.subject, ignore);
    }
    return waiting.length > 0;
  }

  /** Reads again what other replicas may have changed: the index, the history, and these routes or else all. */
  async refresh(ids?: readonly string[]): Promise<void> {
    const { state, audience } = this.#parts;
    if (!state.shared) return;
    for (const id of new Set(ids ?? this.#watched.keys())) this.#routes.update(id, ignore, ignore);
    this.#index.update(audience, ignore, () => this.#follow());
    this.#history.update(audience, ignore, ignore);
    await state.settled();
  }

  #enter(id: string): void {
    if (this.#watched.has(id)) return;
    const dropped = new Set(this.#watched.size >= MAX_ROUTES ? this.#sparest() : []);
    const enter = (index: RouteIndex): void => {
      if (dropped.size > 0) index.ids = index.ids.filter((one) => !dropped.has(one));
      if (!index.ids.includes(id)) index.ids.push(id);
    };
    for (const one of dropped) this.#unwatch(one);
    this.#watch(id);
    this.#index.update(this.#parts.audience, enter, () => this.#watch(id));
  }

  /** The least severe and longest idle. */
  #sparest(): string[] {
    this.#parts.log.warnOnce('routes', `Over ${MAX_ROUTES} routes are in use, so the least troubled are forgotten.`);
    const ranked = [...this.#watched.keys()].map((id) => {
      const record = this.#routes.peek(id);
      const incident = record && openIn(record);
      return { id, rank: incident ? rankOf(incident) : -1, at: record?.updatedAt ?? 0 };
    });
    ranked.sort((a, b) => b.rank - a.rank || b.at - a.at);
    return ranked.slice(ROUTES_AFTER_ROOM).map(({ id }) => id);
  }

  /** Watches the routes that other processes have entered, and none that they have dropped. */
  #follow(): void {
    const ids = new Set(this.#index.peek(this.#parts.audience)?.ids);
    for (const id of ids) this.#watch(id);
    for (const id of this.#watched.keys()) {
      if (ids.has(id)) continue;
      const record = this.#routes.peek(id);
      this.#unwatch(id, false);
      if (record && openIn(record)) this.#enter(id);
    }
  }

  #watch(id: string): void {
    if (!this.#watched.has(id))
      this.#watched.set(
        id,
        this.#routes.watch(id, () => this.#parts.changed()),
      );
  }

  #unwatch(id: string, forget = true): void {
    this.#watched.get(id)?.();
    this.#watched.delete(id);
    if (forget) this.#routes.forget?.(id);
  }
}

function ignore(): void {}

/** Differs when there is something new to tell. */
function standingOf({ incident }: Readonly<RouteRecord>): string {
  return incident ? `${incident.id} ${incident.ending ? '' : `open ${marksOf(incident)}`}` : '';
}

function keep(history: History, ended: readonly IncidentRecord[], now: number): void {
  const others = history.incidents.filter(({ id }) => !ended.some((one) => one.id === id));
  history.incidents = [...others, ...ended].filter(({ ending }) => now - (ending?.at ?? 0) < KEPT_MS).slice(-MAX_ENDED);
}
