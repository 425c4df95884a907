import { SLACK_MS } from '../common/clock-slack.ts';
import { hasResponse } from '../dialects/outcome.ts';
import type { CallFacts } from '../model/dialect.ts';
import { sameServer } from '../routes/hosts.ts';
import { alikeModels } from '../routes/model-names.ts';
import { providerName, sameProvider, UNKNOWN_PROVIDER } from '../routes/providers.ts';
import { holds } from './placement.ts';
import { byEnd } from './times.ts';
import type { CallSpan } from './trace.ts';

/**
 * Of a trace's waiting call spans, returns those that are calls. One request often has several spans: a framework's around
 * a client's, or beside it. The outer one stays, since it knows the session and agent, and it takes over what only the
 * inner ones know. Where the inner ones are a series of attempts, the outer one stands for the last.
 */
export function withoutDuplicates(waiting: CallSpan[], passed: readonly CallSpan[]): CallSpan[] {
  const scope = waiting[0]?.scope;
  const standsAlone = (span: CallSpan): boolean => span.scope === scope && !span.place.enclosing;
  if (waiting.every(standsAlone) && passed.every(standsAlone)) return waiting;
  // Attempts whose spans come after the span around them may show a fallback that it hid. That call is told again.
  const reopened = passed.filter((outer) =>
    waiting.some((inner) => inner.call.outcome === 'failed' && encloses(outer, inner) && !failedAlike(outer, inner)),
  );
  if (reopened.length > 0) {
    return withoutDuplicates(
      [...waiting, ...reopened],
      passed.filter((span) => !reopened.includes(span)),
    );
  }
  const dropped = new Set<CallSpan>();
  const innermostFirst = waiting.toSorted((a, b) => b.place.nesting - a.place.nesting);
  // Nested spans first, so that what is left of them can meet a sibling.
  for (const covers of [encloses, liesBeside]) {
    for (const outer of innermostFirst) {
      if (dropped.has(outer) || outer.place.waits) continue;
      const inners = [...passed, ...waiting].filter((inner) => !dropped.has(inner) && covers(outer, inner));
      if (inners.length > 0) absorb(outer, inners.sort(byEnd), dropped);
    }
    for (const inner of waiting) {
      if (!dropped.has(inner) && passed.some((outer) => covers(outer, inner))) dropped.add(inner);
    }
  }
  return waiting.filter((span) => !dropped.has(span));
}

function absorb(outer: CallSpan, inners: CallSpan[], dropped: Set<CallSpan>): void {
  const latest = inners.findLast((inner) => modelOf(inner.call) !== undefined) ?? inners.at(-1);
  const last = latest && standsFor(outer.call, latest.call) ? latest : undefined;
  if (last?.passed) {
    // The inner span has told of the call already. If it did not know whose call that was, the right lane has yet to hear.
    if (last.place.agent === outer.place.agent) dropped.add(outer);
    else Object.assign(outer, { passed: true, duplicates: [last] });
    return;
  }
  const isSeries = inners.some((inner) => !sameRequest(inner.call, latest?.call) || !asksAlike(inner.call, outer.call));
  for (const inner of inners) {
    const isAlike = last !== undefined && modelOf(inner.call) !== undefined && sameRequest(inner.call, last.call);
    if (
      inner === last ||
      (isAlike && inner.endMs > last.startMs + SLACK_MS && inner.call.outcome === last.call.outcome)
    ) {
      dropped.add(inner);
      outer.duplicates = [...outer.duplicates, inner, ...inner.duplicates];
      continue;
    }
    inner.place = outer.place;
    if (isAlike && !isSeries) inner.call = { ...inner.call, provider: providerOf(outer.call, inner.call) };
    // The outer span began before the earlier attempts, but the call that it reports began after them.
    outer.startMs = Math.max(outer.startMs, Math.min(inner.endMs, outer.endMs));
    if (inner.call.outcome === 'failed') outer.call = { ...outer.call, after: undefined };
    // Its tokens are the total of several answers.
    else if (last && inner.call.usage) outer.call = { ...outer.call, usage: undefined, costUsd: undefined };
  }
  if (!last) return;
  outer.place.primary ??= last.place.primary;
  outer.call = merge(
    outer.call,
    inners.filter((inner) => dropped.has(inner)),
    isSeries,
  );
}

/** False where the outer span tells of one more attempt, which has no span of its own. */
function standsFor(outer: CallFacts, last: CallFacts): boolean {
  if (modelOf(last) === undefined) return last.outcome === 'failed' && outer.outcome === 'failed';
  if (last.outcome !== 'failed') return true;
  return outer.outcome === 'answered' ? !hasResponse(outer) : !outer.after || asksAlike(outer, last);
}

