import { LRUCache } from 'lru-cache';
import {
  CLARIFY_KEYS,
  DEFAULT_ACK_WINDOW_MS,
  DELIVERY_SPAN,
  isUndelivered,
  SEND_ERRORS,
  SEND_SPAN,
} from '../common/clarify-names.ts';
import { SLACK_MS } from '../common/clock-slack.ts';
import { withoutUndefined } from '../common/plain-data.ts';
import { type QuestionTopic, questionTopic } from '../common/question-topic.ts';
import { readStated, type Stated } from '../dialects/clarify.ts';
import { HERMES_TOOL_SPAN, HERMES_WAIT_SPAN, isSuperseded } from '../dialects/clarify-hermes.ts';
import type { ClarifyVerdict, Question, SendStatus } from '../model/clarify.ts';
import type { Annotation, SpanView } from '../model/span.ts';
import { HermesQuestions } from './hermes-questions.ts';
import { deliveryStatusMessage, isFailure, type Send, sendStatusMessage, summarizeSends } from './sends.ts';

/** A count and not an age, since a question may wait for its answer without limit. The oldest go first. */
const MAX_SENDS = 50_000;
const MAX_SENDS_PER_QUESTION = 16;
const MAX_TOLD = 10_000;

const DERIVED = ['result', 'disposition', 'outcome', 'fallback', 'lateFailure'] as const;

interface KeptSend extends Pick<Stated, 'via' | 'cause' | 'lateFailure' | 'ackWindowMs'> {
  readonly spanId: string;
  readonly startMs: number;
  readonly endMs: number;
  readonly status: SendStatus;
}

/** Works out what became of each question, and what its spans leave unsaid. */
export class ClarifyJudge {
  /** By parent, earliest first. They outlast a parent that needed them, so that a repeat of it is judged alike. */
  readonly #sends = new LRUCache<string, readonly KeptSend[]>({
    maxSize: MAX_SENDS,
    sizeCalculation: (sends) => sends.length,
  });

  /** What has been told of each question, since its rescue is told long before its own span ends. */
  readonly #told = new LRUCache<string, QuestionTopic>({ max: MAX_TOLD });

  readonly #hermes = new HermesQuestions();

  /** Returns `undefined` for a span that is not a clarify span. */
  see(span: SpanView): ClarifyVerdict | undefined {
    switch (span.name) {
      case SEND_SPAN:
        return this.#seeSend(span);
      case DELIVERY_SPAN:
        return this.#seeDelivery(span);
      case HERMES_TOOL_SPAN: {
        if (isSuperseded(span)) return undefined;
        const stated = readStated(span);
        const question = complete(stated, this.#hermes.seeTool(span));
        return { question, annotation: annotate(span, stated, question) };
      }
      case HERMES_WAIT_SPAN:
        return isSuperseded(span) ? undefined : { question: this.#hermes.seeWait(span) };
      default:
        return undefined;
    }
  }

  #seeSend(span: SpanView): ClarifyVerdict {
    const stated = readStated(span);
    const { spanId, startMs, endMs } = span;
    const { via, cause, lateFailure, ackWindowMs } = stated;
    const status = stated.result ?? (span.status === 'error' ? 'failed' : 'sent');
    const send: KeptSend = { spanId, startMs, endMs, status, via, cause, lateFailure, ackWindowMs };
    const known = { result: status, lateFailure: isFailure(status) ? isLate(send) : undefined };
    const annotation = annotate(span, stated, known, sendStatusMessage(status));
    if (!span.parentId) return { annotation };

    const key = span.traceId + span.parentId;
    const sends = this.#keep(key, send).map((kept, index) => toSend(kept, index));
    // Where one span covers several questions, only the sender knows which card a text stands in for.
    const soFar = status === 'sent' ? { kind: stated.kind, fallback: stated.fallback } : { kind: stated.kind };
    const question = complete(soFar, summarizeSends(sends, false), sends);
    const isRescue = questionTopic(question) === 'rescued' && this.#isNews(key, 'rescued');
    return isRescue ? { annotation, rescue: { ...question, spanId: span.parentId } } : { annotation };
  }

  /** A question is told once. Only a loss can follow a rescue, when a later question of the same span is lost. */
  #isNews(key: string, topic: QuestionTopic | undefined): boolean {
    const told = this.#told.get(key);
    if (told && (told === topic || topic !== 'undelivered')) return false;
    if (topic) this.#told.set(key, topic);
    return true;
  }

  #keep(parent: string, send: KeptSend): readonly KeptSend[] {
    const others = this.#sends.get(parent)?.filter(({ spanId }) => spanId !== send.spanId) ?? [];
    const sends = [...others, send].sort(earliestFirst);
    // Of a long run of retries, the first and the last tell the story.
    if (sends.length > MAX_SENDS_PER_QUESTION) sends.splice(1, 1);
    this.#sends.set(parent, sends);
    return sends;
  }

  #seeDelivery(span: SpanView): ClarifyVerdict {
    const stated = readStated(span);
    const key = span.traceId + span.spanId;
    const kept = this.#sends.peek(key) ?? [];
    if (stated.disposition && stated.fallback !== undefined && stated.lateFailure !== undefined)
      this.#sends.delete(key);

    const sends = kept.map((send, index): Send => {
      // What a send came to after the wait was over changed nothing, unless its failure is what ended the wait.
      const pending = send.endMs > span.endMs + SLACK_MS && stated.outcome !== 'undelivered';
      return toSend(pending ? { ...send, status: 'ambiguous' } : send, index, stated.ackWindowMs);
    });
    // Seeing no send does not show that there was none: its span may have been lost.
    const allSeen = sends.length > 0 || stated.disposition === 'no_surface';
    const question = complete(stated, allSeen ? summarizeSends(sends, stated.outcome === 'answered') : {}, sends);
    const annotation = annotate(span, stated, question, deliveryStatusMessage(question));
    return this.#isNews(key, questionTopic(question)) ? { question, annotation } : { question, annotation, told: true };
  }
}

