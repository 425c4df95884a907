import { ByRoute } from '../common/by-route.ts';
import { SLACK_MS } from '../common/clock-slack.ts';
import type { Fate, Request } from '../model/request.ts';
import type { CallOutcome, FallbackSignal, KeyedRoute, TurnOutcome } from '../model/signal.ts';
import { Pace } from './requests-pace.ts';

/** An app's back-off is shorter than this. After a longer pause, with no root to tell, it is the user who tries again. */
const BACK_OFF_MS = 30_000;
/** A request that has gone on failing for this long is unanswered, and so is each further attempt. */
const PATIENCE_MS = 2 * 60_000;
/** A rate limit often asks for a minute. */
const RETRY_AFTER_MS = 65_000;
/** How long a request with no news waits for its answer, or for the end of its turn. */
const FORGET_MS = 15 * 60_000;
const MAX_WAITING = 20_000;
const MAX_WAITING_TOGETHER = 64;
const MAX_FAILURES = 64;
const MAX_PACES = 10_000;
const NONE: readonly never[] = [];

/** A request with no answer so far. */
interface Waiting {
  readonly key: string;
  readonly route: KeyedRoute;
  failures: readonly CallOutcome[];
  last: CallOutcome;
  /** `last` has not ended. It is only past its limit. */
  isHung: boolean;
  /** Some failure of it is the route's, and not the caller's. */
  isFault: boolean;
  /** When it last had news, by the engine's clock. */
  heardMs: number;
  /** It has been counted as unanswered, which an answer would take back. */
  counted: Request | undefined;
}

/** Gives each request its fate, from the calls and findings that the lanes have judged. */
export class Requests {
  readonly #emit: (request: Request) => void;
  readonly #now: () => number;
  readonly #sessionsRoam: boolean;
  readonly #paces = new ByRoute<Pace>(MAX_PACES);
  readonly #byKey = new Map<string, Waiting[]>();
  /** Both are in the order of `heardMs`. The second holds those that only a pause can end. */
  readonly #waiting = new Set<Waiting>();
  readonly #rootless = new Set<Waiting>();
  /** Each session's latest request whose turn ended at its first route. */
  readonly #cutOff = new Map<string, Waiting>();
  #lastStandIn: CallOutcome | undefined;

  /** With `sessionsRoam`, a session's retry may reach another replica, so only the end of its turn shows that none came. */
  constructor(emit: (request: Request) => void, now: () => number, sessionsRoam: boolean) {
    this.#sessionsRoam = sessionsRoam;
    this.#emit = emit;
    this.#now = now;
  }

  /** Something waits on the clock. */
  get busy(): boolean {
    return this.#rootless.size > 0;
  }