function merge(outer: CallFacts, duplicates: readonly CallSpan[], isSeries: boolean): CallFacts {
  const inner = <Key extends keyof CallFacts>(key: Key): CallFacts[Key] | undefined =>
    duplicates.findLast(({ call }) => call[key] !== undefined)?.call[key];
  const reason = inner('reason');
  // A span that shows no error and no response may only have been left open around the request.
  const knowsOutcome =
    outer.outcome === 'failed' || (inner('outcome') === 'aborted' ? outer.finishReason : hasResponse(outer));
  return {
    ...outer,
    provider: isSeries ? (inner('provider') ?? outer.provider) : providerOf(outer, { provider: inner('provider') }),
    requestModel: isSeries ? (inner('requestModel') ?? outer.requestModel) : outer.requestModel,
    responseModel: outer.responseModel ?? inner('responseModel'),
    outcome:
      knowsOutcome || (outer.outcome === 'aborted' && inner('outcome') === 'answered')
        ? outer.outcome
        : (inner('outcome') ?? outer.outcome),
    address: inner('address') ?? outer.address,
    port: inner('port') ?? outer.port,
    reason: reason === undefined || reason === 'unknown' ? (outer.reason ?? reason) : reason,
    finishReason: outer.finishReason ?? inner('finishReason'),
    usage: outer.usage ?? inner('usage'),
    costUsd: outer.costUsd ?? inner('costUsd'),
    oneLoop: outer.oneLoop ?? inner('oneLoop'),
  };
}

/** A framework knows the provider better than a client that calls every compatible host `openai`. */
function providerOf(outer: CallFacts, inner: Pick<CallFacts, 'provider'>): string | undefined {
  return providerName(outer.provider) === UNKNOWN_PROVIDER ? inner.provider : outer.provider;
}

function encloses(outer: CallSpan, inner: CallSpan): boolean {
  if (!isInside(inner, outer) || !sameWork(outer, inner)) return false;
  // A gateway's request span may end on the first failure, and the retry that answers comes below it afterwards.
  return !(outer.call.outcome === 'failed' && inner.call.outcome === 'answered' && inner.endMs > outer.endMs);
}

/** Two libraries' spans for one model, one within the other's time. */
function liesBeside(outer: CallSpan, inner: CallSpan): boolean {
  if (outer.isFolded || inner.isFolded || outer.scope === inner.scope || outer.service !== inner.service) return false;
  const overlap = Math.min(outer.endMs, inner.endMs) - Math.max(outer.startMs, inner.startMs);
  const within =
    overlap > 1 && overlap >= (inner.endMs - inner.startMs) / 2 && outer.startMs <= inner.startMs + SLACK_MS;
  if (!within || !sameWork(outer, inner) || isInside(outer, inner) || isInside(inner, outer)) return false;
  if (modelOf(inner.call) === undefined || modelOf(outer.call) === undefined) return false;
  return asksAlike(inner.call, outer.call) && (outer.startMs < inner.startMs - SLACK_MS || outranks(outer, inner));
}

/** Of two spans that began together, the framework's is the one that names the session, or else began first. */
function outranks(a: CallSpan, b: CallSpan): boolean {
  const knows = (span: CallSpan): number => Number(span.node.facts()?.session !== undefined);
  return (knows(a) - knows(b) || b.startMs - a.startMs || a.endMs - b.endMs || a.scope.localeCompare(b.scope)) > 0;
}

function failedAlike({ call: outer }: CallSpan, { call: inner }: CallSpan): boolean {
  return outer.outcome === 'failed' && modelOf(inner) !== undefined && asksAlike(outer, inner);
}

function isInside(inner: CallSpan, outer: CallSpan): boolean {
  const outermost = outer.place.enclosing ?? outer.node;
  return inner !== outer && inner.place.enclosing === outermost && holds(outer.node, inner.node);
}

function sameWork(outer: CallSpan, inner: CallSpan): boolean {
  return inner.call.work === undefined || inner.call.work === (outer.call.work ?? 'text');
}

function modelOf(call: CallFacts | undefined): string | undefined {
  return call?.requestModel ?? call?.responseModel;
}

/** True unless both name the model that they asked for, and those differ. */
function asksAlike(a: CallFacts, b: CallFacts): boolean {
  return a.requestModel === undefined || b.requestModel === undefined || alikeModels(a.requestModel, b.requestModel);
}

export function sameRequest(a: CallFacts, b: CallFacts | undefined): boolean {
  if (!b) return true;
  return sameServer(a, b) && asksAlike(a, b) && sameProvider(providerName(a.provider), providerName(b.provider));
}