function toSend(send: KeptSend, index: number, parentWindowMs?: number): Send {
  const { via = index === 0 ? 'card' : 'text', status, cause } = send;
  return { via, status, cause, late: isLate(send, parentWindowMs) };
}

function earliestFirst(a: KeptSend, b: KeptSend): number {
  return a.startMs - b.startMs || a.endMs - b.endMs || (a.spanId < b.spanId ? -1 : 1);
}

function isLate(send: KeptSend, parentWindowMs = DEFAULT_ACK_WINDOW_MS): boolean {
  return send.lateFailure ?? send.endMs - send.startMs > (send.ackWindowMs ?? parentWindowMs);
}

/** What the span states wins over what was worked out. */
function complete(stated: Stated, derived: Partial<Question>, sends: readonly Send[] = []): Question {
  const disposition = stated.disposition ?? derived.disposition ?? 'unknown';
  const cause = sends.findLast((send) => isFailure(send.status) && send.cause)?.cause;
  return withoutUndefined({
    disposition,
    outcome: stated.outcome ?? derived.outcome ?? (isUndelivered(disposition) ? 'undelivered' : 'unknown'),
    fallback: stated.fallback ?? derived.fallback,
    lateFailure: stated.lateFailure ?? derived.lateFailure,
    questionKind: stated.kind,
    sendError: cause && SEND_ERRORS[cause],
  });
}

/** The part of `known` that the span does not state. */
function annotate(span: SpanView, stated: Stated, known: Stated, error?: string): Annotation | undefined {
  const attributes: Record<string, string | number | boolean> = {};
  for (const field of DERIVED) {
    const value = known[field];
    if (value !== undefined && stated[field] === undefined) attributes[CLARIFY_KEYS[field]] = value;
  }
  if (error && span.status === 'unset') return { attributes, error };
  return Object.keys(attributes).length > 0 ? { attributes } : undefined;
}
