import { SLACK_MS } from '../common/clock-slack.ts';
import type { BlindSpots } from '../dialects/blind-spots.ts';
import { CLARIFY_SPAN_NAMES, isClarifySend } from '../dialects/clarify.ts';
import { bounded } from '../dialects/names.ts';
import type { SpanReader } from '../dialects/reader.ts';
import type { CallFacts } from '../model/dialect.ts';
import type { SpanRef, SpanView } from '../model/span.ts';
import { RouteCache } from '../routes/route-cache.ts';
import type { Call, CallSink } from './call.ts';
import { serviceOf, toCallSpan } from './call-span.ts';
import { Causes } from './causes.ts';
import { Gateways } from './gateways.ts';
import { OutsideDuplicates } from './outside-duplicates.ts';
import { placeNode, rootOf, spansTurn } from './placement.ts';
import { callsToPreview, hasTrouble, isPreviewedElsewhere } from './preview.ts';
import { Silences } from './silences.ts';
import { arrange, rootEnd, type Step } from './steps.ts';
import { byEnd, EXPORT_WAIT_MS } from './times.ts';
import { isUnanswered, toCall } from './to-call.ts';
import { appended, type CallSpan, type EndedSpan, type InFlight, NONE, type Trace } from './trace.ts';
import { Turns } from './turns.ts';
import { isPressing, WaitingRoom } from './waiting-room.ts';

/** How many of a trace's latest calls and roots are remembered. */
const MAX_REMEMBERED = 16;
/** How many of its calls are handed over again when its session turns up late. */
const MAX_SESSIONLESS = 64;

export interface AssemblerParts {
  readonly sink: CallSink;
  /** Takes each clarify span, with the session and platform of its ancestors. A question's sends come before it. */
  readonly onClarify: (span: SpanView, where: SpanRef & { session?: string; platform?: string }) => void;
  /** Told at once of each span that is a call or a question. */
  readonly onRecognized: (traceId: string) => void;
  readonly now: () => number;
  /** For saved traces: moves the clock to the end of each span as its turn comes. */
  readonly setClock?: (nowMs: number) => void;
  readonly inFlight?: InFlight;
  readonly siblingScopes: ReadonlySet<string>;
}

/** What a way in needs, to feed the assembler. */
export interface Feed {
  readonly reader: SpanReader;
  readonly assembler: Assembler;
  readonly blindSpots: BlindSpots;
}

/** Makes calls and turn ends of ended spans, whichever way they came in. It has no timer: its owner calls `tick`. */
export class Assembler {
  readonly #parts: AssemblerParts;
  readonly #routes = new RouteCache();
  readonly #causes = new Causes();
  readonly #gateways = new Gateways();
  readonly #turns: Turns;
  readonly #room: WaitingRoom;
  readonly #outside: OutsideDuplicates;
  readonly #silences = new Silences();
  /** The traces with news since the last `settle`. */
  #changed: Trace[] = NONE;

  constructor(parts: AssemblerParts) {
    this.#parts = parts;
    this.#outside = new OutsideDuplicates(parts.siblingScopes, parts.inFlight);
    this.#room = new WaitingRoom(parts.now, this.#gateways, this.#outside, parts.inFlight);
    this.#turns = new Turns(parts.sink, parts.now, parts.inFlight);
  }

  /** Something waits on the clock. */
  get busy(): boolean {
    return this.#room.traces.size > 0 || this.#turns.watched > 0;
  }

  /** Takes in spans that are linked already. `touched` are traces that gained an ancestor which says nothing itself. */
  add(spans: readonly EndedSpan[], touched: Iterable<Trace> = NONE): void {
    let clarify: EndedSpan[] = NONE;
    for (const ended of spans) {
      const { span, facts, node, trace } = ended;
      if (facts?.session !== undefined && !facts.weakSession) trace.noteSession(facts.session);
      if (facts?.cause) this.#causes.add(serviceOf(span), span.startMs, facts.cause);
      if (facts?.call) this.#addCall(ended, facts.dialect, facts.call);
      else if (facts && CLARIFY_SPAN_NAMES.includes(span.name)) clarify = appended(clarify, ended);
      if (node.parent ? facts?.role === 'turn' || this.#isMisplacedRoot(ended) : spansTurn(node)) {
        const root = { node, service: serviceOf(span), startMs: span.startMs, endMs: span.endMs, passed: false };
        trace.roots = appended(trace.roots, root, MAX_REMEMBERED);
      }
      this.#list(trace);
    }
    for (const trace of touched) this.#list(trace);
    if (clarify.length > 0) this.#passClarify(clarify);
  }

