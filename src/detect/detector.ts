import { ClarifyJudge } from '../clarify/judge.ts';
import { bounded } from '../dialects/reader.ts';
import type { Facts } from '../model/facts.ts';
import type { Log } from '../model/log.ts';
import type { LaneSettings } from '../model/settings.ts';
import type { SpanView } from '../model/span.ts';
import type { State } from '../model/state.ts';
import { RouteCache } from '../routes/route-cache.ts';
import { Lanes } from './lanes.ts';
import { placeNode, UNPLACED } from './placement.ts';
import { Reporter, type Sink } from './report.ts';
import { StrayTwins } from './stray-twins.ts';
import { byEnd, SLACK_MS } from './times.ts';
import { type Attempt, appended, type InFlight, type Root, type SpanNode, type Trace } from './trace.ts';
import { failoverInTrace } from './trace-failover.ts';
import { Turns } from './turns.ts';
import { WaitingRoom } from './waiting-room.ts';

/** How many of a trace's latest calls and roots are remembered. */
const MAX_REMEMBERED = 16;
/** How many of its calls are judged again when its session turns up late. */
const MAX_SESSIONLESS = 64;
const NO_ROOTS: readonly Root[] = [];

interface TurnEnd {
  readonly trace: Trace;
  readonly root: Root;
  readonly startMs: number;
  readonly endMs: number;
}

type Step = Attempt | TurnEnd;

export interface DetectorParts {
  readonly settings: LaneSettings;
  readonly state: State;
  readonly localState: State;
  readonly sink: Sink;
  readonly log: Log;
  readonly now: () => number;
  /** How long a failover that one trace shows by itself waits for its ancestors. Absent: as long as any verdict. */
  readonly quickWaitMs?: number;
  readonly inFlight?: InFlight;
  readonly siblingScopes: ReadonlySet<string>;
}

/** An ended span, and where it hangs. */
export interface Ended {
  readonly span: SpanView;
  readonly node: SpanNode;
  readonly trace: Trace;
  readonly sampled: boolean;
}

/** Decides when a trace's calls are ready to be judged, and in which order. It has no timer: the owner calls `tick`. */
export class Detector {
  readonly #parts: DetectorParts;
  readonly #clarify = new ClarifyJudge();
  readonly #routes = new RouteCache();
  readonly #reporter: Reporter;
  readonly #turns: Turns;
  readonly #lanes: Lanes;
  readonly #room: WaitingRoom;
  readonly #strays: StrayTwins;

  constructor(parts: DetectorParts) {
    this.#parts = parts;
    this.#reporter = new Reporter(parts.sink, parts.log);
    this.#strays = new StrayTwins(parts.siblingScopes, parts.inFlight);
    this.#room = new WaitingRoom(parts.now, parts.inFlight);
    this.#turns = new Turns(parts.now, parts.inFlight);
    this.#lanes = new Lanes({ ...parts, routes: this.#routes, turns: this.#turns, reporter: this.#reporter });
  }

  /** Something waits on the clock. */
  get busy(): boolean {
    return this.#room.traces.size > 0 || this.#turns.size > 0;
  }

  get trackedSessions(): number {
    return this.#lanes.tracked;
  }

  /** Takes in a span that has facts. Its call, if it is one, is judged by the next `settle` that finds it ready. */
  take({ span, node, trace, sampled }: Ended, facts: Facts): void {
    if (facts.session !== undefined && !facts.weakSession) trace.noteSession(facts.session);
    if (!facts.call) return;
    const { traceId, spanId, scope, startMs, endMs } = span;
    const attempt: Attempt = {
      service: serviceOf(span),
      environment: span.environment,
      traceId,
      spanId,
      endMs,
      sampled,
      node,
      trace,
      scope,
      dialect: facts.dialect,
      call: facts.call,
      startMs,
      place: UNPLACED,
      waitUntilMs: undefined,
      judged: false,
      quickAtMs: undefined,
      marked: undefined,
      reported: undefined,
    };
    trace.waiting = appended(trace.waiting, attempt);
    this.#strays.note(attempt);
  }

  takeRoot({ span, node, trace }: Ended): void {
    const root = { node, service: serviceOf(span), startMs: span.startMs, endMs: span.endMs, passed: false };
    trace.roots = appended(trace.roots, root, MAX_REMEMBERED);
  }

  /** For a span with facts and no call, once its batch is linked. A question's sends must come before it. */
  takeOther(ended: Ended): void {
    const { span, node, trace, sampled } = ended;
    if (this.#parts.siblingScopes.has(span.scope) && isMisplacedTurn(ended)) this.takeRoot(ended);
    const verdict = this.#clarify.see(span);
    if (!verdict) return;
    const { traceId, spanId, endMs } = span;
    const { session = trace.session, platform } = placeNode(node);
    this.#reporter.clarify(
      { service: serviceOf(span), environment: span.environment, traceId, spanId, endMs, sampled },
      verdict,
      {
        session,
        platform,
      },
    );
  }

