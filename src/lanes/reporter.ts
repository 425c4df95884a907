import { LRUCache } from 'lru-cache';
import type { Call } from '../assemble/call.ts';
import { isoTime, withoutUndefined } from '../common/plain-data.ts';
import { routeLabel } from '../common/route-labels.ts';
import { sessionKeyOf } from '../common/session-key.ts';
import { ownCopy } from '../common/span-text.ts';
import type { FallbackFinding, FallbackKind, TimedFinding } from '../model/finding.ts';
import type { Log } from '../model/log.ts';
import type { CallOutcome, KeyedRoute, Sink } from '../model/signal.ts';
import type { Annotation, SpanRef } from '../model/span.ts';
import { type KnownRoute, sameRoute, showMove } from '../routes/routes.ts';
import type { Change, Ruling } from './judging.ts';
import type { CallNote } from './record.ts';
import { RouteKeys } from './route-keys.ts';

const ACTIVE: Annotation = { attributes: { 'fallback.active': true } };
/** Findings remembered, so that a call that is judged again does not make a second one. */
const MAX_REMEMBERED = 20_000;

/** A call with no session belongs to its trace. If it has no parent either, it belongs to its whole service. */
export function sessionKeyFor({ service, environment, session, traceId, parentless }: Call): string {
  return sessionKeyOf({ service, environment, session, traceId: parentless ? '' : traceId });
}

/** Turns what lanes decide into outcomes, findings, annotations and signals. */
export class Reporter {
  readonly keys = new RouteKeys();
  readonly #sink: Sink;
  readonly #log: Log;
  readonly #done = new LRUCache<string, 'marked' | 'told'>({ maxSize: MAX_REMEMBERED, sizeCalculation: () => 1 });

  constructor(sink: Sink, log: Log) {
    this.#sink = sink;
    this.#log = log;
  }

  outcomeOf(call: Call, ruling: Omit<Ruling, 'why'> = {}, earlier?: readonly Call[]): CallOutcome {
    const primary = ruling.standsInFor;
    const route = call.routes?.answered ?? ruling.due;
    const on = route && (primary ? this.keys.ofStandIn(route, primary) : this.keys.of(route));
    const after = call.after && this.#hiddenFailure(call, call.after, primary);
    const follows = route && earlier?.length ? answerBefore(earlier, route, primary) : undefined;
    return new Outcome(call, on, primary && this.keys.of(primary), ruling, after, follows);
  }

  #hiddenFailure(call: Call, { route, reason }: NonNullable<Call['after']>, primary?: KnownRoute): CallOutcome {
    const failure = {
      ...call,
      outcome: 'failed',
      reason,
      endMs: call.startMs,
      routes: undefined,
      after: undefined,
    } as const;
    return this.outcomeOf(failure, {
      due: route,
      standsInFor: primary && !sameRoute(primary, route) ? primary : undefined,
    });
  }

  /** Marks the call's span as one on a fallback. */
  active(call: Call): void {
    this.#sink.annotate(call, ACTIVE, false);
  }

  /** Annotates the span of a finding, once. `call` is any call of its session. */
  mark(change: Change, call: Call, finding = findingOf(change, call)): void {
    if (this.#progressOf(change)) return;
    this.#done.set(keyOf(change.kind, change.about, change.about.spanId), 'marked');
    this.#sink.annotate(spanOf(change), annotationOf(finding, change), true);
  }

  /** Another replica tells of the failover that this span shows. */
  toldElsewhere(traceId: string, spanId: string): void {
    this.#done.set(keyOf('failover', { traceId }, spanId), 'told');
  }

  change(change: Change, call: Call): void {
    const { type, kind, lane, about, primary } = change;
    // A call is judged again when its session or agent turns up late, or a failure before it.
    if (type === 'found' ? this.#progressOf(change) === 'told' : call.again) return;
    const finding = findingOf(change, call);
    if (type === 'found') {
      this.mark(change, call, finding);
      this.#done.set(keyOf(kind, about, about.spanId), 'told');
      this.#log.debug?.(`span ${about.spanId}: ${kind} from ${routeLabel(finding.from)} to ${routeLabel(finding.to)}`);
      this.#sink.finding(finding, spanOf(change));
    }
    this.#sink.signal({
      type,
      finding,
      sessionKey: ownCopy(sessionKeyFor(call)),
      lane: lane.agent === undefined ? lane.work : `${lane.work}/${lane.agent}`,
      primary: primary === change.from ? { ...this.keys.of(primary), route: finding.from } : this.keys.of(primary),
      fromKey: this.keys.ofStandIn(change.from, primary).key,
      toKey: this.keys.ofStandIn(change.to, primary).key,
      isNamed: lane.named !== undefined,
      finishReason: ownCopy(about.finishReason),
      answers: answersOf(change, call).map((one) => this.outcomeOf(one, { standsInFor: primary })),
      platform: lane.platform,
      sampled: about.sampled,
    });
  }

  #progressOf({ kind, about }: Change): 'marked' | 'told' | undefined {
    const states = [about.spanId, ...(about.duplicates ?? [])].map((spanId) =>
      this.#done.get(keyOf(kind, about, spanId)),
    );
    return states.includes('told') ? 'told' : states.find(Boolean);
  }
}

