import { holds, placeNode } from '../assemble/placement.ts';
import { ANCESTOR_WAIT_MS } from '../assemble/times.ts';
import { appended, type CallSpan, type InFlight, NONE, type Trace } from '../assemble/trace.ts';
import { areRivals } from '../assemble/turns.ts';
import { SLACK_MS } from '../common/clock-slack.ts';
import { detached } from '../common/detached.ts';
import type { Dialect } from '../model/dialect.ts';
import { providerName, sameProvider } from '../routes/providers.ts';
import { type LiveNode, LiveTrace, type OpenCall } from './live-node.ts';
import { type SdkSpan, scopeOf, startOf } from './sdk-span.ts';

/** Some spans never end. Beyond these limits the oldest is forgotten. */
const MAX_OPEN = 2_000;
const KEPT_AT_LEAST_MS = 75_000;
const MAX_OPEN_MS = 3 * ANCESTOR_WAIT_MS;
/** How many of a trace's or a session's open spans are looked at, newest first. */
const MAX_LOOKED_AT = 32;
/** Calls made together start in one turn of the event loop, and within this. A failure takes at least a turn. */
const TOGETHER_MS = 50;
/** How long after a call a trace of its own may still be its retry. */
const RETRY_MS = 60_000;

/** The calls in flight. No question to it costs more when there are many. */
export class OpenCalls implements InFlight {
  readonly #habits = new Map<string, OpenCall['habit']>();
  /** Reading an open span's session is costly and seldom needed, so this is filled only when it is asked. */
  readonly #bySession = new Map<string, OpenCall[]>();
  readonly #counts = { all: 0, unended: 0, sibling: 0 };
  #oldest: OpenCall | undefined;
  #newest: OpenCall | undefined;
  #loopTurn = 0;
  #countingTurn = false;

  constructor(dialects: readonly Dialect[]) {
    for (const { unendedScopes = [], siblingScopes = [] } of dialects) {
      for (const scope of unendedScopes) this.#habits.set(scope, 'unended');
      for (const scope of siblingScopes) this.#habits.set(scope, 'sibling');
    }
  }

  get oldest(): OpenCall | undefined {
    return this.#oldest;
  }

  get hasUnended(): boolean {
    return this.#counts.unended > 0;
  }

