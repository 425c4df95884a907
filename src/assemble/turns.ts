import { SLACK_MS } from '../common/clock-slack.ts';
import type { CallFacts } from '../model/dialect.ts';
import type { Call, CallSink, TurnEnd } from './call.ts';
import { Deadlines } from './deadlines.ts';
import { holds, rootOf, spansTurn } from './placement.ts';
import { EXPORT_WAIT_MS, TURN_IDLE_MS } from './times.ts';
import {
  appended,
  type CallSpan,
  type InFlight,
  NONE,
  type Root,
  type SpanNode,
  type Trace,
  type Turn,
} from './trace.ts';

/** Beyond this many, the oldest watched turn is ended early. */
const MAX_WATCHED = 20_000;
const MAX_TURNS_PER_TRACE = 16;
const MAX_CALLS_PER_TURN = 48;

/** With replicas, a failure of the turn may be waiting on another for this root, which it does for `EXPORT_WAIT_MS`. */
const OTHER_REPLICAS_MS = EXPORT_WAIT_MS + 2_000;

/** Groups calls into turns, and says when a turn that the lanes are watching has ended. */
export class Turns {
  readonly #sink: CallSink;
  readonly #now: () => number;
  readonly #inFlight: InFlight | undefined;
  readonly #deadlines = new Deadlines<Turn>();
  /** The watched turns that only a deadline would end, by session. That session's next turn ends them sooner. */
  readonly #unbounded = new Map<string, Turn>();

  constructor(sink: CallSink, now: () => number, inFlight: InFlight | undefined) {
    this.#sink = sink;
    this.#now = now;
    this.#inFlight = inFlight;
  }

  get watched(): number {
    return this.#deadlines.size;
  }

  /** The turn that a call belongs to. `isMisplaced` says that its ancestors may be an earlier request's. */
  of(span: CallSpan, isMisplaced: boolean): Turn {
    const { trace, place, startMs } = span;
    const top = isMisplaced ? undefined : (place.top ?? rootOf(span)?.node);
    const root = top && spansTurn(top) ? top : undefined;
    let turn = trace.turns.length > 0 ? findTurn(span, root) : undefined;
    if (turn && startMs - turn.last.endMs > TURN_IDLE_MS) {
      this.#end(turn, 'quiet');
      turn = undefined;
    }
    if (!turn) {
      turn = {
        id: span.spanId,
        trace,
        root,
        calls: NONE,
        last: span,
        isAfterthought: trace.released && root?.state === 'ended',
        watched: false,
      };
      trace.turns = appended(trace.turns, turn, MAX_TURNS_PER_TRACE);
    }
    turn.root ??= root;
    return turn;
  }