class Outcome implements CallOutcome {
  readonly service: string;
  readonly environment: string | undefined;
  readonly traceId: string;
  readonly spanId: string;
  readonly sampled: boolean;
  readonly startMs: number;
  readonly endMs: number;
  readonly outcome: Call['outcome'];
  readonly reason: Call['reason'];
  readonly usage: Call['usage'];
  readonly costUsd: number | undefined;
  readonly on: KeyedRoute | undefined;
  readonly standsInFor: KeyedRoute | undefined;
  readonly isSideCall: boolean;
  readonly isMove: boolean;
  readonly after: CallOutcome | undefined;
  readonly follows: CallOutcome['follows'];
  readonly turnId: string;
  readonly isRootless: boolean;
  readonly session: string | undefined;
  readonly #call: Call;

  constructor(
    call: Call,
    on: KeyedRoute | undefined,
    standsInFor: KeyedRoute | undefined,
    ruling: Omit<Ruling, 'why'>,
    after: CallOutcome | undefined,
    follows: CallOutcome['follows'],
  ) {
    this.service = call.service;
    this.environment = call.environment;
    this.traceId = call.traceId;
    this.spanId = call.spanId;
    this.sampled = call.sampled;
    this.startMs = call.startMs;
    this.endMs = call.endMs;
    this.outcome = call.outcome;
    this.reason = call.reason;
    this.usage = call.usage;
    this.costUsd = call.costUsd;
    this.on = on;
    this.standsInFor = standsInFor;
    this.isSideCall = ruling.isSideCall === true;
    this.isMove = ruling.isMove === true;
    this.after = after;
    this.follows = follows;
    this.turnId = call.turnId;
    this.isRootless = call.parentless !== undefined;
    this.session = call.session;
    this.#call = call;
  }

  get sessionKey(): string {
    return sessionKeyFor(this.#call);
  }
}

/** A call that was told as a failover before its session was known may prove to be that session's recovery. */
function keyOf(kind: FallbackKind, { traceId }: Pick<CallNote, 'traceId'>, spanId: string): string {
  return `${traceId}${spanId}${kind === 'recovery' ? '+' : ''}`;
}

function answersOf({ type, kind, about, standIns, to }: Change, call: Call): readonly Call[] {
  if (type === 'still' || kind === 'exhausted' || kind === 'recovery') return [];
  if (standIns || about.spanId === call.spanId) return standIns ?? [call];
  // Its answer came before the failure did, and only the lane's note of it is left.
  const routes = { asked: to, answered: to, key: '' };
  return [{ ...call, ...about, startMs: about.endMs, outcome: 'answered', routes, after: undefined, usage: undefined }];
}

function answerBefore(earlier: readonly Call[], route: KnownRoute, primary?: KnownRoute): CallOutcome['follows'] {
  const isOn = ({ routes }: Call, one: KnownRoute | undefined): boolean =>
    !!routes && !!one && sameRoute(routes.answered, one);
  const last = earlier.findLast((call) => isOn(call, route) || isOn(call, primary));
  return last?.outcome === 'answered' ? { endMs: last.endMs, isStandIn: !!primary && !isOn(last, primary) } : undefined;
}

function spanOf({ about: { traceId, spanId, endMs, sampled }, lane }: Change): SpanRef {
  return { service: lane.service, environment: lane.environment, traceId, spanId, endMs, sampled };
}

function findingOf(change: Change, call: Call): TimedFinding {
  const { service, environment, traceId, spanId, endMs } = spanOf(change);
  const { kind, reason } = change;
  const [from, to] = showMove(change.from, change.to);
  return withoutUndefined({
    kind,
    service,
    environment,
    session: ownCopy(call.session),
    traceId,
    spanId,
    time: isoTime(endMs),
    from,
    to,
    reason,
  });
}

function annotationOf({ kind, from, to, reason }: FallbackFinding, change: Change): Annotation {
  const attributes = {
    'fallback.kind': kind,
    'fallback.from.provider': from.provider,
    'fallback.from.model': from.model,
    'fallback.from.address': from.address,
    'fallback.to.provider': to.provider,
    'fallback.to.model': to.model,
    'fallback.to.address': to.address,
    'fallback.reason': reason,
    'fallback.active': sameRoute(change.to, change.primary) ? undefined : true,
  };
  return { attributes: withoutUndefined(attributes) as Annotation['attributes'] };
}