  add(node: LiveNode, span: SdkSpan, trace: LiveTrace): void {
    const habit = this.#habits.get(scopeOf(span));
    const startMs = startOf(span);
    // When a busy service's calls all hang, the first must stay long enough to be found hanging.
    if (this.#oldest && this.#counts.all >= MAX_OPEN && startMs - this.#oldest.startMs < KEPT_AT_LEAST_MS) return;
    while (this.#oldest && (this.#counts.all >= MAX_OPEN || startMs - this.#oldest.startMs > MAX_OPEN_MS)) {
      this.remove(this.#oldest);
    }
    const older = this.#newest;
    const open: OpenCall = {
      node,
      trace,
      startMs,
      loopTurn: this.#loopTurn,
      habit,
      overlapStartMs: undefined,
      awaitedAtMs: undefined,
      session: undefined,
      older,
      newer: undefined,
    };
    if (older) older.newer = open;
    else this.#oldest = open;
    this.#newest = node.open = open;
    trace.open = appended(trace.open, open);
    this.#counts.all++;
    if (habit) this.#counts[habit]++;
    if (habit === 'unended') this.#countTurn();
  }

  remove(open: OpenCall): void {
    const { older, newer, session, habit } = open;
    if (older) older.newer = newer;
    else this.#oldest = newer;
    if (newer) newer.older = older;
    else this.#newest = older;
    open.older = open.newer = open.node.open = undefined;
    takeOut(open.trace.open, open);
    if (session !== undefined && takeOut(this.#bySession.get(session), open) === 0) this.#bySession.delete(session);
    this.#counts.all--;
    if (habit) this.#counts[habit]--;
  }

  clear(): void {
    while (this.#oldest) this.remove(this.#oldest);
  }

  awaitsOpenSpan(span: CallSpan): boolean {
    const calls = inTrace(span.trace);
    return calls.length > 0 && calls.some((open) => open.overlapStartMs !== undefined || this.#isSibling(open, span));
  }

  hasOutsideDuplicate(span: CallSpan): boolean {
    if (this.#counts.sibling === 0) return false;
    for (let open = this.#oldest; open && open.startMs <= span.startMs + SLACK_MS; open = open.newer) {
      if (span.startMs - open.startMs < RETRY_MS && this.#isSibling(open, span)) return true;
    }
    return false;
  }

  hasRival(span: CallSpan): boolean {
    const { session } = span.place;
    return (
      session !== undefined &&
      this.#inSession(session).some(({ node, startMs }) => areRivals(span, startMs, node.facts()?.call))
    );
  }

  goesOnAfter({ trace, place, endMs, node: ended }: CallSpan, orRetry: boolean): boolean {
    const mayRetry = ({ node, startMs }: OpenCall): boolean =>
      startMs >= endMs - SLACK_MS && startMs - endMs < RETRY_MS && placeNode(node).parentless !== undefined;
    const retries =
      orRetry && place.parentless ? this.#inSession(place.session ?? trace.session).filter(mayRetry) : NONE;
    return [...inTrace(trace), ...retries].some((open) => {
      // A span inside the call that has ended is only its duplicate.
      if (!isCall(open) || holds(ended, open.node)) return false;
      open.awaitedAtMs ??= Date.now();
      return Date.now() - open.awaitedAtMs < (open.habit === 'unended' ? ANCESTOR_WAIT_MS : MAX_OPEN_MS);
    });
  }

  /** Some libraries never end a stream whose connection is lost. If one that `next` overlapped stays open, it was that. */
  noteStreamsBefore(next: OpenCall): void {
    for (const open of inTrace(next.trace)) {
      if (open.overlapStartMs !== undefined || open.startMs > next.startMs || holds(open.node, next.node)) continue;
      // Its first chunk may have come since it was last read.
      open.node.known = undefined;
      const sinceMs = open.node.facts()?.call?.streamingSinceMs ?? Number.POSITIVE_INFINITY;
      if (sinceMs > next.startMs + SLACK_MS || placeNode(open.node).agent !== placeNode(next.node).agent) continue;
      open.overlapStartMs = next.startMs;
    }
  }

  /** Takes the calls that, by their library's habit, must have failed before `next` began. */
  takeFailedBefore(next: OpenCall): OpenCall[] {
    const own = inTrace(next.trace);
    // Only a call with no span of the app's around it has its retry in another trace.
    const { root } = next.node;
    const mayBeParentless = root.isTop && (root === next.node || root.facts()?.dialect !== 'own-keys');
    if (own.length === 0 && !mayBeParentless) return NONE;
    const place = placeNode(next.node);
    const others = place.parentless && place.session !== undefined ? this.#inSession(place.session) : NONE;
    const near = others.filter(({ trace, startMs }) => trace !== next.trace && next.startMs - startMs < RETRY_MS);
    return this.#takeUnended([...near, ...own], (open) => {
      const gapMs = next.startMs - open.startMs;
      if (
        open.habit !== 'unended' ||
        gapMs < 0 ||
        holds(open.node, next.node) ||
        placeNode(open.node).agent !== place.agent
      )
        return false;
      const together = open.loopTurn === next.loopTurn && gapMs < TOGETHER_MS;
      const overlapped = this.#loopTurn !== next.loopTurn || sameProvider(providerOf(open), providerOf(next));
      if (!together || !overlapped) return true;
      // Made together, and for one provider or in flight side by side, they are most likely parallel.
      // Whether the first ever ends will tell.
      if (!place.parentless) open.overlapStartMs ??= next.startMs;
      return false;
    });
  }

  /** Takes those of a trace's calls that match, of the libraries that leave failures unended. */
  takeUnendedIn(trace: LiveTrace, matches: (open: OpenCall) => boolean): OpenCall[] {
    return this.#takeUnended(trace.open, matches);
  }

  #takeUnended(calls: readonly OpenCall[], matches: (open: OpenCall) => boolean): OpenCall[] {
    const taken = calls.filter(
      (open) => (open.habit === 'unended' || open.overlapStartMs !== undefined) && matches(open) && isCall(open),
    );
    for (const open of taken) this.remove(open);
    return taken;
  }

  #inSession(session = ''): readonly OpenCall[] {
    const fresh: OpenCall[] = [];
    for (let open = this.#newest; open && open.session === undefined; open = open.older) fresh.push(open);
    for (const open of fresh.reverse()) {
      open.session = placeNode(open.node).session ?? '';
      this.#bySession.set(open.session, appended(this.#bySession.get(open.session), open));
    }
    return newest(this.#bySession.get(session));
  }

  #isSibling(open: OpenCall, { scope, startMs }: CallSpan): boolean {
    if (open.habit !== 'sibling' || this.#habits.get(scope) === 'sibling') return false;
    return open.startMs <= startMs + SLACK_MS && isCall(open);
  }

  #countTurn(): void {
    if (this.#countingTurn) return;
    this.#countingTurn = true;
    const count = (): void => {
      this.#loopTurn++;
      this.#countingTurn = false;
    };
    detached(() => setImmediate(count).unref());
  }
}

function inTrace(trace: Trace): readonly OpenCall[] {
  return trace instanceof LiveTrace ? newest(trace.open) : NONE;
}

function newest(calls: readonly OpenCall[] = NONE): readonly OpenCall[] {
  return calls.length > MAX_LOOKED_AT ? calls.slice(-MAX_LOOKED_AT) : calls;
}

/** Returns how many are left. */
function takeOut(calls: OpenCall[] = NONE, open: OpenCall): number {
  if (calls.at(-1) === open) calls.pop();
  else if (calls[0] === open) calls.shift();
  else calls.splice(calls.indexOf(open), 1);
  return calls.length;
}

function isCall({ node }: OpenCall): boolean {
  return node.facts()?.call !== undefined;
}

function providerOf({ node }: OpenCall): string {
  return providerName(node.facts()?.call?.provider);
}