  outcome(call: CallOutcome): void {
    const { on, outcome } = call;
    if (!on) return;
    if (call.after && !this.#hasFailed(call.after)) this.#failed(call.after, false);
    if (outcome !== 'answered') {
      this.#failed(call, false);
      return;
    }
    const isLate = this.#paceOf(call, on).answered(call);
    if (call.standsInFor) this.#lastStandIn = call;
    const fate = call.standsInFor ? standInFate(call) : isLate ? 'late' : 'answered';
    this.#answered(call, call.standsInFor ?? on, fate, replacedBy(call));
  }

  /** Takes a call that is still open, as if it had timed out now. Returns whether that settles it. */
  hung(call: CallOutcome): boolean {
    const pace = call.on && this.#paceOf(call, call.on);
    if (!pace || pace.askedMs > call.startMs) return true;
    if (!pace.hasHung(call)) return false;
    this.#failed(call, true);
    return true;
  }

  /** A finding may show what its calls did not: that answers were given in another's place, or that a turn has given up. */
  signal({ finding, primary, answers, sessionKey }: FallbackSignal): void {
    const last = answers.at(-1);
    if (last?.on && last.spanId !== this.#lastStandIn?.spanId) {
      this.#emit({
        fate: 'answered',
        route: last.on,
        call: last,
        failures: NONE,
        replaces: undefined,
        waitedMs: 0,
        weight: -1,
      });
      const fate = finding.kind === 'switch' ? 'moved' : 'stoodIn';
      for (const [index, call] of answers.entries()) {
        const before = answers[index - 1];
        this.#answered(call, primary, fate, before && { fate, endMs: before.endMs });
      }
    }
    if (finding.kind !== 'exhausted') return;
    for (const waiting of this.#byKey.get(finding.traceId) ?? this.#byKey.get(sessionKey) ?? NONE) {
      if (waiting.route.key === primary.key && !isShared(waiting.last)) this.#giveUp(waiting);
    }
  }

  turnEnded({ call, wasAnswered }: TurnOutcome): void {
    for (const waiting of this.#byKey.get(keyOf(call)) ?? NONE) {
      if (waiting.last.turnId !== call.turnId) continue;
      if (wasAnswered) this.#forget(waiting);
      else this.#count(waiting);
      if (!wasAnswered && !waiting.last.standsInFor) this.#cutOff.set(waiting.last.sessionKey, waiting);
    }
  }

  /** Counts at most `limit` of the requests that no retry has followed. Returns whether more are due. */
  tick(limit = Number.POSITIVE_INFINITY): boolean {
    let count = 0;
    for (const waiting of this.#rootless) {
      if (Math.abs(this.#now() - waiting.heardMs) < BACK_OFF_MS) break;
      if (count++ >= limit) return true;
      this.#count(waiting);
    }
    return false;
  }

  #answered(call: CallOutcome, route: KeyedRoute, fate: Fate, replaces: Request['replaces']): void {
    let failures: readonly CallOutcome[] = NONE;
    if (this.#waiting.size > 0) this.#makeRoom();
    for (const waiting of this.#waiting.size > 0 ? this.#answeredBy(call, route) : NONE) {
      this.#forget(waiting);
      if (waiting.counted) this.#emit({ ...waiting.counted, weight: -1 });
      const ended = isEndOf(waiting, call) ? waiting.failures.slice(0, -1) : waiting.failures;
      failures = [...failures, ...ended.filter((one) => call.standsInFor || one.outcome === 'failed')];
    }
    const first = failures[0];
    if (first && call.standsInFor) this.#paceOf(call, route).rescued(first.startMs, call.endMs);
    this.#emit({
      fate: first && fate === 'moved' ? 'stoodIn' : fate,
      route,
      call,
      failures,
      replaces: first ? replacedBy(first) : replaces,
      waitedMs: 0,
      weight: 1,
    });
  }

  #answeredBy(call: CallOutcome, route: KeyedRoute): readonly Waiting[] {
    const isIt = (waiting: Waiting): boolean => waiting.route.key === route.key && isAnswerTo(waiting, call);
    const own = this.#byKey.get(keyOf(call))?.filter(isIt) ?? NONE;
    // Some libraries give each run a root of its own, so the fallback is asked in what seems to be the next turn.
    const cutOff = own.length === 0 && call.standsInFor && this.#cutOff.get(call.sessionKey);
    return cutOff && isIt(cutOff) ? [cutOff] : own;
  }

  #failed(call: CallOutcome, isHung: boolean): void {
    const key = keyOf(call);
    const others = this.#byKey.get(key) ?? NONE;
    const route = call.standsInFor ?? call.on;
    if (!route) return;
    let waiting = others.find((one) => goesOnWith(one, call, route, isHung));
    if (waiting && isEndOf(waiting, call)) {
      // It has been counted as a timeout already.
      Object.assign(waiting, { last: call, isHung });
      return;
    }
    const isLong = !!waiting && (!!waiting.counted || call.endMs - (waiting.failures[0] ?? call).endMs > PATIENCE_MS);
    const isAnew = isLong && !call.standsInFor && !waiting?.isHung && !isHung;
    if (waiting && (isAnew || waiting.failures.length >= MAX_FAILURES)) {
      this.#giveUp(waiting);
      waiting = undefined;
    }
    if (!waiting) {
      if (others[0] && others.length >= MAX_WAITING_TOGETHER) this.#giveUp(others[0]);
      waiting = { key, route, failures: NONE, last: call, isHung, isFault: false, heardMs: 0, counted: undefined };
      this.#byKey.set(key, [...(this.#byKey.get(key) ?? NONE), waiting]);
    }
    Object.assign(waiting, { failures: [...waiting.failures, call], last: call, isHung, heardMs: this.#now() });
    waiting.isFault ||= this.#isFault(call);
    const endsWithPause = this.#sessionsRoam ? isShared(call) : call.isRootless;
    for (const list of endsWithPause ? [this.#waiting, this.#rootless] : [this.#waiting]) {
      list.delete(waiting);
      list.add(waiting);
    }
    if (isHung || isLong) this.#count(waiting);
    this.#makeRoom();
  }

  /** A span may tell of a failure before it that had a span of its own too. */
  #hasFailed(hidden: CallOutcome): boolean {
    const isIt = ({ on, turnId }: CallOutcome): boolean => on?.key === hidden.on?.key && turnId === hidden.turnId;
    return this.#byKey.get(keyOf(hidden))?.some(({ failures }) => failures.some(isIt)) === true;
  }

  /** Counts a request as unanswered, unless its failures are no fault of the route's. */
  #count(waiting: Waiting): void {
    const { route, last, failures, counted } = waiting;
    this.#rootless.delete(waiting);
    if (counted?.failures === failures || !waiting.isFault) return;
    if (counted) this.#emit({ ...counted, weight: -1 });
    const waitedMs = Math.max(0, this.#now() - waiting.heardMs);
    waiting.counted = {
      fate: 'unanswered',
      route,
      call: last,
      failures,
      replaces: replacedBy(failures[0] ?? last),
      waitedMs,
      weight: 1,
    };
    this.#emit(waiting.counted);
  }

  #isFault(call: CallOutcome): boolean {
    const { on, outcome, reason, startMs, endMs } = call;
    if (!on || call.isSideCall || reason === 'context_length' || reason === 'content_filter') return false;
    const pace = this.#paceOf(call, on);
    return (outcome === 'failed' || endMs - startMs > pace.limitMs) && !pace.isTail(call);
  }

  #giveUp(waiting: Waiting): void {
    this.#count(waiting);
    this.#forget(waiting);
  }

  #forget(waiting: Waiting): void {
    const others = this.#byKey.get(waiting.key)?.filter((one) => one !== waiting);
    if (others?.length) this.#byKey.set(waiting.key, others);
    else this.#byKey.delete(waiting.key);
    if (this.#cutOff.size > 0 && this.#cutOff.get(waiting.last.sessionKey) === waiting)
      this.#cutOff.delete(waiting.last.sessionKey);
    this.#waiting.delete(waiting);
    this.#rootless.delete(waiting);
  }

  #makeRoom(): void {
    for (const waiting of this.#waiting) {
      if (this.#waiting.size <= MAX_WAITING && this.#now() - waiting.heardMs < FORGET_MS) return;
      this.#giveUp(waiting);
    }
  }

  #paceOf(call: CallOutcome, { key }: KeyedRoute): Pace {
    return this.#paces.get(call, key) ?? this.#paces.add(call, key, new Pace());
  }
}

