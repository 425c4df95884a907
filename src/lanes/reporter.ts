import { LRUCache } from 'lru-cache';
import type { Call } from '../assemble/call.ts';
import { isoTime, withoutUndefined } from '../common/plain-data.ts';
import { routeLabel } from '../common/route-labels.ts';
import { sessionKeyOf } from '../common/session-key.ts';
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

  outcome(call: Call, ruling: Ruling): void {
    this.#sink.outcome(this.#outcomeOf(call, ruling.standsInFor, ruling.isSideCall));
  }

  #outcomeOf(call: Call, primary: KnownRoute | undefined, isSideCall = false): CallOutcome {
    const route = call.routes?.answered;
    const on = route && (primary ? this.keys.ofStandIn(route, primary) : this.keys.of(route));
    return new Outcome(call, on, primary && this.keys.of(primary), isSideCall);
  }

  /** Marks the call's span as one on a fallback. */
  active(call: Call): void {
    this.#sink.annotate(call, ACTIVE, false);
  }

  /** Annotates the span of a finding, once. `call` is any call of its session. */
  mark(change: Change, call: Call): void {
    if (this.#progressOf(change)) return;
    this.#done.set(keyOf(change.kind, change.about, change.about.spanId), 'marked');
    this.#sink.annotate(spanOf(change, call), annotationOf(findingOf(change, call), change), true);
  }

  change(change: Change, call: Call): void {
    const { type, kind, lane, about, primary } = change;
    const wasPreviewed = kind === 'failover' && this.#done.delete(this.#previewKeyOf(change, call));
    const wasTold = wasPreviewed || ((type === 'found' || kind !== 'exhausted') && this.#progressOf(change) === 'told');
    if (type === 'still' && (wasTold || call.again)) return;
    const finding = findingOf(change, call);
    if (type === 'found' && !wasTold) {
      this.mark(change, call);
      this.#done.set(keyOf(kind, about, about.spanId), 'told');
      this.#log.debug?.(`span ${about.spanId}: ${kind} from ${routeLabel(finding.from)} to ${routeLabel(finding.to)}`);
      this.#sink.finding(finding, spanOf(change, call));
    }
    this.#sink.signal({
      type: wasTold ? 'adopted' : type,
      finding,
      sessionKey: sessionKeyFor(call),
      lane: lane.agent === undefined ? lane.work : `${lane.work}/${lane.agent}`,
      primary: primary === change.from ? finding.from : this.keys.of(primary).route,
      primaryKey: this.keys.of(primary).key,
      fromKey: this.keys.ofStandIn(change.from, primary).key,
      toKey: this.keys.ofStandIn(change.to, primary).key,
      finishReason: about.finishReason,
      unflagged: change.standIns?.map((one) => this.#outcomeOf(one, primary)),
      platform: lane.platform,
      sampled: about.sampled,
    });
  }

  /** Tells a failover that its lane has yet to judge. The lane may find it first in another turn of the same session. */
  preview(change: Change, call: Call): void {
    if (this.#done.has(this.#previewKeyOf(change, call))) return;
    this.change(change, call);

    this.#done.set(this.#previewKeyOf(change, call), 'told');
  }

  #previewKeyOf({ kind, to }: Change, call: Call): string {
    return `${kind} ${this.keys.of(to).key} ${sessionKeyFor(call)}`;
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
  readonly #call: Call;

  constructor(call: Call, on: KeyedRoute | undefined, standsInFor: KeyedRoute | undefined, isSideCall: boolean) {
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
    this.isSideCall = isSideCall;
    this.#call = call;
  }

  get sessionKey(): string {
    return sessionKeyFor(this.#call);
  }
}

/** A call that was told as a failover before its session was known may prove to be that session's recovery. */
function keyOf(kind: FallbackKind, { traceId }: CallNote, spanId: string): string {
  return `${traceId}${spanId}${kind === 'recovery' ? '+' : ''}`;
}

function spanOf({ about: { traceId, spanId, endMs, sampled }, lane }: Change, call: Call): SpanRef {
  return { service: lane.service, environment: lane.environment ?? call.environment, traceId, spanId, endMs, sampled };
}

function findingOf(change: Change, call: Call): TimedFinding {
  const { service, environment, traceId, spanId, endMs } = spanOf(change, call);
  const { kind, reason } = change;
  const [from, to] = showMove(change.from, change.to);
  return withoutUndefined({
    kind,
    service,
    environment,
    session: call.session,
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
