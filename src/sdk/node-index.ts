import type { SpanContext } from '@opentelemetry/api';
import { hiddenField } from './hidden-field.ts';
import type { LiveNode } from './live-node.ts';

/** Spans are indexed by id in two generations of this many. */
const GENERATION = 5_000;

/**
 * Finds a span's node from its span context. Nearly always a child is given the very object that its parent made, and
 * the node hangs on that. Some libraries pass on a copy, and then only the ids tell. An index by id costs a fifth of what
 * the SDK spends on a span, so it is kept for a process's first spans, and after those only if a copy has been seen.
 */
export class NodeIndex {
  /** On the span's context and not the span: instrumentations wrap spans, or pass on the context alone. */
  readonly #attached = hiddenField<LiveNode>();
  #young: Map<string, WeakRef<LiveNode>> | undefined = new Map();
  #old: Map<string, WeakRef<LiveNode>> | undefined;
  #sawCopy = false;

  add(context: SpanContext, node: LiveNode): void {
    this.#attached.set(context, node);
    if (!this.#young) return;
    this.#young.set(context.traceId + context.spanId, new WeakRef(node));
    if (this.#young.size < GENERATION) return;
    [this.#young, this.#old] = this.#sawCopy ? [new Map(), this.#young] : [];
  }

  ofSpan(context: SpanContext): LiveNode | undefined {
    return this.#attached.get(context);
  }

  ofParent(context: SpanContext): LiveNode | undefined {
    const node = this.#attached.get(context);
    if (node || context.isRemote) return node;
    this.#sawCopy = true;
    this.#young ??= new Map();
    const key = context.traceId + context.spanId;
    return (this.#young.get(key) ?? this.#old?.get(key))?.deref();
  }
}