  /** Hands over what has become ready, in the order that it happened. */
  settle(): void {
    const changed = this.#changed;
    this.#changed = NONE;
    if (changed.length > 0) this.#settle(changed, false);
  }

  /** Does what has come due, for at most `limit` traces and as many turns. Returns whether more is due. */
  tick(limit = Number.POSITIVE_INFINITY): boolean {
    const due = this.#room.due(limit);
    this.#settle(due, false);
    return this.#turns.endDue(limit) || due.length >= limit;
  }

  /** Hands over the failovers that were only waiting a moment for their session's name. */
  hurry(): void {
    const traces = [...this.#room.traces].filter(({ waiting }) => waiting.some(({ isUrgent }) => isUrgent));
    for (const { waiting } of traces) for (const span of waiting.filter(isPressing)) span.waitUntilMs = 0;
    this.#settle(traces, false);
  }

  /** No more spans will come: hands over all that waits, and ends every turn that is over. */
  finish(): void {
    this.#settle(new Set([...this.#room.traces, ...this.#changed.splice(0)]), true);
    this.#turns.endAll(this.#parts.setClock !== undefined);
  }

  #passClarify(clarify: EndedSpan[]): void {
    clarify.sort((a, b) => Number(isClarifySend(b.span)) - Number(isClarifySend(a.span)));
    for (const { span, node, trace, sampled } of clarify) {
      const { session = trace.session, platform } = placeNode(node);
      const { traceId, spanId, endMs } = span;
      const [service, environment] = [serviceOf(span), bounded(span.environment)];
      this.#parts.onRecognized(traceId);
      this.#parts.onClarify(span, { service, environment, traceId, spanId, endMs, sampled, session, platform });
    }
  }

