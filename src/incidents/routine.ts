import { moveLabels } from '../common/route-labels.ts';
import type { Log } from '../model/log.ts';
import type { FallbackSignal } from '../model/signal.ts';
import type { Table } from '../model/state.ts';
import type { RouteMeter, RouteMeters } from './meters.ts';
import {
  FULL_ALERTS,
  findService,
  isRoutine,
  MAX_WATCHED,
  type Notice,
  noteAnswers,
  noteSwitch,
  noticeIsDue,
  type Switches,
} from './routine-rules.ts';
import { type Deployment, storedName } from './subject.ts';
import { type Clock, HOUR, NEVER, SECOND } from './time.ts';

const SYNC_MS = 15 * SECOND;
const NONE: Switches = { services: [] };

interface RoutineParts {
  readonly table: Table<Switches>;
  readonly key: string;
  readonly meters: RouteMeters;
  readonly clock: Clock;
  readonly log: Log;
  tell(notice: Notice): void;
}

/** Tells the switches of a healthy app with several models or servers from an outage that shows no failed call. */
export class Routine {
  readonly #parts: RoutineParts;
  /** How many of each watched route's answers the record already has, or must not get. */
  readonly #synced = new WeakMap<RouteMeter, number>();
  #syncAt = NEVER;

  constructor(parts: RoutineParts) {
    this.#parts = parts;
    parts.table.watch(parts.key, () => this.#keepSyncing());
  }

  holds({ finding, fromKey }: FallbackSignal): boolean {
    return isRoutine(findService(this.#switches, finding), fromKey, this.#newAnswers(finding, fromKey) > 0);
  }

  /** Notes a switch that alerted, or was held back. Most change nothing, and cost no update. */
  note({ finding, fromKey, toKey }: FallbackSignal, held: boolean): void {
    const { clock, meters, log } = this.#parts;
    const now = clock.now();
    const switching = findService(this.#switches, finding);
    const [from, to] = [fromKey, toKey].map((key) => switching?.routes.find((route) => route.key === key));
    const isKnown = switching && from && to && now - Math.min(from.seenAt, to.seenAt) < HOUR;
    if (isKnown && from.left === FULL_ALERTS && !(held ? noticeIsDue(switching, now) : switching.alerts < FULL_ALERTS))
      return;

    // Answers that a route gave before it was watched must not count for it.
    const unwatched = [!from && meters.find(finding, fromKey), !to && meters.find(finding, toKey)];
    for (const meter of unwatched) if (meter) this.#synced.set(meter, meter.total);
    if (!(from && to) && this.#switches.services.flatMap(({ routes }) => routes).length >= MAX_WATCHED)
      log.warnOnce('switches', `Over ${MAX_WATCHED} routes take part in switches, so the oldest are being forgotten.`);
    const [fromLabel, toLabel] = moveLabels(finding.from, finding.to);
    const move = {
      service: finding.service,
      environment: finding.environment,
      from: { key: fromKey, label: storedName(fromLabel) },
      to: { key: toKey, label: storedName(toLabel) },
    };
    this.#update((switches) => noteSwitch(switches, move, held, now));
  }

  tick(): void {
    if (this.#parts.clock.now() >= this.#syncAt) this.sync();
    else this.#parts.clock.wakeAt(this.#syncAt);
  }

  /** Adds this process's answers to the record. With none, it leaves the store alone. */
  sync(): void {
    const now = this.#parts.clock.now();
    const answers = new Map<RouteMeter | undefined, number>();
    for (const switching of this.#switches.services) {
      for (const { key } of switching.routes) {
        const [meter, count] = [this.#parts.meters.find(switching, key), this.#newAnswers(switching, key)];
        if (!meter || count === 0) continue;
        answers.set(meter, count);
        this.#synced.set(meter, meter.total);
      }
    }
    this.#syncAt = NEVER;
    this.#keepSyncing();
    const answersOf = (name: Deployment, key: string): number => answers.get(this.#parts.meters.find(name, key)) ?? 0;
    if (answers.size > 0) this.#update((switches) => noteAnswers(switches, answersOf, now));
  }

  get #switches(): Readonly<Switches> {
    return this.#parts.table.peek(this.#parts.key) ?? NONE;
  }

  #newAnswers(name: Deployment, key: string): number {
    const meter = this.#parts.meters.find(name, key);
    return meter ? meter.total - (this.#synced.get(meter) ?? 0) : 0;
  }

  #update(change: (switches: Switches) => Notice[]): void {
    this.#parts.table.update(this.#parts.key, change, (notices) => {
      this.#keepSyncing();
      for (const notice of notices) this.#parts.tell(notice);
    });
  }

  #keepSyncing(): void {
    if (this.#switches.services.length === 0) return;
    this.#syncAt = Math.min(this.#syncAt, this.#parts.clock.now() + SYNC_MS);
    this.#parts.clock.wakeAt(this.#syncAt);
  }
}
