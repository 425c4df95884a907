import { LRUCache } from 'lru-cache';
import { SLACK_MS } from '../common/clock-slack.ts';
import { readHermesClarify, readHermesWait } from '../dialects/clarify-hermes.ts';
import type { Question } from '../model/clarify.ts';
import type { SpanView } from '../model/span.ts';

/** The two spans of a question end together, so few are ever kept waiting. */
const MAX_TRACES = 1_000;
const MAX_PER_TRACE = 8;

interface Kept {
  readonly startMs: number;
  readonly endMs: number;
  /** How a wait ended. Absent for a tool span whose result could not be read. */
  readonly waited?: Question;
}

/**
 * hermes-otel 1.x tells of one question in two spans. The tool's result says more, but may be clipped or left out, and
 * then the wait's outcome stands in for it. They may come in either order.
 */
export class HermesQuestions {
  readonly #byTrace = new LRUCache<string, readonly Kept[]>({ max: MAX_TRACES });

  seeTool(tool: SpanView): Question {
    const question = readHermesClarify(tool);
    if (question.outcome !== 'unknown') return question;
    const waited = this.#byTrace.get(tool.traceId)?.find((kept) => kept.waited && holds(tool, kept))?.waited;
    if (!waited) this.#keep(tool);
    return waited ?? question;
  }

  /** Gives a question only where its tool span has already passed, and told nothing. */
  seeWait(wait: SpanView): Question | undefined {
    const waited = readHermesWait(wait);
    if (!waited) return undefined;
    if (this.#byTrace.get(wait.traceId)?.some((kept) => !kept.waited && holds(kept, wait))) return waited;
    this.#keep(wait, waited);
    return undefined;
  }

  #keep({ traceId, startMs, endMs }: SpanView, waited?: Question): void {
    const kept = [...(this.#byTrace.get(traceId) ?? []), { startMs, endMs, waited }];
    this.#byTrace.set(traceId, kept.slice(-MAX_PER_TRACE));
  }
}

function holds(tool: Kept, wait: Kept): boolean {
  return wait.startMs >= tool.startMs - SLACK_MS && wait.endMs <= tool.endMs + SLACK_MS;
}
