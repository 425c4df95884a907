import type { Facts } from '../model/facts.ts';
import { type SpanNode, Trace } from './trace.ts';

const MAX_SPANS = 10_000;

class BatchNode implements SpanNode {
  parent: SpanNode | undefined;
  caller: SpanNode | undefined;
  endMs: number | undefined;
  state: SpanNode['state'] = 'missing';
  isTop = false;
  known: Facts | undefined;
  failedRequest: SpanNode['failedRequest'];

  facts(): Facts | undefined {
    return this.known;
  }
}

/** A trace whose spans are known by their ids, and come in any order. */
export class BatchTrace extends Trace {
  readonly #nodes = new Map<string, BatchNode>();
  #missing = 0;
  /** Spans that say nothing, as ids and parent ids by turns. Most are nobody's ancestor, and never get a node. */
  #unlinked: string[] | undefined;

  hasCall = false;
  hasSession = false;

  /** Whether only the span's children have come. */
  isMissing(spanId: string): boolean {
    return this.#nodes.get(spanId)?.state === 'missing';
  }

  noteFailedRequest(parentId: string, request: SpanNode['failedRequest']): void {
    this.#node(parentId).failedRequest = request;
  }

  /** The node of a span that has come, or `undefined` if it has come before. */
  arrive(spanId: string, parentId: string | undefined, isLocalRoot = false): BatchNode | undefined {
    const node = this.#node(spanId);
    if (node.state === 'ended') return undefined;
    node.state = 'ended';
    this.#missing--;
    node.isTop = parentId === undefined;
    if (parentId !== undefined) node[isLocalRoot ? 'caller' : 'parent'] = this.#node(parentId);
    return node;
  }

  arrivePlain(spanId: string, parentId: string): void {
    this.#unlinked ??= [];
    if (this.#unlinked.push(spanId, parentId) > MAX_SPANS) this.#link();
  }

  /** Call before reading ancestors. */
  fillGaps(): void {
    if (this.#missing > 0) this.#link();
  }

  #link(): void {
    const ids = this.#unlinked ?? [];
    this.#unlinked = undefined;
    for (let index = 0; index < ids.length; index += 2) this.arrive(ids[index] as string, ids[index + 1]);
  }

  /** Made as `missing` if only the span's children have come. */
  #node(spanId: string): BatchNode {
    let node = this.#nodes.get(spanId);
    if (!node) {
      if (this.#nodes.size >= MAX_SPANS) this.#forgetOlderHalf();
      node = new BatchNode();
      this.#nodes.set(spanId, node);
      this.#missing++;
    }
    return node;
  }

  /** Children end first, so the nodes worth keeping are the parents still to come. */
  #forgetOlderHalf(): void {
    for (const spare of ['missing', undefined]) {
      for (const [spanId, { state }] of this.#nodes) {
        if (this.#nodes.size <= MAX_SPANS / 2) return;
        if (state !== spare) this.#nodes.delete(spanId);
      }
    }
  }
}
