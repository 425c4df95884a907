import { loadPrices } from '../../incidents/prices.ts';
import type { Snapshot } from '../../incidents/snapshot.ts';
import { openThrottles } from '../../incidents/throttle.ts';
import { NEVER } from '../../incidents/time.ts';
import { Tracker } from '../../incidents/tracker.ts';
import type { Log } from '../../model/log.ts';
import type { AlertSettings } from '../../model/settings.ts';
import type { CallOutcome, FallbackSignal, Signal } from '../../model/signal.ts';
import { createMemoryState } from '../../store/memory.ts';

/** Calls and findings are put in the order of their times within half this many, which is more than a window of spans has. */
const MAX_WAITING = 80_000;
const MAX_INCIDENTS = 50_000;

type Waiting = { readonly atMs: number } & ({ readonly call: CallOutcome } | { readonly signal: FallbackSignal });

/** Finds the incidents in saved traces, with the rules of the live ones and the spans' own times for a clock. */
export class PostMortem {
  readonly #tracker: Tracker;
  readonly #log: Log;
  readonly #waiting: Waiting[] = [];
  readonly #resolved: Snapshot[] = [];
  #nowMs = 0;
  #wakeAt = NEVER;

  constructor(settings: AlertSettings, log: Log) {
    const now = (): number => this.#nowMs;
    const wakeAt = (at: number): void => {
      this.#wakeAt = Math.min(this.#wakeAt, at);
    };
    const state = createMemoryState(now);
    this.#log = log;
    this.#tracker = new Tracker({
      settings,
      state,
      log,
      throttles: openThrottles(state, settings, log),
      audience: { key: '', keyInFormat1: '' },
      clock: { now, wakeAt },
      events: { changed: (snapshot) => this.#keep(snapshot) },
    });
  }

  outcome(call: CallOutcome): void {
    const { service, environment, sampled, startMs, endMs, outcome, on, standsInFor, isSideCall } = call;
    // A copy with no more than the rules read, so that waiting keeps no trace alive.
    const { traceId = '', spanId = '', sessionKey = '', reason } = outcome === 'failed' ? call : {};
    const { usage, costUsd } = standsInFor ? call : {};
    // With no spread in it, since V8 would then give each copy a shape of its own, at four times the memory.
    const copy = {
      service,
      environment,
      traceId,
      spanId,
      sessionKey,
      sampled,
      startMs,
      endMs,
      outcome,
      on,
      standsInFor,
      isSideCall,
      isMove: false,
      after: undefined,
      turnId: '',
      isRootless: false,
      session: undefined,
      reason,
      usage,
      costUsd,
    };
    this.#add({ atMs: Math.floor(endMs), call: copy });
  }

  signal(signal: Signal): void {
    if (signal.type !== 'clarify') this.#add({ atMs: Date.parse(signal.finding.time), signal });
  }

  /** All the incidents, in the order that they began. Those that had not been resolved by the last call are open. */
  async finish(): Promise<Snapshot[]> {
    this.#play(this.#waiting.length);
    this.#tracker.sync(false);
    const incidents = [...this.#resolved, ...this.#tracker.incidents.all()];
    if (incidents.length > 0) await loadPrices();
    return incidents.sort((a, b) => a.firstMs - b.firstMs);
  }

  #add(waiting: Waiting): void {
    if (this.#waiting.push(waiting) >= MAX_WAITING) this.#play(MAX_WAITING / 2);
  }

  #play(count: number): void {
    this.#waiting.sort((a, b) => a.atMs - b.atMs);
    for (const waiting of this.#waiting.splice(0, count)) {
      while (this.#wakeAt <= waiting.atMs) {
        this.#nowMs = Math.max(this.#nowMs, this.#wakeAt);
        this.#wakeAt = NEVER;
        this.#tracker.tick();
      }
      this.#nowMs = Math.max(this.#nowMs, waiting.atMs);
      if ('call' in waiting) this.#tracker.outcome(waiting.call);
      else this.#tracker.signal(waiting.signal);
    }
  }

  #keep(snapshot: Snapshot): void {
    if (!snapshot.ending) return;
    if (this.#resolved.length < MAX_INCIDENTS) this.#resolved.push(snapshot);
    else
      this.#log.warnOnce('post-mortem', `There are over ${MAX_INCIDENTS} incidents, and the later ones are left out.`);
  }
}