function standInFate({ isMove }: CallOutcome): Fate {
  return isMove ? 'moved' : 'stoodIn';
}

function replacedBy(call: CallOutcome): Request['replaces'] {
  const { follows } = call;
  return follows && { fate: follows.isStandIn ? standInFate(call) : 'answered', endMs: follows.endMs };
}

/** With no span of the app's around a call, its retry is in another trace. */
function keyOf(call: CallOutcome): string {
  return call.isRootless ? call.sessionKey : call.traceId;
}

/** With no session either, nothing tells whose retry a call is. */
function isShared({ isRootless, session }: CallOutcome): boolean {
  return isRootless && session === undefined;
}

/** Whether this is the very call that was found hanging. */
function isEndOf({ isHung, last }: Waiting, call: CallOutcome): boolean {
  return isHung && call.traceId === last.traceId && call.startMs < last.endMs;
}

function isAnswerTo(waiting: Waiting, call: CallOutcome): boolean {
  const { last } = waiting;
  if (isEndOf(waiting, call)) return true;
  if (call.traceId === last.traceId) return call.endMs >= last.endMs - SLACK_MS && call.turnId === last.turnId;
  const pauseMs = call.startMs - last.endMs;
  const longestMs = last.reason === 'rate_limit' ? RETRY_AFTER_MS : BACK_OFF_MS;
  return pauseMs > -SLACK_MS && pauseMs < longestMs && (!isShared(call) || !!call.standsInFor);
}

/** Whether a failed call is one more attempt at the request. A hung call is not judged yet, so it may be any stand-in. */
function goesOnWith(waiting: Waiting, call: CallOutcome, route: KeyedRoute, isHung: boolean): boolean {
  const { last } = waiting;
  if (isEndOf(waiting, call)) return call.on?.key === last.on?.key;
  const mayStandIn = isHung && !isShared(call) && Math.abs(call.startMs - last.endMs) < BACK_OFF_MS;
  if (waiting.route.key !== route.key && !mayStandIn) return false;
  if (call.traceId === last.traceId) return isHung || waiting.isHung || call.turnId === last.turnId;
  const isNextStandIn = !!call.standsInFor && waiting.failures.every(({ on }) => on?.key !== call.on?.key);
  return call.startMs - last.endMs < BACK_OFF_MS && (!isShared(call) || isNextStandIn);
}
