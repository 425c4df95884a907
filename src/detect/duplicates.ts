import type { CallFacts } from '../model/dialect.ts';
import { alikeModels } from '../routes/model-names.ts';
import { providerName, sameProvider } from '../routes/providers.ts';
import { byEnd, SLACK_MS } from './times.ts';
import type { Attempt } from './trace.ts';

/**
 * Of a trace's waiting attempts, returns those that are calls. One request often has several spans: a framework's around
 * a client's, or beside it. The outer one stays, since it knows the session and agent, and it takes over what only the
 * inner ones know. Where the inner ones are a series of attempts, the outer one stands for the last.
 */
export function withoutDuplicates(waiting: readonly Attempt[], judged: readonly Attempt[]): Attempt[] {
  const dropped = new Set<Attempt>();
  // Nested spans first, so that what is left of them can meet a sibling.
  for (const covers of [encloses, liesBeside]) {
    for (const outer of waiting) {
      if (dropped.has(outer) || outer.place.waits) continue;
      const inners = [...judged, ...waiting].filter((inner) => !dropped.has(inner) && covers(outer, inner));
      if (inners.length > 0) absorb(outer, inners.sort(byEnd), dropped);
    }
    for (const inner of waiting) {
      if (!dropped.has(inner) && judged.some((outer) => covers(outer, inner))) dropped.add(inner);
    }
  }
  return waiting.filter((attempt) => !dropped.has(attempt));
}

function absorb(outer: Attempt, inners: Attempt[], dropped: Set<Attempt>): void {
  const last = inners.findLast((inner) => modelOf(inner.call) !== undefined);
  const isTwin = last !== undefined && !(last.call.outcome === 'failed' && outer.call.outcome === 'answered');
  if (isTwin && last.judged) {
    dropped.add(outer);
    return;
  }
  const isSeries = inners.some((inner) => !sameRequest(inner.call, last?.call) || !asksAlike(inner.call, outer.call));
  for (const inner of inners) {
    const repeatsLast = isTwin && modelOf(inner.call) !== undefined && sameRequest(inner.call, last.call);
    if (repeatsLast && inner.call.outcome === last.call.outcome) {
      dropped.add(inner);
      outer.marked ??= inner.marked;
      outer.reported ??= inner.reported;
      continue;
    }
    inner.place = outer.place;
    if (repeatsLast && !isSeries) inner.call = { ...inner.call, provider: outer.call.provider ?? inner.call.provider };
    if (inner.call.outcome !== 'failed') continue;
    // The outer span began before the attempts that failed, but the call that it reports began after them.
    outer.startMs = Math.max(outer.startMs, Math.min(inner.endMs, outer.endMs));
    outer.call = { ...outer.call, after: undefined };
  }
  if (isTwin)
    outer.call = merge(
      outer.call,
      inners.filter((inner) => dropped.has(inner)),
      isSeries,
    );
}

function merge(outer: CallFacts, twins: readonly Attempt[], isSeries: boolean): CallFacts {
  const inner = <Key extends keyof CallFacts>(key: Key): CallFacts[Key] | undefined =>
    twins.findLast(({ call }) => call[key] !== undefined)?.call[key];
  const reason = inner('reason');
  return {
    ...outer,
    // A framework knows the provider better than a client that calls every compatible host `openai`.
    provider: isSeries ? (inner('provider') ?? outer.provider) : (outer.provider ?? inner('provider')),
    requestModel: isSeries ? (inner('requestModel') ?? outer.requestModel) : outer.requestModel,
    responseModel: outer.responseModel ?? inner('responseModel'),
    outcome:
      inner('outcome') === 'aborted' && outer.outcome === 'answered' && !outer.finishReason ? 'aborted' : outer.outcome,
    address: inner('address') ?? outer.address,
    port: inner('port') ?? outer.port,
    reason: reason === undefined || reason === 'unknown' ? (outer.reason ?? reason) : reason,
    finishReason: outer.finishReason ?? inner('finishReason'),
  };
}

function encloses(outer: Attempt, inner: Attempt): boolean {
  if (inner.place.enclosing !== outer.node || !sameWork(outer, inner)) return false;
  // A gateway's request span may end on the first failure, and the retry that answers comes below it afterwards.
  return !(outer.call.outcome === 'failed' && inner.call.outcome === 'answered' && inner.endMs > outer.endMs);
}

/** Two libraries' spans for one model, one within the other's time. */
function liesBeside(outer: Attempt, inner: Attempt): boolean {
  if (outer.scope === inner.scope || outer.service !== inner.service) return false;
  const overlap = Math.min(outer.endMs, inner.endMs) - Math.max(outer.startMs, inner.startMs);
  const within =
    overlap > 1 && overlap >= (inner.endMs - inner.startMs) / 2 && outer.startMs <= inner.startMs + SLACK_MS;
  if (!within || !sameWork(outer, inner) || nested(outer, inner)) return false;
  if (modelOf(inner.call) === undefined || modelOf(outer.call) === undefined) return false;
  return asksAlike(inner.call, outer.call) && (outer.startMs < inner.startMs - SLACK_MS || outranks(outer, inner));
}

/** Of two spans that began together, the framework's is the one that names the session, or else began first. */
function outranks(a: Attempt, b: Attempt): boolean {
  const knows = (attempt: Attempt): number => Number(attempt.node.facts()?.session !== undefined);
  return (knows(a) - knows(b) || b.startMs - a.startMs || a.endMs - b.endMs || a.scope.localeCompare(b.scope)) > 0;
}

function nested(a: Attempt, b: Attempt): boolean {
  return a.place.enclosing === b.node || b.place.enclosing === a.node;
}

function sameWork(outer: Attempt, inner: Attempt): boolean {
  return inner.call.work === undefined || inner.call.work === (outer.call.work ?? 'text');
}

function modelOf(call: CallFacts | undefined): string | undefined {
  return call?.requestModel ?? call?.responseModel;
}

/** True unless both name the model that they asked for, and those differ. */
function asksAlike(a: CallFacts, b: CallFacts): boolean {
  return a.requestModel === undefined || b.requestModel === undefined || alikeModels(a.requestModel, b.requestModel);
}

function sameRequest(a: CallFacts, b: CallFacts | undefined): boolean {
  if (!b) return true;
  const sameServer = !a.address || !b.address || (a.address === b.address && a.port === b.port);
  return sameServer && asksAlike(a, b) && sameProvider(providerName(a.provider), providerName(b.provider));
}
