import type { CallOutcome } from '../model/signal.ts';
import { digest } from './digest.ts';
import { addStandIn, type StandInWork, standInOf } from './impact.ts';
import { MAX_SLOTS, slotStart, type TimeSlot } from './recent-calls.ts';
import { type Deployment, type Subject, storedName } from './subject.ts';

export const MAX_ROUTES = 2000;

/** The answers that one process has seen since it last added them to a route's record. */
export interface Answers {
  readonly slots: readonly TimeSlot[];
  readonly calls: number;
  readonly ms: number;
  /** The end of the route's latest answer, and of a stand-in's. Zero if there was none. */
  readonly ownMs: number;
  readonly standInMs: number;
  readonly standIns: readonly StandInWork[];
}

/** Counts one route's answers in this process. A healthy call changes a few numbers here, and touches no record. */
export class RouteMeter {
  readonly subject: Omit<Subject, 'primary'>;
  /** All of the route's answers so far. */
  total = 0;
  /** Pairs of a slot's start and its answers, in no order. */
  readonly #slots = new Float64Array(2 * MAX_SLOTS);
  #latestSlot = 0;
  #calls = 0;
  #ms = 0;
  #ownMs = 0;
  #standInMs = 0;
  #standIns: StandInWork[] = [];

  constructor({ service, environment }: Deployment, key: string) {
    this.subject = {
      id: digest(service, environment, key),
      cause: digest(environment, key),
      service: storedName(service),
      environment: environment && storedName(environment),
    };
  }

  get hasAnswers(): boolean {
    return this.#calls > 0 || this.#standIns.length > 0;
  }

  get hasOwnAnswers(): boolean {
    return this.#calls > 0;
  }

  answered(at: number, ms: number): void {
    this.total += 1;
    this.#calls += 1;
    if (ms > 0) this.#ms += ms;
    if (at > this.#ownMs) this.#ownMs = at;
    const start = slotStart(at);
    const slots = this.#slots;
    if (slots[this.#latestSlot] !== start) this.#latestSlot = this.#slotFor(start);
    slots[this.#latestSlot + 1] = (slots[this.#latestSlot + 1] ?? 0) + 1;
  }

  stoodIn(call: CallOutcome, at: number): void {
    this.#standInMs = Math.max(this.#standInMs, at);
    addStandIn(this.#standIns, standInOf(call));
  }

  /** For calls that proved to be part of a routine switch, and so of no incident. */
  dropStandIns(): void {
    this.#standIns = [];
  }

  take(): Answers {
    const answers = { ...this.takeOwn(), standInMs: this.#standInMs, standIns: this.#standIns };
    this.#standInMs = 0;
    this.#standIns = [];
    return answers;
  }

  /** Leaves the stand-ins' answers for the finding that they belong to. */
  takeOwn(): Answers {
    const slots: TimeSlot[] = [];
    for (let index = 0; this.#calls > 0 && index < this.#slots.length; index += 2) {
      const [start = 0, count = 0] = [this.#slots[index], this.#slots[index + 1]];
      if (count > 0) slots.push([start, count, 0, 0]);
    }
    const [calls, ms, ownMs] = [this.#calls, Math.round(this.#ms), this.#ownMs];
    this.#slots.fill(0);
    this.#calls = this.#ms = this.#ownMs = 0;
    return { slots, calls, ms, ownMs, standInMs: 0, standIns: [] };
  }

  /** Finds the slot, or else makes it in the place of the oldest. */
  #slotFor(start: number): number {
    const slots = this.#slots;
    let oldest = 0;
    for (let index = 0; index < slots.length; index += 2) {
      if (slots[index] === start) return index;
      if ((slots[index] ?? 0) < (slots[oldest] ?? 0)) oldest = index;
    }
    slots[oldest] = start;
    slots[oldest + 1] = 0;
    return oldest;
  }
}

/** The meters of one process. Finding one joins no strings, since every call does it. */
export class RouteMeters {
  readonly #byService = new Map<string, Map<string | undefined, Map<string, RouteMeter>>>();
  readonly #byId = new Map<string, RouteMeter>();
  readonly #whenFull: () => (meter: RouteMeter) => boolean;

  /** `whenFull` is called past `MAX_ROUTES`, and says which meters must stay. */
  constructor(whenFull: () => (meter: RouteMeter) => boolean) {
    this.#whenFull = whenFull;
  }

  find(place: Deployment, routeKey: string): RouteMeter | undefined {
    return this.#byService.get(place.service)?.get(place.environment)?.get(routeKey);
  }

  byId(subjectId: string): RouteMeter | undefined {
    return this.#byId.get(subjectId);
  }

  all(): Iterable<RouteMeter> {
    return this.#byId.values();
  }

  of(place: Deployment, routeKey: string): RouteMeter {
    return this.find(place, routeKey) ?? this.#add(place, routeKey);
  }

  #add(place: Deployment, routeKey: string): RouteMeter {
    if (this.#byId.size >= MAX_ROUTES) this.#keepOnly(this.#whenFull());
    const meter = new RouteMeter(place, routeKey);
    const environments = this.#byService.get(place.service) ?? new Map<string | undefined, Map<string, RouteMeter>>();
    const routes = environments.get(place.environment) ?? new Map<string, RouteMeter>();
    this.#byService.set(place.service, environments.set(place.environment, routes.set(routeKey, meter)));
    this.#byId.set(meter.subject.id, meter);
    return meter;
  }

  #keepOnly(stays: (meter: RouteMeter) => boolean): void {
    for (const [service, environments] of this.#byService) {
      for (const [environment, routes] of environments) {
        for (const [key, meter] of routes) {
          if (stays(meter)) continue;
          routes.delete(key);
          this.#byId.delete(meter.subject.id);
        }
        if (routes.size === 0) environments.delete(environment);
      }
      if (environments.size === 0) this.#byService.delete(service);
    }
  }
}