  /** Hands a call to the lanes, and starts or renews the watch on its turn if they ask for that. */
  pass(turn: Turn, span: CallSpan, call: Call): void {
    const previous = this.#unbounded.size > 0 ? this.#previous(turn, call) : undefined;
    const awaitsRetry = previous !== undefined && mayBeRetried(previous.last);
    if (previous && !awaitsRetry && this.#isOver(previous)) this.#end(previous, 'root');
    const earlier = call.again ? without(turn.calls, call) : turn.calls;
    turn.calls =
      earlier.length === 0 ? [call] : (earlier.length < MAX_CALLS_PER_TURN ? earlier : thinned(earlier)).concat(call);
    if (span.endMs >= turn.last.endMs - SLACK_MS) turn.last = span;
    if (this.#sink.call(call, earlier) || turn.watched) this.#watch(turn);
    // The retry that it waited for has come.
    if (awaitsRetry && previous.last.place.agent === call.agent) this.#end(previous, 'quiet');
  }

  rootEnded(trace: Trace, root: Root): void {
    root.passed = true;
    for (const turn of trace.turns) {
      const { last } = turn;
      const isBelow = turn.root
        ? turn.root === root.node
        : holds(root.node, last.node) || (last.place.gap !== undefined && rootOf(last) === root);
      if (!isBelow) continue;
      turn.root = root.node;
      if (!turn.watched || this.#inFlight?.goesOnAfter(last, false)) continue;
      if (!this.#sink.isShared || this.#inFlight || last.place.parentless) this.#end(turn, 'root');
      else this.#endLater(turn, OTHER_REPLICAS_MS, true);
    }
  }

  /** Ends at most `limit` of the turns that have gone quiet. Returns whether more are due. */
  endDue(limit: number): boolean {
    const nowMs = this.#now();
    for (let count = 0; count < limit; count++) {
      const turn = this.#deadlines.nextDue(nowMs);
      if (!turn) return false;
      if (this.#goesOn(turn)) this.#deadlines.set(turn, nowMs, EXPORT_WAIT_MS);
      else this.#end(turn, 'quiet');
    }
    return true;
  }

  /** Unless `isAllThere`, a turn that may still get its answer is let go with no verdict. */
  endAll(isAllThere: boolean): void {
    for (let turn = this.#deadlines.oldest(); turn; turn = this.#deadlines.oldest()) {
      if (isAllThere || !this.#isCutShort(turn)) this.#end(turn, 'quiet');
      else this.#deadlines.delete(turn);
    }
  }

  #isCutShort({ root, last }: Turn): boolean {
    if (this.#inFlight)
      return root?.state === 'open' || (last.call.outcome !== 'answered' && this.#inFlight.goesOnAfter(last, true));
    return (!root || mayBeRetried(last)) && Math.abs(this.#now() - last.endMs) < TURN_IDLE_MS;
  }

  #watch(turn: Turn): void {
    const { last } = turn;
    const rootEndMs = turn.trace.roots?.some(({ node, passed }) => node === turn.root && !passed)
      ? undefined
      : turn.root?.endMs;
    // Once its root has passed, only spans on their way are awaited. A call that ran on past the root may yet be retried.
    const isOver = rootEndMs !== undefined && (last.call.outcome === 'answered' || last.endMs <= rootEndMs + SLACK_MS);
    turn.watched = true;
    this.#endLater(turn, isOver ? EXPORT_WAIT_MS : TURN_IDLE_MS, isOver || !turn.root || mayBeRetried(last));
    const oldest = this.#deadlines.size > MAX_WATCHED && this.#deadlines.oldest();
    if (oldest) this.#end(oldest, 'quiet');
  }

  #endLater(turn: Turn, waitMs: number, orWithNextTurn: boolean): void {
    const session = turn.calls.at(-1)?.session;
    this.#deadlines.set(turn, this.#now(), waitMs);
    if (session !== undefined && orWithNextTurn) this.#unbounded.set(session, turn);
  }

  /** The session's turn before `next`, if only a deadline would end it. */
  #previous(next: Turn, { session, service, startMs }: Call): Turn | undefined {
    const turn = session === undefined ? undefined : this.#unbounded.get(session);
    return turn && turn !== next && turn.last.service === service && turn.last.endMs <= startMs + SLACK_MS
      ? turn
      : undefined;
  }

  #isOver(turn: Turn): boolean {
    return (turn.root ? turn.root.state === 'ended' : turn.last.call.outcome === 'answered') && !this.#goesOn(turn);
  }

  #goesOn({ trace, last }: Turn): boolean {
    // In saved traces, the call that was under way by now is already at hand.
    const isUnderWay = (span: CallSpan): boolean => !span.passed && span.startMs <= last.endMs + TURN_IDLE_MS;
    return trace.waiting.length > 0 || trace.ready.some(isUnderWay) || this.#inFlight?.goesOnAfter(last, true) === true;
  }

  #end(turn: Turn, cause: TurnEnd['cause']): void {
    if (!turn.watched) return;
    const { calls, last } = turn;
    turn.watched = cause === 'root' && mayBeRetried(last);
    if (turn.watched) {
      this.#deadlines.set(turn, this.#now(), TURN_IDLE_MS);
    } else {
      this.#deadlines.delete(turn);
      for (const { session } of calls) {
        if (session !== undefined && this.#unbounded.get(session) === turn) this.#unbounded.delete(session);
      }
    }
    // That the usual routes are missing from an afterthought means nothing. A chain of failures in it still does.
    if (turn.isAfterthought && calls.filter(({ outcome }) => outcome === 'failed').length <= 1) return;
    const hasRival = last.hasRival || (!!last.place.parentless && !!this.#inFlight?.hasRival(last));
    this.#sink.turnEnded({ calls, cause, hasRoot: turn.root !== undefined, hasRival });
  }
}

/** Whether a call that ends after `span`, and began at `startMs`, ran beside it on another model. */
export function areRivals(span: CallSpan, startMs: number, other: CallFacts | undefined): boolean {
  return !!other && startMs < span.endMs - SLACK_MS && other.requestModel !== span.call.requestModel;
}

/** With no span of the app's around a failure, its retry would be another trace. Only time shows that none came. */
function mayBeRetried({ call, place }: CallSpan): boolean {
  return call.outcome === 'failed' && place.parentless !== undefined;
}

/** A call whose root is not known yet belongs to the turn that was going on when it began. */
function findTurn({ trace, service, startMs }: CallSpan, root: SpanNode | undefined): Turn | undefined {
  return trace.turns.findLast((turn) => {
    if (turn.last.service !== service) return false;
    return !turn.root || turn.root === root || (!root && startMs <= (turn.root.endMs ?? Number.POSITIVE_INFINITY));
  });
}

function without(calls: readonly Call[], { spanId }: Call): Call[] {
  return calls.filter((call) => call.spanId !== spanId);
}

/** Keeps the first and the last call of each agent, route and outcome, which is all that a turn's verdict rests on. */
function thinned(calls: readonly Call[]): Call[] {
  const kept = calls.filter((call, index) => {
    const isAlike = (other: Call): boolean => other.routes === call.routes && other.agent === call.agent;
    return calls.findIndex(isAlike) === index || calls.findLastIndex(isAlike) === index;
  });
  return kept.slice(-MAX_CALLS_PER_TURN / 2);
}
