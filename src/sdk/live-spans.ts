import { type Context, propagation, SpanStatusCode, trace as traceApi } from '@opentelemetry/api';
import { LRUCache } from 'lru-cache';
import type { Assembler, Feed } from '../assemble/assembler.ts';
import { spansTurn } from '../assemble/placement.ts';
import { type EndedSpan, NONE } from '../assemble/trace.ts';
import { firstText } from '../dialects/attributes.ts';
import type { BlindSpots } from '../dialects/blind-spots.ts';
import { outcomeOf } from '../dialects/failure.ts';
import { bounded } from '../dialects/names.ts';
import { failedRequestOf } from '../dialects/outcome.ts';
import type { SpanReader } from '../dialects/reader.ts';
import type { Facts } from '../model/facts.ts';
import { Essentials } from './essentials.ts';
import { LiveNode, LiveTrace, type NodeReader, type OpenCall } from './live-node.ts';
import { NodeIndex } from './node-index.ts';
import type { OpenCalls } from './open-calls.ts';
import { isSampled, leftoverView, type SdkSpan, SdkSpanView } from './sdk-span.ts';

/** Traces that began in another process, and have calls with no span of this process around them. */
const MAX_ROOTLESS_TRACES = 10_000;

/** Links spans as the SDK makes them, and feeds them to the assembler. Every span of the app comes here, so little is done. */
export class LiveSpans implements NodeReader {
  readonly #reader: SpanReader;
  readonly #assembler: Assembler;
  readonly #blindSpots: BlindSpots;
  readonly #openCalls: OpenCalls;
  readonly #essentials: Essentials;
  readonly #nodes = new NodeIndex();
  readonly #rootless = new LRUCache<string, LiveTrace>({ maxSize: MAX_ROOTLESS_TRACES, sizeCalculation: () => 1 });

  constructor({ reader, assembler, blindSpots }: Feed, openCalls: OpenCalls) {
    this.#blindSpots = blindSpots;
    this.#reader = reader;
    this.#assembler = assembler;
    this.#openCalls = openCalls;
    this.#essentials = new Essentials(reader.essentials);
  }

