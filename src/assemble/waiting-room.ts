import { LRUCache } from 'lru-cache';
import { withoutDuplicates } from './duplicates.ts';
import type { Gateways } from './gateways.ts';
import type { OutsideDuplicates } from './outside-duplicates.ts';
import { placeNode, rootOf } from './placement.ts';
import { ANCESTOR_WAIT_MS, byEnd, EXPORT_WAIT_MS } from './times.ts';
import { type CallSpan, type InFlight, NONE, type Trace } from './trace.ts';

/** Beyond these, calls are handed over with what is known so far. */
const MAX_TRACES = 20_000;
const MAX_CALLS_PER_TRACE = 200;

/** Holds calls whose lane, or whose duplicate, may be in a span still to come. The spans themselves are never held. */
export class WaitingRoom {
  readonly #now: () => number;
  readonly #gateways: Gateways;
  readonly #outside: OutsideDuplicates;
  readonly #inFlight: InFlight | undefined;
  readonly #traces = new Set<Trace>();
  /** Those whose root has ended, by session. */
  readonly #rooted = new LRUCache<string, Trace>({ maxSize: MAX_TRACES, sizeCalculation: () => 1 });

  constructor(now: () => number, gateways: Gateways, outside: OutsideDuplicates, inFlight: InFlight | undefined) {
    this.#now = now;
    this.#gateways = gateways;
    this.#outside = outside;
    this.#inFlight = inFlight;
  }

  get traces(): ReadonlySet<Trace> {
    return this.#traces;
  }

  /** Takes a trace's ready calls out of `trace.waiting`. With `force`, all are ready. */
  release(trace: Trace, force: boolean): CallSpan[] {
    const { waiting, passed } = trace;
    if (waiting.length === 0) return NONE;
    const impatient = force || waiting.length > MAX_CALLS_PER_TRACE;
    const isAlone = waiting.length + passed.length === 1;
    trace.dueMs = undefined;
    let someWait = false;
    for (const span of waiting) {
      this.#place(span, impatient);
      someWait ||= span.place.waits;
    }
    if (someWait && trace.roots) holdUnplaced(waiting);
    let calls = isAlone ? waiting : distinct(waiting, passed);
    if (!isAlone && (calls.some(hasCaller) || passed.some(hasCaller))) calls = this.#gateways.join(calls, passed);
    trace.waiting = someWait ? calls.filter(({ place }) => place.waits) : NONE;
    if (trace.waiting.length > 0) {
      this.#traces.add(trace);
      if (trace.roots && trace.session !== undefined) this.#rooted.set(trace.session, trace);
      return calls.filter(({ place }) => !place.waits);
    }
    if (this.#traces.size > 0 && this.#traces.delete(trace) && trace.session !== undefined) {
      if (this.#rooted.get(trace.session) === trace) this.#rooted.delete(trace.session);
    }
    return calls;
  }

  /** At most `limit` of the traces whose wait is over. */
  due(limit: number): Trace[] {
    const nowMs = this.#now();
    const due: Trace[] = [];
    for (const trace of this.#traces) if ((trace.dueMs ?? nowMs) <= nowMs && due.push(trace) >= limit) break;
    return due;
  }

  /** The traces that can wait no longer: the oldest when there are too many, and those that a later turn has overtaken. */
  pushedOut(ready: readonly CallSpan[]): Set<Trace> {
    const out = new Set<Trace>();
    for (const trace of this.#traces) {
      if (this.#traces.size - out.size <= MAX_TRACES) break;
      out.add(trace);
    }
    for (const next of ready) {
      const trace = this.#rooted.get(next.place.session ?? next.trace.session ?? '');
      const isOvertaken = (span: CallSpan): boolean => span.endMs < next.endMs && rootOf(span) !== undefined;
      if (trace && trace !== next.trace && trace.waiting.some(isOvertaken)) out.add(trace);
    }
    return out;
  }

  #place(span: CallSpan, impatient: boolean): void {
    if (span.isFolded) return;
    const root = rootOf(span);
    const place = placeNode(span.node, root?.node);
    span.place = place;
    const awaitsOtherSide = this.#gateways.awaitsOtherSide(span);
    const awaitsOwnSide = place.waits || this.#inFlight?.awaitsOpenSpan(span) === true;
    // An ancestor that has not come by the time of its root is most likely one that never ends.
    const isPatient = awaitsOwnSide && !root && !isPressing(span);
    const limitMs = isPatient ? ANCESTOR_WAIT_MS : EXPORT_WAIT_MS;
    place.waits =
      (awaitsOwnSide || awaitsOtherSide || this.#outside.mayCome(span)) && !impatient && this.#hasTime(span, limitMs);
    if (awaitsOtherSide && !place.waits && !impatient) this.#gateways.gaveUpOn(span);
  }

  #hasTime(span: CallSpan, limitMs: number): boolean {
    const nowMs = this.#now();
    span.waitUntilMs = Math.min(span.waitUntilMs ?? Number.POSITIVE_INFINITY, nowMs + limitMs);
    if (span.waitUntilMs <= nowMs) return false;
    span.trace.lookAgainBy(span.waitUntilMs);
    return true;
  }
}

/** An alert may depend on it. */
export function isPressing({ call, isUrgent }: CallSpan): boolean {
  return isUrgent || call.outcome === 'failed';
}

function hasCaller({ place }: CallSpan): boolean {
  return place.top?.caller !== undefined;
}

/** Duplicates are sought pair by pair, so a batch with a huge trace is taken in runs. Duplicates end close together. */
function distinct(waiting: CallSpan[], passed: readonly CallSpan[]): CallSpan[] {
  if (waiting.length <= MAX_CALLS_PER_TRACE) return withoutDuplicates(waiting, passed);
  const sorted = waiting.toSorted(byEnd);
  const runs = Array.from({ length: Math.ceil(sorted.length / MAX_CALLS_PER_TRACE) }, (_, index) =>
    sorted.slice(index * MAX_CALLS_PER_TRACE, (index + 1) * MAX_CALLS_PER_TRACE),
  );
  return runs.flatMap((run) => withoutDuplicates(run, passed));
}

/** The root came before some ancestors. A call with no agent may be the duplicate or the retry of one that waits for those. */
function holdUnplaced(spans: readonly CallSpan[]): void {
  const firstStartMs = Math.min(...spans.filter(({ place }) => place.waits).map(({ startMs }) => startMs));
  for (const { place, endMs } of spans) place.waits ||= place.agent === undefined && endMs > firstStartMs;
}
