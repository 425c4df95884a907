import { routeLabel } from '../common/route-labels.ts';
import { sessionKeyOf } from '../common/session-key.ts';
import type { ClarifyVerdict } from '../model/clarify.ts';
import type { FallbackFinding, FallbackKind, Finding } from '../model/finding.ts';
import type { Log } from '../model/log.ts';
import type { Signals } from '../model/signal.ts';
import type { Annotation, SpanRef } from '../model/span.ts';
import { routeKey, sameRoute, showMove, showRoute } from '../routes/routes.ts';
import type { Call } from './call.ts';
import type { Move } from './lane.ts';
import type { Attempt } from './trace.ts';

/** Where the results of detection go. */
export interface Sink extends Signals {
  call(call: Call): void;
  finding(finding: Finding, span: SpanRef): void;
  /** Puts attributes on a span if it is passing now. With `orMark`, a marker carries them if it has gone. */
  annotate(span: SpanRef, annotation: Annotation, orMark: boolean): void;
}

/** Whose calls a lane holds. */
export interface Owner {
  readonly session: string | undefined;
  readonly sessionKey: string;
  /** Tells apart the lanes of one session. */
  readonly lane: string;
}

const ACTIVE: Annotation = { attributes: { 'fallback.active': true } };

/** Turns verdicts into findings, annotations and signals. */
export class Reporter {
  readonly #sink: Sink;
  readonly #log: Log;

  constructor(sink: Sink, log: Log) {
    this.#sink = sink;
    this.#log = log;
  }

  active(span: SpanRef): void {
    this.#sink.annotate(span, ACTIVE, false);
  }

  /** Annotates the span of a finding, once. */
  mark(move: Move, attempt?: Attempt): void {
    if (sameNews(attempt?.marked, move.kind)) return;
    if (attempt) attempt.marked = move.kind;
    this.#sink.annotate(move.about, annotationOf(findingOf(move, undefined), move), true);
  }

  /** `attempt` is the call that the move is about, if it is still at hand. */
  move(move: Move, { session, sessionKey, lane }: Owner, attempt?: Attempt): void {
    const isRepeat = sameNews(attempt?.reported, move.kind);
    if (isRepeat && move.type === 'still') return;
    const finding = findingOf(move, session);
    if (move.type === 'found' && !isRepeat) {
      this.mark(move, attempt);
      if (attempt) attempt.reported = move.kind;
      this.#log.debug?.(
        `span ${finding.spanId}: ${finding.kind} from ${routeLabel(finding.from)} to ${routeLabel(finding.to)}`,
      );
      this.#sink.finding(finding, move.about);
    }
    this.#sink.signal({
      type: isRepeat ? 'adopted' : move.type,
      finding,
      sessionKey,
      lane,
      primary: move.primary === move.from ? finding.from : showRoute(move.primary),
      primaryKey: routeKey(move.primary),
      fromKey: routeKey(move.from),
      toKey: routeKey(move.to),
      finishReason: move.about.finishReason,
      platform: move.about.platform,
      sampled: move.about.sampled,
    });
  }

  clarify(
    span: SpanRef,
    { question, annotation }: ClarifyVerdict,
    where: { session?: string; platform?: string },
  ): void {
    if (annotation) this.#sink.annotate(span, annotation, false);
    if (!question) return;
    const { service, environment, traceId, spanId, sampled } = span;
    const time = new Date(span.endMs).toISOString();
    const { session, platform } = where;
    const finding = defined({
      kind: 'clarify',
      service,
      environment,
      session,
      traceId,
      spanId,
      time,
      ...question,
    } as const);
    this.#sink.finding(finding, span);
    this.#sink.signal({
      type: 'clarify',
      finding,
      sessionKey: sessionKeyOf({ ...span, session }),
      platform,
      sampled,
    });
  }
}

/** Told without its lane, a failover may prove to be that lane's recovery. Anything else is the same news again. */
function sameNews(told: FallbackKind | undefined, kind: FallbackKind): boolean {
  return told !== undefined && (told === 'recovery') === (kind === 'recovery');
}

function findingOf(move: Move, session: string | undefined): FallbackFinding {
  const { service, environment, traceId, spanId, endMs } = move.about;
  const time = new Date(endMs).toISOString();
  const [from, to] = showMove(move.from, move.to);
  return defined({
    kind: move.kind,
    service,
    environment,
    session,
    traceId,
    spanId,
    time,
    from,
    to,
    reason: move.reason,
  });
}

function annotationOf({ kind, from, to, reason }: FallbackFinding, move: Move): Annotation {
  const attributes = {
    'fallback.kind': kind,
    'fallback.from.provider': from.provider,
    'fallback.from.model': from.model,
    'fallback.from.address': from.address,
    'fallback.to.provider': to.provider,
    'fallback.to.model': to.model,
    'fallback.to.address': to.address,
    'fallback.reason': reason,
    'fallback.active': sameRoute(move.to, move.primary) ? undefined : true,
  };
  return { attributes: defined(attributes) as Annotation['attributes'] };
}

function defined<T extends object>(fields: T): T {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as T;
}