  /** Judges what is ready in these traces, and ends their finished turns, in the order that it all happened. */
  settle(traces: Iterable<Trace>, force = false): void {
    const steps: Step[] = [];
    for (const trace of traces) this.#gather(trace, force, steps);
    if (this.#room.traces.size > 0) {
      const ready = steps.filter((step) => 'call' in step);
      for (const trace of this.#room.pushedOut(ready)) this.#gather(trace, true, steps);
    }
    if (steps.length > 1) steps.sort(byEnd);
    for (const step of steps) {
      if ('call' in step) this.#judge(step);
      else this.#turns.rootEnded(step.trace, step.root);
    }
  }

  /** `settle` for the SDK, where spans come one at a time and are already in order. */
  settleOne(trace: Trace): void {
    const ready = this.#release(trace, false);
    if (this.#room.traces.size > 0) this.settle(this.#room.pushedOut(ready), true);
    // The order of ending is truer than the rounded times. Only a failure whose span never ended is out of its place.
    if (ready.length > 1 && ready.some(hasFailed)) ready.sort(byEnd);
    for (const attempt of ready) this.#judge(attempt);
    for (const root of trace.roots ?? NO_ROOTS) if (!root.passed) this.#turns.rootEnded(trace, root);
  }

  /** Does what has come due. */
  tick(): void {
    const now = this.#parts.now();
    this.settle([...this.#room.traces].filter(({ dueMs = now }) => dueMs <= now));
    this.#turns.endDue();
  }

  /** Reports the failovers that were only waiting a moment for their session's name. */
  hurry(): void {
    for (const { waiting } of this.#room.traces) {
      for (const attempt of waiting) if (attempt.quickAtMs !== undefined) this.#lanes.reportFromTrace(attempt);
    }
  }

  /** No more spans will come: judges all that waits, with these traces, and ends every turn. */
  finish(traces: Iterable<Trace> = []): void {
    this.settle(new Set([...this.#room.traces, ...traces]), true);
    this.#turns.endAll();
  }

  #release(trace: Trace, force: boolean): Attempt[] {
    const ready = this.#room.release(trace, force);
    if (trace.waiting.length > 0) this.#watchForFailover(trace);
    if (!trace.sessionless) return ready;
    for (const { place } of ready) if (place.session !== undefined) trace.noteSession(place.session);
    return trace.session === undefined ? ready : [...trace.sessionless.splice(0), ...ready];
  }

  #gather(trace: Trace, force: boolean, steps: Step[]): void {
    const ready = this.#release(trace, force);
    for (const attempt of ready) steps.push(attempt);
    for (const root of trace.roots ?? NO_ROOTS) {
      if (root.passed) continue;
      if (ready.length > 0 || trace.openLanes?.size) steps.push(turnEnd(trace, root, ready));
      else root.passed = true;
    }
  }

  #judge(attempt: Attempt): void {
    if (this.#strays.has(attempt)) return;
    const { trace } = attempt;
    const again = attempt.judged;
    attempt.judged = true;
    if (!again) trace.judged = appended(trace.judged, attempt, MAX_REMEMBERED);
    if ((attempt.place.session ?? trace.session) === undefined) {
      trace.sessionless = appended(trace.sessionless, attempt, MAX_SESSIONLESS);
    }
    this.#lanes.judge(attempt, again);
  }

  /** A failover between two calls of one trace does not wait for the rest of it. */
  #watchForFailover(trace: Trace): void {
    const { quickWaitMs, inFlight, now } = this.#parts;
    if (quickWaitMs === undefined || !(trace.waiting.some(hasFailed) || trace.judged.some(hasFailed))) return;
    for (const attempt of trace.waiting) {
      const found = attempt.reported ? undefined : failoverInTrace(attempt, this.#routes);
      if (!found) continue;
      // A batch's span is leaving now. In the SDK the span that is waited for has yet to pass, and is the better one.
      if (!inFlight) this.#reporter.mark(found.move, attempt);
      attempt.quickAtMs ??= now() + quickWaitMs;
      if (attempt.quickAtMs <= now()) this.#lanes.reportFromTrace(attempt);
      else trace.lookAgainBy(attempt.quickAtMs);
    }
  }
}

/** LangChain makes its spans on one shared queue, so a request's whole tree may land below an earlier one's root. */
function isMisplacedTurn({ span, node, trace }: Ended): boolean {
  if (node.parent?.state !== 'ended' || node.parent.facts()?.dialect === node.facts()?.dialect) return false;
  return trace.roots?.some((root) => root.endMs <= span.startMs + SLACK_MS) === true;
}

function hasFailed({ call }: Attempt): boolean {
  return call.outcome === 'failed';
}

function serviceOf({ service }: SpanView): string {
  return bounded(service) ?? service;
}

/** A root's end comes after its calls, even where rounding says otherwise. */
function turnEnd(trace: Trace, root: Root, calls: readonly Attempt[]): TurnEnd {
  const end = { trace, root, startMs: root.startMs, endMs: root.endMs };
  for (const { startMs, endMs } of calls) {
    if (startMs > root.endMs + SLACK_MS) continue;
    end.startMs = Math.max(end.startMs, startMs);
    end.endMs = Math.max(end.endMs, endMs);
  }
  return end;
}
