import type { Board } from '../../incidents/board.ts';
import { loadPrices } from '../../incidents/prices.ts';
import { TICK_MS } from '../../incidents/timings.ts';
import { Tracker } from '../../incidents/tracker.ts';
import type { Log } from '../../model/log.ts';
import type { Request } from '../../model/request.ts';
import type { AlertSettings } from '../../model/settings.ts';
import type { FallbackSignal, Signal } from '../../model/signal.ts';
import type { IncidentRecord } from '../../model/stored.ts';
import { withoutLogin } from '../../status/journal.ts';
import { statusPage } from '../../status/page.ts';
import { emptyJournal, statusOf } from '../../status/status.ts';
import { createMemoryState } from '../../store/memory.ts';

/** Requests and findings are put in the order of their times within half this many, which is a window of spans. */
const MAX_WAITING = 40_000;
const MAX_INCIDENTS = 50_000;
/** With no call between, the clock moves on in at most this many steps. */
const MAX_IDLE_TICKS = 50;

type Waiting = { readonly atMs: number } & ({ readonly request: Request } | { readonly signal: FallbackSignal });

/** Finds the incidents in saved traces, with the rules of the live ones and the spans' own times for a clock. */
export class PostMortem {
  readonly #board: Board;
  readonly #jaegerUrl: string | undefined;
  readonly #tracker: Tracker;
  readonly #log: Log;
  readonly #waiting: Waiting[] = [];
  readonly #ended: IncidentRecord[] = [];
  #nowMs = 0;
  #tickedMs = 0;

  constructor({ maxSessions, jaegerUrl }: AlertSettings, log: Log) {
    const now = (): number => this.#nowMs;
    const changed = (ended?: IncidentRecord): void => ended && this.#keep(ended);
    this.#log = log;
    this.#tracker = new Tracker({ maxSessions, state: createMemoryState(now), log, audience: '', now, changed });
    this.#board = this.#tracker.board;
    this.#jaegerUrl = jaegerUrl && withoutLogin(jaegerUrl);
  }

  request(request: Request): void {
    this.#add({ atMs: Math.floor(request.call.endMs), request: { ...request, waitedMs: 0 } });
  }

  signal(signal: Signal): void {
    if (signal.type !== 'clarify') this.#add({ atMs: Date.parse(signal.finding.time), signal });
  }

  /** All the incidents, in the order that they began. Those that had not ended by the last call are open. */
  async finish(): Promise<IncidentRecord[]> {
    this.#play(this.#waiting.length);
    this.#tracker.flush();
    const incidents = [...this.#ended, ...this.#board.open()];
    if (incidents.length > 0) await loadPrices();
    return incidents.sort((a, b) => (a.impact.firstAt ?? 0) - (b.impact.firstAt ?? 0));
  }

  /** The status page as it stood at the last call. `incidents` are those that `finish` gave. */
  page(incidents: readonly IncidentRecord[], warnings: readonly string[]): string {
    const journal = { ...emptyJournal(), jaegerUrl: this.#jaegerUrl };
    const status = statusOf([{ routes: this.#board.routes(), incidents, journal, told: () => undefined }], this.#nowMs);
    return statusPage({ ...status, warnings }, 'scan');
  }

  #add(waiting: Waiting): void {
    if (this.#waiting.push(waiting) >= MAX_WAITING) this.#play(MAX_WAITING / 2);
  }

  #play(count: number): void {
    this.#waiting.sort((a, b) => a.atMs - b.atMs);
    for (const waiting of this.#waiting.splice(0, count)) {
      this.#passTime(waiting.atMs);
      if ('request' in waiting) this.#tracker.request(waiting.request);
      else this.#tracker.finding(waiting.signal);
    }
  }

  #passTime(untilMs: number): void {
    const stepMs = Math.max(TICK_MS, (untilMs - this.#tickedMs) / MAX_IDLE_TICKS);
    while (untilMs - this.#tickedMs >= TICK_MS) {
      this.#tracker.flush();
      this.#tickedMs = Math.min(Math.ceil(this.#tickedMs + stepMs), untilMs);
      this.#nowMs = Math.max(this.#nowMs, this.#tickedMs);
      if (!this.#tracker.tick()) this.#tickedMs = untilMs;
    }
    this.#nowMs = Math.max(this.#nowMs, untilMs);
  }

  #keep(incident: IncidentRecord): void {
    if (this.#ended.length < MAX_INCIDENTS) this.#ended.push(incident);
    else
      this.#log.warnOnce('post-mortem', `There are over ${MAX_INCIDENTS} incidents, and the later ones are left out.`);
  }
}