  start(span: SdkSpan, context: Context): void {
    const parent = span.parentSpanContext ?? (span.parentSpanId ? traceApi.getSpanContext(context) : undefined);
    const node = new LiveNode(this, span, parent && this.#nodes.ofParent(parent), !parent, context);
    this.#nodes.add(span.spanContext(), node);
    if (this.#essentials.mayBeCall(span)) this.#openCalls.add(node, span, this.#traceOf(node, span));
  }

  /** Returns whether the span was more than counted. A second call for one span does nothing. */
  end(span: SdkSpan): 'told' | 'inspected' | undefined {
    const node = this.#nodes.ofSpan(span.spanContext()) ?? this.#adopt(span);
    if (node.state === 'ended') return undefined;
    const { open, known, root } = node;
    node.state = 'ended';
    node.endTime = span.endTime;
    if (open) this.#openCalls.remove(open);
    if (span.status.code === SpanStatusCode.ERROR && node.parent?.open) noteFailedRequest(node.parent, span);
    // An ancestor of a call may have been given its session just now.
    const mayName = known !== undefined && !!root.trace?.sessionless?.length;
    const isRead = open !== undefined || mayName || known?.role === 'turn' || this.#essentials.has(span);
    const tells = isRead || (node === root && root.trace !== undefined);
    if (isRead || known?.session === undefined) {
      node.known = undefined;
      node.leftovers = span.attributes;
    }
    if (tells) this.#tell(node, span, open, isRead);
    node.span = node.context = undefined;
    if (!this.#blindSpots.countOther()) return tells ? 'told' : undefined;
    this.#blindSpots.inspect(new SdkSpanView(span, !node.parent));
    return 'inspected';
  }

  factsOf(node: LiveNode, freshSession: boolean): Facts {
    const { span, known, leftovers = {} } = node;
    if (known && (node.state === 'ended' || !freshSession)) return known;
    const view = span ? new SdkSpanView(span, !node.parent) : leftoverView(leftovers);
    const sessionSeen = firstText(view, this.#reader.sessionKeys);
    if (known && sessionSeen === node.sessionSeen) return known;
    node.sessionSeen = sessionSeen;
    return this.#read(node, view);
  }

  #tell(node: LiveNode, span: SdkSpan, open: OpenCall | undefined, isRead: boolean): void {
    const view = new SdkSpanView(span, !node.parent);
    const facts = isRead ? this.#read(node, view) : undefined;
    const trace = this.#traceOf(node, span);
    const ended = { span: view, facts, node, trace, sampled: isSampled(span) };
    const hasOthersOpen = trace.open.length > 0 || this.#openCalls.hasUnended;
    const unended = hasOthersOpen ? this.#unendedBefore(ended, trace, open) : NONE;
    this.#assembler.add(unended.length > 0 ? [...unended, ended] : [ended]);
    this.#assembler.settle();
    if (node.parent || !trace.roots || trace.isOpen || trace.open.length > 0) return;
    // The root now waits in the exporter's queue, and its calls need not wait with it.
    for (const call of trace.passed)
      if (call.node instanceof LiveNode && call.node !== node) call.node.known = undefined;
    trace.release();
  }

  /** The open calls that this span's end shows to have failed, in libraries that never end a failed call's span. */
  #unendedBefore({ span, facts, node }: EndedSpan, trace: LiveTrace, open: OpenCall | undefined): EndedSpan[] {
    if (facts?.call) {
      if (!open) return NONE;
      this.#openCalls.noteStreamsBefore(open);
      return this.#openCalls.hasUnended ? presumeFailed(this.#openCalls.takeFailedBefore(open), open.startMs) : NONE;
    }
    if (node.parent || trace.open.length === 0) return NONE;
    // Below a root that succeeded, an open span that no other call overlapped may be a stream that is still being read.
    const failed = outcomeOf(span) === 'failed';
    const calls = this.#openCalls.takeUnendedIn(trace, ({ overlapStartMs }) => failed || overlapStartMs !== undefined);
    // The others hold their prompts, and no later call can be their retry.
    this.#openCalls.takeUnendedIn(trace, () => true);
    return presumeFailed(calls, span.endMs);
  }

  #read(node: LiveNode, view: SdkSpanView): Facts {
    const facts = this.#reader.read(view);
    const baggage = facts.session === undefined && node.context ? propagation.getBaggage(node.context) : undefined;
    const entry = baggage && this.#reader.sessionKeys.map((key) => baggage.getEntry(key)).find((one) => one?.value);
    node.known = entry ? { ...facts, session: bounded(entry.value), weakSession: true } : facts;
    node.leftovers = undefined;
    return node.known;
  }

  /** Calls right below a parent in another process are each a local root, and only their trace id ties them together. */
  #traceOf({ root }: LiveNode, span: SdkSpan): LiveTrace {
    if (root.trace) return root.trace;
    const { traceId } = span.spanContext();
    const isRootless = !root.isTop && (root.span === span || !spansTurn(root));
    root.trace = (isRootless && this.#rootless.get(traceId)) || new LiveTrace();
    if (isRootless) this.#rootless.set(traceId, root.trace);
    return root.trace;
  }

  /** For a span whose start was not passed on, as by a processor that wraps this one. */
  #adopt(span: SdkSpan): LiveNode {
    const node = new LiveNode(this, span, undefined, !span.parentSpanContext && !span.parentSpanId);
    this.#nodes.add(span.spanContext(), node);
    return node;
  }
}

function noteFailedRequest(call: LiveNode, span: SdkSpan): void {
  const view = new SdkSpanView(span, false);
  const ending = failedRequestOf(view);
  if (ending) call.failedRequest = { ending, endMs: view.endMs };
}

/** Each is taken to have failed by the time that the next began, and the last by `byMs`. */
function presumeFailed(calls: readonly OpenCall[], byMs: number): EndedSpan[] {
  return calls.flatMap(({ node, trace, overlapStartMs }, index): EndedSpan[] => {
    const facts = node.facts();
    if (!node.span || !facts?.call) return [];
    const span = new SdkSpanView(node.span, !node.parent, overlapStartMs ?? calls[index + 1]?.startMs ?? byMs);
    const reason = facts.call.streamingSinceMs === undefined ? 'unknown' : 'network';
    const call = { ...facts.call, outcome: 'failed', reason } as const;
    return [{ span, facts: { ...facts, call }, node, trace, sampled: isSampled(node.span) }];
  });
}
