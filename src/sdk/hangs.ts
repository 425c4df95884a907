import type { Assembler } from '../assemble/assembler.ts';
import type { Call } from '../assemble/call.ts';
import { detached } from '../common/detached.ts';
import type { OpenCall } from './live-node.ts';
import type { OpenCalls } from './open-calls.ts';
import { isSampled, SdkSpanView } from './sdk-span.ts';

const LOOK_EVERY_MS = 5_000;
/** No route's limit is shorter. */
const YOUNGEST_MS = 60_000;
/** The most calls that one look reads, so that thousands that hang together do not hold up the app. */
const PER_LOOK = 200;
const CHUNK_EVENT = /chunk|token/i;

interface HangsParts {
  readonly assembler: Assembler;
  /** Returns whether the call needs no further look. */
  hung(call: Call): boolean;
  failed(error: unknown): void;
}

/** Finds the calls that have been open for too long. Only the SDK can show them: a span is exported when it ends. */
export class Hangs {
  readonly #parts: HangsParts;
  readonly #openCalls: OpenCalls;
  readonly #settled = new WeakSet<OpenCall>();
  #timer: NodeJS.Timeout | undefined;

  constructor(parts: HangsParts, openCalls: OpenCalls) {
    this.#parts = parts;
    this.#openCalls = openCalls;
  }

  /** Call when a span has started. The clock runs only while a call is open. */
  watch(): void {
    if (this.#timer || !this.#openCalls.oldest) return;
    const look = (): void => {
      this.#timer = undefined;
      try {
        if (this.#look(Date.now())) this.watch();
      } catch (error) {
        this.#parts.failed(error);
      }
    };
    this.#timer = detached(() => setTimeout(look, LOOK_EVERY_MS).unref());
  }

  /** Returns whether any call is left to look at. */
  #look(nowMs: number): boolean {
    let looked = 0;
    for (let open = this.#openCalls.oldest; open; open = open.newer) {
      if (this.#settled.has(open)) continue;
      if (nowMs - open.startMs < YOUNGEST_MS || ++looked > PER_LOOK) return true;
      const call = this.#asTimedOut(open, nowMs);
      if (!call || this.#parts.hung(call)) this.#settled.add(open);
    }
    return looked > 0;
  }

  /** `undefined` where nobody waits for the call any more, or its answer has begun. */
  #asTimedOut({ node, trace }: OpenCall, nowMs: number): Call | undefined {
    const { span } = node;
    if (!span || node.root.state !== 'open' || span.events.some(({ name }) => CHUNK_EVENT.test(name))) return undefined;
    // Its first chunk may have come since it was last read.
    node.known = undefined;
    const facts = node.facts();
    if (!facts?.call || facts.call.streamingSinceMs !== undefined) return undefined;
    const ended = { span: new SdkSpanView(span, !node.parent, nowMs), facts, node, trace, sampled: isSampled(span) };
    return this.#parts.assembler.suppose(ended, facts.dialect, { ...facts.call, outcome: 'failed', reason: 'timeout' });
  }
}