  #list(trace: Trace): void {
    if (trace.listed || !trace.hasNews) return;
    trace.listed = true;
    this.#changed = appended(this.#changed, trace);
  }

  /** The call that a span would be if it had ended with these facts. Nothing is kept of it. */
  suppose(ended: EndedSpan, dialect: string, call: CallFacts): Call {
    return toCall({ ...toCallSpan(ended, dialect, call), place: placeNode(ended.node) }, '', this.#routes);
  }

  #addCall(ended: EndedSpan, dialect: string, call: CallFacts): void {
    const callSpan = toCallSpan(ended, dialect, call);
    ended.trace.waiting = appended(ended.trace.waiting, callSpan);
    this.#parts.onRecognized(callSpan.traceId);
    this.#outside.note(callSpan);
  }

  #settle(traces: Iterable<Trace>, force: boolean): void {
    const { setClock } = this.#parts;
    const steps: Step[] = [];
    for (const trace of traces) this.#gather(trace, force, steps);
    if (this.#room.traces.size > 0) {
      for (const trace of this.#room.pushedOut(steps.filter((step) => 'call' in step)))
        this.#gather(trace, true, steps);
    }
    arrange(steps);
    for (const step of steps) {
      if (setClock) {
        setClock(step.endMs);
        this.#turns.endDue(Number.POSITIVE_INFINITY);
      }
      if ('call' in step) this.#pass(step);
      else this.#turns.rootEnded(step.trace, step.root);
    }
    for (const { trace } of steps) trace.ready = NONE;
  }

  #gather(trace: Trace, force: boolean, steps: Step[]): void {
    trace.listed = false;
    let ready = this.#room.release(trace, force);
    if (trace.early.length > 0) ready = [...placedAnew(trace), ...ready];
    if (trace.sessionless) {
      for (const { place } of ready) if (place.session !== undefined) trace.noteSession(place.session);
      if (trace.session !== undefined) ready = [...new Set([...trace.sessionless.splice(0), ...ready])];
    }
    trace.ready = ready;
    for (const span of ready) steps.push(span);
    if (trace.waiting.length > 0) {
      if (!this.#parts.setClock) this.#lookAhead(trace);
      return;
    }
    for (const root of trace.roots ?? NONE) {
      if (root.passed) continue;
      if (ready.length > 0 || trace.turns.length > 0) steps.push(rootEnd(trace, root, ready));
      else root.passed = true;
    }
  }

  /** Finds the waiting answers that came right after a failure. Those wait less, and are annotated while they still can be. */
  #lookAhead(trace: Trace): void {
    const { sink, inFlight, now } = this.#parts;
    const isTroubled = hasTrouble(trace);
    for (const span of trace.waiting) {
      if (isUnanswered(span) || span.isUrgent || this.#gateways.hasClients(span)) continue;
      if (sink.isShared && span.place.gap && !span.isShared) {
        span.isShared = true;
        sink.share(toCall(span, span.spanId, this.#routes));
      }
      const calls = isTroubled && callsToPreview(span, this.#routes);
      if (!calls) continue;
      // In the SDK the span that is waited for has yet to pass, and is the better one to mark.
      if (!inFlight && !isPreviewedElsewhere(span)) sink.preview(calls);
      span.isUrgent = true;
      span.waitUntilMs = Math.min(span.waitUntilMs ?? Number.POSITIVE_INFINITY, now() + EXPORT_WAIT_MS);
      trace.lookAgainBy(span.waitUntilMs);
    }
  }

  #pass(span: CallSpan): void {
    const { trace, place, startMs } = span;
    if (this.#outside.has(span)) {
      span.passed = true;
      return;
    }
    if (!span.passed) span.call = this.#silences.explain(span);
    const isMisplaced = startMs > (place.top?.endMs ?? startMs) && this.#parts.siblingScopes.has(span.scope);
    const turn = this.#turns.of(span, isMisplaced);
    const call = toCall(span, turn.id, this.#routes, this.#causes.before(span));
    if (!span.passed) trace.passed = appended(trace.passed, span, MAX_REMEMBERED);
    if (!span.passed && call.session === undefined)
      trace.sessionless = appended(trace.sessionless, span, MAX_SESSIONLESS);
    if (!span.passed && place.gap && isPressing(span) && !span.isFolded)
      trace.early = appended(trace.early, span, MAX_REMEMBERED);
    span.passed = true;
    this.#turns.pass(turn, span, call);
    const { sink, inFlight } = this.#parts;
    const maySplit = sink.isShared && !inFlight && !call.parentless && !call.again;
    if (maySplit && (turn.watched || call.session === undefined)) sink.share(call);
    if (call.outcome !== 'answered' && !call.again) this.#passFollowersAgain(span);
  }

  /** A failure whose span came late puts the calls that followed it in a new light. */
  #passFollowersAgain(span: CallSpan): void {
    const followers = span.trace.passed.filter(
      (other) => other.endMs > span.endMs && other.startMs >= span.endMs - SLACK_MS,
    );
    for (const follower of followers.sort(byEnd)) this.#pass(follower);
  }

  /** LangChain makes its spans on one shared queue, so a request's whole tree may land below an earlier one's root. */
  #isMisplacedRoot({ span, facts, node, trace }: EndedSpan): boolean {
    if (!facts || facts.call || node.parent?.state !== 'ended' || !this.#parts.siblingScopes.has(span.scope))
      return false;
    if (node.parent.facts()?.dialect === facts.dialect) return false;
    return trace.roots?.some((root) => root.endMs <= span.startMs + SLACK_MS) === true;
  }
}

/** Takes out the early calls whose ancestors have come, and returns those that prove to be of another lane. */
function placedAnew(trace: Trace): CallSpan[] {
  const moved: CallSpan[] = [];
  trace.early = trace.early.filter((span) => {
    const place = placeNode(span.node, rootOf(span)?.node);
    if (place.waits && !trace.roots) return true;
    if (place.session !== span.place.session || place.agent !== span.place.agent) moved.push(span);
    span.place = place;
    return false;
  });
  return moved;
}
