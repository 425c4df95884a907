import type { Route } from '../model/finding.ts';
import type { Log } from '../model/log.ts';
import type { AlertSettings } from '../model/settings.ts';
import type { State, Table } from '../model/state.ts';
import { MAX_STAND_INS } from './impact.ts';
import type { RouteMeter, RouteMeters } from './meters.ts';
import type { Closing, Occasion } from './occasions.ts';
import type { RollUpSnapshot } from './roll-up.ts';
import { advanceRollUps, list, MAX_OPEN, type Roster, rosterSpec, unlist } from './roster.ts';
import { type RouteRecord, routeSpec } from './route-record.ts';
import { advance, type Progress, type RouteEvent, type RouteStep } from './rules.ts';
import { type Snapshot, snapshotOf } from './snapshot.ts';
import { storedRoute } from './subject.ts';
import { type Clock, MINUTE, NEVER, SECOND } from './time.ts';

/** While an incident is open, its route's answers are added to its record this often. */
const COUNT_MS = 5 * SECOND;
/** While an incident's calls go to other replicas, it is reread this often, in case the one that had them has died. */
const REREAD_MS = 5 * MINUTE;
const TOO_MANY_RECORDS = `Over ${routeSpec.limit} routes have had failed calls, so the oldest are forgotten, with any incident they had.`;

/** Something for the chat. With no `occasion` it is no new message, but newer counts for the last one. */
export type News = { readonly occasion?: Occasion } & (
  | { readonly type: 'incident'; readonly snapshot: Snapshot }
  | { readonly type: 'roll-up'; readonly snapshot: RollUpSnapshot }
);

export interface IncidentEvents {
  news?(news: News): void;
  /** An incident has opened, changed its level or been resolved, whatever the chat hears of it. */
  changed?(snapshot: Snapshot): void;
}

interface OpenIncidentsParts {
  readonly settings: AlertSettings;
  readonly state: State;
  readonly key: string;
  readonly meters: RouteMeters;
  readonly clock: Clock;
  readonly log: Log;
  readonly events: IncidentEvents;
}

type Done = (result: 'single' | 'counted' | 'dropped', snapshot?: Snapshot) => void;

/** Runs the rules on the stored records: for each event, and for the open incidents as time passes. */
export class OpenIncidents {
  readonly #parts: OpenIncidentsParts;
  readonly #routes: Table<RouteRecord>;
  readonly #roster: Table<Roster>;
  /** By the id of the subject: the incident as this process last saw it, and when to look again. */
  readonly #open = new Map<string, { snapshot: Snapshot; nextAt: number }>();
  #rollUpsAt = NEVER;

