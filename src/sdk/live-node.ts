import type { Context, HrTime } from '@opentelemetry/api';
import { NONE, type SpanNode, Trace } from '../assemble/trace.ts';
import type { Facts } from '../model/facts.ts';
import { type SdkSpan, toMs } from './sdk-span.ts';

/** A job that starts each run below the last would otherwise keep every run alive. */
const MAX_DEPTH = 200;

/** A span that has started, has not ended, and may be a call. They form a list, oldest first. */
export interface OpenCall {
  readonly node: LiveNode;
  readonly trace: LiveTrace;
  readonly startMs: number;
  readonly loopTurn: number;
  /** `unended`: its library never ends a failed span. `sibling`: the client's span for it will lie beside it. */
  readonly habit: 'unended' | 'sibling' | undefined;
  /** The start of a call made together with it. If it then never ends, that call was its retry. */
  overlapStartMs: number | undefined;
  /** When a turn first waited for it. */
  awaitedAtMs: number | undefined;
  /** Its session, once it is indexed by that. `''` is none. */
  session: string | undefined;
  older: OpenCall | undefined;
  newer: OpenCall | undefined;
}

/** A trace of this process, which also knows its calls in flight. */
export class LiveTrace extends Trace {
  open: OpenCall[] = NONE;
}

/** What a node needs from its owner to read a span. */
export interface NodeReader {
  factsOf(node: LiveNode, freshSession: boolean): Facts;
}

/** A span's place in its trace. It hangs on the span's context, so it lives as long as that or a child does. */
export class LiveNode implements SpanNode {
  readonly parent: LiveNode | undefined;
  /** The local root above it, or itself. */
  readonly root: LiveNode;
  readonly isTop: boolean;
  state: SpanNode['state'] = 'open';
  /** Let go of when the span ends: through its parent and its links, a span can lead to any number of others. */
  span: SdkSpan | undefined;
  /** The context that it started in, for its baggage. Let go of with the span, as it holds the parent. */
  context: Context | undefined;
  endTime: HrTime | undefined;
  known: Facts | undefined;
  failedRequest: SpanNode['failedRequest'];
  /** What its session keys held when `known` was read. */
  sessionSeen: string | undefined;
  /** For an ended span that was not read, in case a child that outlives it asks for a session. */
  leftovers: SdkSpan['attributes'] | undefined;
  /** Set while it is in flight, if it may be a call. */
  open: OpenCall | undefined;
  /** On a local root. It is made on demand, since most traces hold no call. */
  trace: LiveTrace | undefined;
  readonly #reader: NodeReader;
  readonly #depth: number;

  constructor(reader: NodeReader, span: SdkSpan, parent: LiveNode | undefined, isTop: boolean, context?: Context) {
    this.#reader = reader;
    this.root = parent ? parent.root : this;
    this.parent = parent && parent.#depth >= MAX_DEPTH ? parent.root : parent;
    this.#depth = this.parent ? this.parent.#depth + 1 : 0;
    this.span = span;
    this.isTop = isTop;
    this.context = context;
  }

  get endMs(): number | undefined {
    return this.endTime && toMs(this.endTime);
  }

  facts(freshSession = false): Facts | undefined {
    return this.#reader.factsOf(this, freshSession);
  }
}
