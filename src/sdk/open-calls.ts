import { placeNode } from '../detect/placement.ts';
import { ANCESTOR_WAIT_MS, SLACK_MS } from '../detect/times.ts';
import type { Attempt, InFlight, Trace } from '../detect/trace.ts';
import type { Dialect } from '../model/dialect.ts';
import { providerName, sameProvider } from '../routes/providers.ts';
import type { LiveNode, OpenCall } from './live-node.ts';
import { scopeOf, startOf } from './sdk-span.ts';

/** Some spans never end. Beyond these limits the oldest is forgotten. */
const MAX_OPEN = 2_000;
const MAX_OPEN_MS = 3 * ANCESTOR_WAIT_MS;
/** Calls made together start in one turn of the event loop, and within this. A failure takes at least a turn. */
const TOGETHER_MS = 50;
/** How long after an unended call a trace of its own may still be its retry. */
const RETRY_MS = 60_000;

/** The calls in flight. */
export class OpenCalls implements InFlight {
  readonly #habits = new Map<string, OpenCall['habit']>();
  #oldest: OpenCall | undefined;
  #newest: OpenCall | undefined;
  #count = 0;
  /** Those with a habit. With none, a call's end has nothing to look through. */
  readonly #quirky = new Set<OpenCall>();
  #loopTurn = 0;
  #countingTurn = false;

  constructor(dialects: readonly Dialect[]) {
    for (const { unendedScopes = [], siblingScopes = [] } of dialects) {
      for (const scope of unendedScopes) this.#habits.set(scope, 'unended');
      for (const scope of siblingScopes) this.#habits.set(scope, 'sibling');
    }
  }

  get hasQuirks(): boolean {
    return this.#quirky.size > 0;
  }

  add(node: LiveNode): void {
    const { span, trace } = node;
    if (!span) return;
    const habit = this.#habits.get(scopeOf(span));
    const startMs = startOf(span);
    while (this.#oldest && (this.#count >= MAX_OPEN || startMs - this.#oldest.startMs > MAX_OPEN_MS)) {
      this.remove(this.#oldest);
    }
    const older = this.#newest;
    const open = {
      node,
      trace,
      startMs,
      loopTurn: this.#loopTurn,
      habit,
      rivalStartMs: undefined,
      awaitedAtMs: undefined,
      older,
      newer: undefined,
    };
    if (older) older.newer = open;
    else this.#oldest = open;
    this.#newest = node.open = open;
    this.#count++;
    trace.inFlight++;
    if (habit) this.#quirky.add(open);
    if (habit === 'unended') this.#countTurn();
  }

  remove(open: OpenCall): void {
    const { older, newer } = open;
    if (older) older.newer = newer;
    else this.#oldest = newer;
    if (newer) newer.older = older;
    else this.#newest = older;
    open.older = open.newer = open.node.open = undefined;
    this.#count--;
    open.trace.inFlight--;
    if (open.habit) this.#quirky.delete(open);
  }

  clear(): void {
    while (this.#oldest) this.remove(this.#oldest);
  }

  awaitsOpenSpan(attempt: Attempt): boolean {
    if (!this.hasQuirks) return false;
    const isHere = ({ trace }: OpenCall): boolean => trace === attempt.trace;
    return this.#hasSibling(attempt, isHere) || [...this.#quirky].some((open) => isHere(open) && !!open.rivalStartMs);
  }

  hasStrayTwin(attempt: Attempt): boolean {
    return this.hasQuirks && this.#hasSibling(attempt, ({ startMs }) => attempt.startMs - startMs < RETRY_MS);
  }

  mayBeRetrying(attempt: Attempt): boolean {
    const { trace, place } = attempt;
    const session = place.session ?? trace.session;
    for (let open = this.#newest; open; open = open.older) {
      if (open.trace !== trace && (!place.parentless || open.startMs < attempt.endMs - SLACK_MS)) continue;
      const other = isCall(open) ? placeNode(open.node) : undefined;
      if (!other || other.agent !== place.agent || (open.trace !== trace && other.session !== session)) continue;
      open.awaitedAtMs ??= Date.now();
      if (Date.now() - open.awaitedAtMs < (open.habit === 'unended' ? ANCESTOR_WAIT_MS : MAX_OPEN_MS)) return true;
    }
    return false;
  }

  /** Takes the calls that, by their library's habit, must have failed before `next` began. */
  takeFailedBefore(next: OpenCall): OpenCall[] {
    const place = placeNode(next.node);
    const mayRetryOtherTrace = place.parentless !== undefined && place.session !== undefined;
    return this.#takeUnended((open) => {
      const gapMs = next.startMs - open.startMs;
      const isNear = open.trace === next.trace || (mayRetryOtherTrace && gapMs < RETRY_MS);
      if (!isNear || gapMs < 0 || isAbove(open.node, next.node)) return false;
      const other = placeNode(open.node);
      if (other.agent !== place.agent || (open.trace !== next.trace && other.session !== place.session)) return false;
      const together = open.loopTurn === next.loopTurn && gapMs < TOGETHER_MS;
      const overlapped = this.#loopTurn !== next.loopTurn || sameProvider(providerOf(open), providerOf(next));
      if (!together || !overlapped) return true;
      // Made together, and for one provider or in flight side by side, they are most likely parallel.
      // Whether the first ever ends will tell.
      if (!place.parentless) open.rivalStartMs ??= next.startMs;
      return false;
    });
  }

  /** Takes those of a trace's calls that match, of the libraries that leave failures unended. */
  takeUnendedIn(trace: Trace, matches: (open: OpenCall) => boolean): OpenCall[] {
    return this.#takeUnended((open) => open.trace === trace && matches(open));
  }

  #takeUnended(matches: (open: OpenCall) => boolean): OpenCall[] {
    const taken = [...this.#quirky].filter((open) => open.habit === 'unended' && matches(open) && isCall(open));
    for (const open of taken) this.remove(open);
    return taken;
  }

  #hasSibling({ scope, startMs }: Attempt, matches: (open: OpenCall) => boolean): boolean {
    if (this.#habits.get(scope) === 'sibling') return false;
    const isSibling = (open: OpenCall): boolean => open.habit === 'sibling' && open.startMs <= startMs + SLACK_MS;
    return [...this.#quirky].some((open) => isSibling(open) && matches(open) && isCall(open));
  }

  #countTurn(): void {
    if (this.#countingTurn) return;
    this.#countingTurn = true;
    setImmediate(() => {
      this.#loopTurn++;
      this.#countingTurn = false;
    }).unref();
  }
}

function isCall({ node }: OpenCall): boolean {
  return node.facts()?.call !== undefined;
}

function providerOf({ node }: OpenCall): string {
  return providerName(node.facts()?.call?.provider);
}

function isAbove(ancestor: LiveNode, node: LiveNode | undefined): boolean {
  return node !== undefined && (node.parent === ancestor || isAbove(ancestor, node.parent));
}