  constructor(parts: OpenIncidentsParts) {
    this.#parts = parts;
    this.#routes = parts.state.table({
      ...routeSpec,
      evicted: () => parts.log.warnOnce('route records', TOO_MANY_RECORDS),
    });
    this.#roster = parts.state.table(rosterSpec);
    this.#roster.watch(parts.key, () => this.#catchUp());
  }

  has(subjectId: string): boolean {
    return this.#open.has(subjectId);
  }

  all(): Snapshot[] {
    return [...this.#open].map(([subjectId, { snapshot }]) => this.latest(subjectId) ?? snapshot);
  }

  recordOf(subjectId: string): Readonly<RouteRecord> | undefined {
    return this.#routes.peek(this.#keyOf(subjectId));
  }

  /** A route's open incident, with the latest counts that this process has seen. */
  latest(subjectId: string): Snapshot | undefined {
    const record = this.recordOf(subjectId);
    return record && snapshotOf(record, this.#parts.settings.alertOn);
  }

  /** @param route The route as this event spells it. An incident keeps the spelling that it opened with. */
  advance(meter: RouteMeter, route: Route, event: RouteEvent, now: number, done?: Done): void {
    const { id } = meter.subject;
    if (this.#open.has(id) || this.#open.size < MAX_OPEN) {
      const { cause, service, environment } = meter.subject;
      const subject = { id, cause, service, environment, primary: storedRoute(route) };
      this.#step(id, { subject, answers: meter.take(), event, now }, done);
      return;
    }
    this.#parts.log.warnOnce('incidents', `${MAX_OPEN} incidents are open, so trouble on further routes is not told.`);
    done?.('dropped');
  }

  /** Call when a route's meter has answers again. */
  countSoon(subjectId: string): void {
    const { clock } = this.#parts;
    if (this.#open.has(subjectId) || this.#awaitsAnswer(subjectId)) clock.wakeAt(clock.now() + COUNT_MS);
  }

  /**
   * Stores the answers that follow a failed call on a route with no incident. Without them, another process would take a
   * few failures that were hours apart for an outage.
   *
   * @param mayEnd This process may be about to end, so a shared record that it has never read gets its answers too.
   */
  storeAnswers(mayEnd: boolean): void {
    const { clock, meters, state } = this.#parts;
    for (const meter of meters.all()) {
      const { id } = meter.subject;
      if (!meter.hasOwnAnswers || this.#open.has(id)) continue;
      if (this.#awaitsAnswer(id) || (mayEnd && state.shared && !this.recordOf(id)))
        this.#step(id, { answers: meter.takeOwn(), now: clock.now() });
    }
  }

  /** Looks at the incidents that are due, or have answers to count. When `closing`, at all of them. */
  review(closing?: Closing): void {
    const { clock, meters } = this.#parts;
    const now = clock.now();
    for (const [subjectId, { nextAt }] of [...this.#open]) {
      const meter = meters.byId(subjectId);
      if (closing || now >= nextAt || meter?.hasAnswers)
        this.#step(subjectId, { answers: meter?.take(), now, closing });
      else clock.wakeAt(nextAt);
    }
    const hasRollUps = Object.keys(this.#roster.peek(this.#parts.key)?.rollUps ?? {}).length > 0;
    if (now >= this.#rollUpsAt || (closing && hasRollUps)) this.#updateRoster(now, closing, () => {});
    else clock.wakeAt(this.#rollUpsAt);
  }

  /** The route's record ends with a failed call, as far as this process knows. */
  #awaitsAnswer(subjectId: string): boolean {
    return this.recordOf(subjectId)?.trouble?.answered === false;
  }

  /** The roster has changed elsewhere, or is from before this process. */
  #catchUp(): void {
    const { clock, meters, key } = this.#parts;
    const { open = {}, rollUps = {} } = this.#roster.peek(key) ?? {};
    const now = clock.now();
    for (const subjectId of new Set([...Object.keys(open), ...this.#open.keys()])) {
      const [listed, seen] = [open[subjectId], this.#open.get(subjectId)?.snapshot];
      if (listed?.id === seen?.id && listed?.serial === seen?.serial) continue;
      this.#step(subjectId, { answers: meters.byId(subjectId)?.take(), now });
    }
    if (Object.keys(rollUps).length > 0) this.#updateRoster(now, undefined, () => {});
  }

  #step(subjectId: string, step: Omit<RouteStep, 'alertOn'>, done?: Done): void {
    const { settings, events, key, log } = this.#parts;
    const { subject, answers, event, now, closing } = step;
    const seen = this.#open.get(subjectId)?.snapshot;
    const whole = { subject, answers, event, now, closing, seen, alertOn: settings.alertOn };
    this.#routes.update(
      this.#keyOf(subjectId),
      (record) => advance(record, whole),
      (progress) => {
        this.#follow(subjectId, progress, now);
        const { shares, snapshot, occasion, single, spoke, nextAt } = progress;
        if (!shares || !snapshot) {
          const isStale = nextAt === undefined && !event && this.#roster.peek(key)?.open[subjectId];
          if (isStale) this.#updateRoster(now, undefined, (roster) => unlist(roster, subjectId, now));
          done?.('counted');
          return;
        }
        if (snapshot.standIns.length > MAX_STAND_INS)
          log.warnOnce(
            'stand-ins',
            `Over ${MAX_STAND_INS} routes stand in for one, so the rest are counted but not named.`,
          );
        const speaks = single || occasion !== undefined;
        this.#updateRoster(
          now,
          undefined,
          (roster) => list(roster, snapshot, speaks, now),
          (hasOwnVoice) => {
            done?.(hasOwnVoice && single ? 'single' : 'counted', snapshot);
            if (hasOwnVoice && (occasion || (spoke && !speaks)))
              events.news?.({ type: 'incident', snapshot, occasion });
          },
        );
      },
    );
  }

  /** Keeps this process's list of open incidents, and tells of each change, whichever replica made it. */
  #follow(subjectId: string, { snapshot: made, nextAt, inLull }: Progress, now: number): void {
    const { clock, events, meters, state } = this.#parts;
    const seen = this.#open.get(subjectId)?.snapshot;
    const snapshot = made ?? (nextAt === undefined ? undefined : seen);
    if (seen && snapshot?.id !== seen.id) events.changed?.({ ...seen, ending: 'well', kind: 'recovery' });
    if (snapshot && nextAt !== undefined) {
      const at = state.shared && !inLull ? Math.min(nextAt, now + REREAD_MS) : nextAt;
      this.#open.set(subjectId, { snapshot, nextAt: at });
      clock.wakeAt(at);
    } else this.#open.delete(subjectId);
    if (meters.byId(subjectId)?.hasAnswers) this.countSoon(subjectId);
    const levelSeen = seen?.id === snapshot?.id ? seen?.level : undefined;
    if (snapshot && (snapshot.ending || snapshot.level !== levelSeen)) events.changed?.(snapshot);
  }

  #updateRoster<R>(
    now: number,
    closing: Closing | undefined,
    change: (roster: Roster) => R,
    done?: (result: R) => void,
  ): void {
    const { key, clock, events } = this.#parts;
    this.#roster.update(
      key,
      (roster) => ({ result: change(roster), rollUps: advanceRollUps(roster, now, closing) }),
      ({ result, rollUps }) => {
        done?.(result);
        this.#rollUpsAt = Math.min(...rollUps.map(({ nextAt }) => nextAt));
        clock.wakeAt(this.#rollUpsAt);
        for (const { snapshot, occasion } of rollUps)
          if (snapshot) events.news?.({ type: 'roll-up', snapshot, occasion });
      },
    );
  }

  #keyOf(subjectId: string): string {
    return this.#parts.key + subjectId;
  }
}
