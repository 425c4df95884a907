import type { Ending } from '../dialects/outcome.ts';
import type { CallFacts, NamedRoute } from '../model/dialect.ts';
import type { Facts } from '../model/facts.ts';
import type { SpanView } from '../model/span.ts';
import type { Call } from './call.ts';

/** A span's place in its trace. The SDK knows open ancestors; a batch only knows that a parent is missing. */
export interface SpanNode {
  /** Absent for a local root: a span with no parent in its own process. */
  readonly parent: SpanNode | undefined;
  /** For a local root in a batch: its parent in the process that sent the request. */
  readonly caller?: SpanNode | undefined;
  readonly state: 'open' | 'ended' | 'missing';
  /** No parent in any process. */
  readonly isTop: boolean;
  /** Known for an ended span that has facts. */
  readonly endMs: number | undefined;
  /** The latest HTTP request right below it that failed. */
  failedRequest: { readonly ending: Ending; readonly endMs: number } | undefined;
  /** For an open span, what it said when first asked. With `freshSession`, a session id set since then counts too. */
  facts(freshSession?: boolean): Facts | undefined;
}

/** What each way in hands to the assembler: a span that has ended, what it says, and where it hangs. */
export interface EndedSpan {
  readonly span: SpanView;
  readonly facts: Facts | undefined;
  readonly node: SpanNode;
  readonly trace: Trace;
  readonly sampled: boolean;
}

/** What a call's ancestors say of it. */
export interface Placement {
  session: string | undefined;
  agent: string | undefined;
  platform: string | undefined;
  primary: NamedRoute | undefined;
  wanted: Facts | undefined;
  /** The outermost call that this one is inside of. */
  enclosing: SpanNode | undefined;
  /** How many calls it is inside of. */
  nesting: number;
  /** The nearest ancestor that has not arrived. */
  gap: SpanNode | undefined;
  /** The span of its turn, or else its local root, unless a gap hides that. */
  top: SpanNode | undefined;
  parentless: Call['parentless'];
  /** A gateway made it, for one request. */
  inRequest: boolean;
  /** More could be learnt from a span that has not ended or not arrived. */
  waits: boolean;
}

/** The ended span of an attempt at a model. It becomes a call unless it proves to be a duplicate. */
export interface CallSpan {
  service: string;
  environment: string | undefined;
  version: string | undefined;
  readonly traceId: string;
  readonly spanId: string;
  readonly sampled: boolean;
  startMs: number;
  endMs: number;
  readonly node: SpanNode;
  readonly trace: Trace;
  readonly scope: string;
  readonly dialect: string;
  call: Readonly<CallFacts>;
  place: Placement;
  /** The spans that were folded into this one. */
  duplicates: readonly CallSpan[];
  /** When it stops waiting for other spans, by the engine's clock. */
  waitUntilMs: number | undefined;
  /** It is an answer after a failure, so an alert may be waiting on it. */
  isUrgent: boolean;
  /** Other replicas have been told of it while it waits. */
  isShared: boolean;
  /** A call of its session to another model was under way when it ended. Set only where that call's span is at hand. */
  hasRival: boolean;
  /** A gateway's attempt that has become its client's. */
  isFolded: boolean;
  /** It has been handed to the lanes. */
  passed: boolean;
}

/** The ended span around a turn. */
export interface Root {
  readonly node: SpanNode;
  readonly service: string;
  readonly startMs: number;
  readonly endMs: number;
  /** Its end has been acted on. */
  passed: boolean;
}

/** The calls that one request made. */
export interface Turn {
  readonly id: string;
  readonly trace: Trace;
  /** The span around it, once that is known. */
  root: SpanNode | undefined;
  calls: readonly Call[];
  /** The span of the latest call. */
  last: CallSpan;
  /** It holds only what came after its root ended, such as a title made in the background. */
  readonly isAfterthought: boolean;
  /** The lanes have asked to hear of its end. */
  watched: boolean;
}

/** What only the SDK can tell: which calls have started and not ended. */
export interface InFlight {
  /** A span beside this call is still open, and may prove to be its duplicate or the failure before it. */
  awaitsOpenSpan(span: CallSpan): boolean;
  /** A span that may be its duplicate is open in any trace. */
  hasOutsideDuplicate(span: CallSpan): boolean;
  /** A call of its session to another model is under way in another trace. */
  hasRival(span: CallSpan): boolean;
  /** A call is under way in this one's trace. With `orRetry`, one in another trace that may be its retry counts too. */
  goesOnAfter(span: CallSpan, orRetry: boolean): boolean;
}

/** Shared by all empty lists, and never written to. */
export const NONE: never[] = [];

/** `list` with one more, and without its oldest beyond `limit`. A short array that is pushed to takes room for 17. */
export function appended<T>(list: T[] | undefined, item: T, limit = Number.POSITIVE_INFINITY): T[] {
  if (!list?.length) return [item];
  if (list.length === 1 && limit > 1) return [list[0] as T, item];
  if (list.push(item) > limit) list.shift();
  return list;
}

export class Trace {
  /** Call spans that are not yet calls. */
  waiting: CallSpan[] = NONE;
  /** Those that are ready, while the assembler is handing them over in order. */
  ready: readonly CallSpan[] = NONE;
  /** The latest that were handed over, to know their duplicates and their retries by. */
  passed: CallSpan[] = NONE;
  /** Those handed over with no session, to be handed over again if one turns up. */
  sessionless: CallSpan[] | undefined;
  /** Those handed over before their ancestors came, to be handed over again if those change their lane. */
  early: CallSpan[] = NONE;
  roots: Root[] | undefined;
  turns: Turn[] = NONE;
  /** When a waiting call needs another look. */
  dueMs: number | undefined;
  /** It is on the assembler's list of traces to look at. */
  listed = false;
  /** Its turn was over, and has been forgotten. */
  released = false;
  #session: string | undefined;
  #severalSessions = false;

  /** The session that the trace's spans name, unless they name several. */
  get session(): string | undefined {
    return this.#severalSessions ? undefined : this.#session;
  }

  get awaitsAncestors(): boolean {
    return this.waiting.length > 0 || this.early.length > 0;
  }

  /** Whether looking at it may come to something. */
  get hasNews(): boolean {
    if (this.awaitsAncestors || this.roots?.at(-1)?.passed === false) return true;
    return this.session !== undefined && !!this.sessionless?.length;
  }

  /** Something in it waits for more spans, or for its turn's end. */
  get isOpen(): boolean {
    return this.waiting.length > 0 || this.turns.some(({ watched }) => watched);
  }

  /** Lets go of its calls. For when nothing is open, and no late span can come. */
  release(): void {
    this.released ||= this.turns.length > 0;
    this.passed = this.turns = this.early = NONE;
    this.sessionless = this.roots = undefined;
  }

  lookAgainBy(atMs: number): void {
    this.dueMs = Math.min(this.dueMs ?? atMs, atMs);
  }

  noteSession(session: string): void {
    this.#session ??= session;
    if (this.#session !== session) this.#severalSessions = true;
  }
}
